//go:build linux

package faults

import (
	"net/http"
	"os/exec"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

// replica is one `gatepost serve`.
type replica struct {
	*process
	url string
	env []string
	// healthy is what the balancer believes.
	healthy atomic.Bool
	// clock is how far ahead the replica's clock was when it last started.
	clock time.Duration
}

func newReplica(t *testing.T, env []string) *replica {
	addr := testenv.FreeAddr(t)
	return &replica{process: newProcess(t), url: "http://" + addr, env: slices.Concat(env, []string{"GATEPOST_LISTEN=" + addr})}
}

// restart is kill -9, if the replica runs, and a new start.
func (r *replica) restart(binary string) error {
	r.kill()
	r.healthy.Store(false)
	defer r.healthy.Store(true)
	return r.serve("a replica", func() *exec.Cmd {
		command := exec.Command(binary, "serve")
		command.Env = r.env
		return command
	}, r.answers)
}

var prober = &http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}

func (r *replica) answers() bool {
	response, err := prober.Get(r.url + "/healthz")
	if err != nil {
		return false
	}
	defer response.Body.Close()
	date, _ := http.ParseTime(response.Header.Get("Date"))
	r.clock = time.Until(date)
	return response.StatusCode == http.StatusOK
}
