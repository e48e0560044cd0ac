// Package load repeats a piece of work, in the same way for every subject.
package load

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// Plan says how hard to drive a subject. Its durations are nanoseconds in JSON.
type Plan struct {
	Workers int           `json:"workers"`
	For     time.Duration `json:"for"`
	// Think is how long a request waits before it is approved.
	Think time.Duration `json:"think"`
}

// Outcome is the work that a Plan got done.
type Outcome struct {
	Elapsed time.Duration `json:"elapsed"`
	// Latencies has one entry for each piece of work.
	Latencies []time.Duration `json:"latencies"`
	// Retries counts the tasks that a starved peer lost and waited out, which makes its rate unfairly low.
	Retries int `json:"retries"`
}

// Work is done once for each n. It returns the time of the part that is being watched.
type Work func(ctx context.Context, n int) (time.Duration, error)

// serial keeps n from repeating in a later Repeat, so that it can serve as an id.
var serial atomic.Int64

// Repeat starts work until the plan's time is up, and waits for what it started.
func Repeat(ctx context.Context, plan Plan, work Work) (Outcome, error) {
	var outcome Outcome
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	start := time.Now()
	for range plan.Workers {
		group.Go(func() error {
			for first := true; first || time.Since(start) < plan.For; first = false {
				latency, err := work(ctx, int(serial.Add(1)))
				if err != nil {
					return err
				}
				mu.Lock()
				outcome.Latencies = append(outcome.Latencies, latency)
				mu.Unlock()
			}
			return nil
		})
	}
	err := group.Wait()
	outcome.Elapsed = time.Since(start)
	return outcome, err
}

// Times does something count times, with so many workers, and stops at the first error.
func Times(ctx context.Context, count, workers int, do func(ctx context.Context, n int) error) error {
	var started atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	for range workers {
		group.Go(func() error {
			for started.Add(1) <= int64(count) {
				if err := do(ctx, int(serial.Add(1))); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}
