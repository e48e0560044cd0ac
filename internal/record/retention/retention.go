// Package retention removes what has outlived its window.
//
// Nothing is written for it when a request is made. Each partition's sweep
// follows the indexes by creation with a cursor, and so meets each record once,
// when it is as old as its shortest window. A record that must stay longer is
// filed in a queue by the time from which its window counts. No deadline is
// stored, so a changed window applies at once to all that is there.
package retention

import (
	"context"
	"errors"
	"time"

	"github.com/gatepost-bot/gatepost/internal/config"
)

// KeyWindow is for how long after a purge, at least, the record's idempotency key is still refused.
const KeyWindow = 30 * 24 * time.Hour

// RunsIndex holds every run, by creation.
const RunsIndex = "runs"

// Class is the config key whose window applies to a record.
type Class string

// The classes.
const (
	Allowed     Class = "allowed"
	Decided     Class = "decided"
	Transcripts Class = "transcripts"
	// Held is for what is unfinished, and has no window yet.
	Held Class = "held"
)

// window is how long a class is kept. For Held, it is the time until the next look.
func (c Class) window(windows config.Retention) time.Duration {
	switch c {
	case Allowed:
		return windows.Allowed
	case Decided:
		return windows.Decided
	case Transcripts:
		return windows.Transcripts
	default:
		return min(windows.Allowed, windows.Decided, windows.Transcripts, 24*time.Hour)
	}
}

// ErrHeld is how a purge says that something unfinished still needs the record.
var ErrHeld = errors.New("something unfinished needs the record")

// Standing is what a record's owner says about keeping it.
type Standing struct {
	Class Class
	// Since is when its window began.
	Since time.Time
	// Run is a hosted run that needs the record for as long as it is Held, or Awaits it.
	Run string
	// Awaits are the requests that a run which has ended would read if it were set going again.
	Awaits []string
	// Purge removes the record as it was examined, or that part of it which Class
	// covers. It returns store.ErrConflict if the record has changed.
	Purge func(context.Context) error
}

// Examiner returns a record's standing, or store.ErrNotFound.
type Examiner func(ctx context.Context, id string) (Standing, error)
