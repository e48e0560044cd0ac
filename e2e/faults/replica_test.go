//go:build linux

package faults

import (
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

// replica is one `gatepost serve`.
type replica struct {
	*process
	// name is what its connections tell Redis.
	name, url string
	env       []string
	// healthy is what the balancer believes.
	healthy atomic.Bool
	// clock is how far ahead the replica's clock was when it last started.
	clock time.Duration
}

func newReplica(t *testing.T, n int, env []string, redisURL string) *replica {
	addr, name, separator := testenv.FreeAddr(t), fmt.Sprint("replica-", n), "?"
	if strings.Contains(redisURL, "?") {
		separator = "&"
	}
	own := []string{"GATEPOST_LISTEN=" + addr, "GATEPOST_REDIS_URL=" + redisURL + separator + "client_name=" + name}
	return &replica{process: newProcess(t), name: name, url: "http://" + addr, env: slices.Concat(env, own)}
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

func restartAll(replicas []*replica, binary string) error {
	var starting errgroup.Group
	for _, r := range replicas {
		starting.Go(func() error { return r.restart(binary) })
	}
	return starting.Wait()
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
