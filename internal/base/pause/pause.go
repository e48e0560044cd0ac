// Package pause has what the standard library lacks for waiting between attempts.
package pause

import (
	"context"
	"math/rand/v2"
	"time"
)

// For waits, and reports false if ctx ended first.
func For(ctx context.Context, length time.Duration) bool {
	select {
	case <-time.After(length):
		return true
	case <-ctx.Done():
		return false
	}
}

// BackOff doubles from about first up to longest, with jitter so that what failed together spreads out.
// It is no library's, because a job's count of failures lives in Redis, and any replica may make the next attempt.
func BackOff(failures int, first, longest time.Duration) time.Duration {
	wait := min(first<<min(failures, 10), longest)
	return wait/2 + rand.N(wait/2)
}
