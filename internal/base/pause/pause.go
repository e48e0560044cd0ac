// Package pause is a sleep that a context can end.
package pause

import (
	"context"
	"time"
)

// For waits, and reports whether ctx outlasted the wait.
func For(ctx context.Context, length time.Duration) bool {
	select {
	case <-time.After(length):
		return true
	case <-ctx.Done():
		return false
	}
}
