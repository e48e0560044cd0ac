//go:build linux

// Package faults tests the guarantees on real processes while things break.
//
// A round is one installation: a Redis topology behind proxies, a database, three
// replicas behind a balancer, worker processes, and the stand-in for Slack. Agents
// ask, people race to decide, workers race to run, and faults strike meanwhile. The
// balancer records every exchange, and the workers every side effect. When all is
// quiet again, that history is checked, as strictly as the round's setup allows.
// docs/internals/testing.md has the commands.
package faults

import (
	"context"
	"flag"
	"fmt"
	"os"
	"runtime/debug"
	"testing"
	"time"

	"github.com/redis/go-redis/v9/logging"

	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

var (
	seedFlag     = flag.Uint64("seed", 1, "seeds the calls, the people's choices and the order of the faults")
	requestsFlag = flag.Int("requests", 450, "the least number of requests, over all rounds")
	faultsFlag   = flag.Int("faults", 0, "the least number of faults, over all rounds; each kind strikes at least once in each round that it applies to")
	mutantsFlag  = flag.Bool("mutants", false, "build broken binaries, and check that the suite catches them")
)

// thrift saves the processor time that so many small processes are short of.
var thrift = []string{"GOGC=600", "GOMAXPROCS=1"}

func TestMain(m *testing.M) {
	if url := os.Getenv(workerVariable); url != "" {
		work(url)
		return
	}
	debug.SetGCPercent(300)
	logging.Disable() // go-redis would report each dead server
	stack.Main(m)
}

// until polls done, and reports whether it came true before ctx ended.
func until(ctx context.Context, done func() bool) bool {
	for pause := 2 * time.Millisecond; !done(); pause = min(2*pause, 50*time.Millisecond) {
		if !sleep(ctx, pause) {
			return false
		}
	}
	return true
}

// await is testenv.Eventually for any goroutine.
func await(what string, done func() bool) error {
	ctx, cancel := context.WithTimeout(context.Background(), testenv.WaitLimit)
	defer cancel()
	if !until(ctx, done) {
		return fmt.Errorf("gave up waiting for %s", what)
	}
	return nil
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// inTurn runs steps until one fails.
func inTurn(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
