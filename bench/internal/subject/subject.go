// Package subject sets up the things that are measured, and does the same work on each.
package subject

import (
	"context"
	"time"

	"github.com/gatepost-bot/gatepost/bench/internal/load"
)

// Subject can hold a call for approval.
type Subject interface {
	// Cycles asks, approves, resumes and records a result, again and again. Its
	// latencies run from the sending of the decision to the start of the tool.
	Cycles(ctx context.Context, plan load.Plan) (load.Outcome, error)
	// Pend makes requests and leaves them waiting.
	Pend(ctx context.Context, count int) error
	// Stored is the bytes in the subject's store.
	Stored(ctx context.Context) (float64, error)
}

// AtOnce is how many agents work side by side.
const AtOnce = 32

// waitLimit only ends work that hangs.
const waitLimit = 2 * time.Minute

// Setup is what all the subjects of a run have in common.
type Setup struct {
	// Fsync makes every store sync each commit to disk.
	Fsync bool
	// Binary is the gatepost command. If it is empty, the checkout's is built.
	Binary string
	// Profiles, if set, is the folder for the service's profiles.
	Profiles string

	built map[string]string
}

func (s *Setup) appendfsync() string {
	if s.Fsync {
		return "always"
	}
	return "everysec"
}

// synchronous is SQLite's match for appendfsync. In WAL mode, NORMAL outlasts
// a crash of the process, and may lose the last commits with the machine.
func (s *Setup) synchronous() string {
	if s.Fsync {
		return "FULL"
	}
	return "NORMAL"
}

// Durability says how the stores are set.
func (s *Setup) Durability() string {
	return "Redis with `appendfsync " + s.appendfsync() + "`; SQLite in WAL mode with `synchronous=" + s.synchronous() + "`"
}
