// Package execution keeps a claim alive while its tool runs, and gets the claim
// and the result through an outage. The hosted agent, the undo and both MCP
// gateways run their calls with it.
//
// It does not import package approvals, because one gateway reaches the service over HTTP.
package execution

import (
	"context"
	"sync"
	"time"

	"github.com/gatepost-bot/gatepost/internal/base/pause"
)

const retryEvery = 250 * time.Millisecond

// Retry repeats a command for as long as it fails with an error that is transient,
// and ctx has not ended. It tries at least once, and returns the last error.
// Giving up on a claim or a result would leave a person to settle an outcome that we know.
func Retry(ctx context.Context, transient func(error) bool, command func() error) error {
	for {
		if err := command(); err == nil || !transient(err) || !pause.For(ctx, retryEvery) {
			return err
		}
	}
}

// Hold calls renew four times in each lease, until release is called. When ctx
// ends it renews at once, and then goes on, because the tool may still be running.
// A renewal that fails does not interrupt the tool, whose late result still counts.
func Hold(ctx context.Context, lease time.Duration, renew func(context.Context)) (release func()) {
	holding, stop := context.WithCancel(context.WithoutCancel(ctx))
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for ended, due := ctx.Done(), time.Tick(lease/4); ; {
			select {
			case <-holding.Done():
				return
			case <-ended:
				ended = nil
			case <-due:
			}
			attempt, cancel := context.WithTimeout(holding, lease/2)
			renew(attempt)
			cancel()
		}
	})
	return func() {
		stop()
		renewing.Wait()
	}
}
