package execution_test

import (
	"context"
	"errors"
	"io"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/execution"
)

func TestOnlyATransientErrorIsRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		away, refused := io.EOF, errors.New("refused")
		for _, c := range []struct {
			answers []error
			within  time.Duration
			tries   int
		}{
			{[]error{away, away, nil}, time.Minute, 3},
			{[]error{away, refused, nil}, time.Minute, 2},
			{[]error{away, nil}, 0, 1},
		} {
			ctx, cancel := context.WithTimeout(t.Context(), c.within)
			tries := 0
			err := execution.Retry(ctx, func(err error) bool { return errors.Is(err, away) }, func() error {
				tries++
				return c.answers[tries-1]
			})
			if cancel(); tries != c.tries || !errors.Is(err, c.answers[c.tries-1]) {
				t.Errorf("%v: got %v after %d tries", c.answers, err, tries)
			}
		}
	})
}

func TestALeaseIsRenewedUntilItsReleaseEvenIfTheCallerLeaves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		caller, cancel := context.WithTimeout(t.Context(), 15*time.Second)
		defer cancel()
		began, seconds := time.Now(), []float64{}
		release := execution.Hold(caller, 40*time.Second, func(ctx context.Context) {
			if ctx.Err() == nil {
				seconds = append(seconds, time.Since(began).Seconds())
			}
		})
		time.Sleep(35 * time.Second)
		release()
		time.Sleep(time.Minute)
		if want := []float64{10, 15, 20, 30}; !slices.Equal(seconds, want) {
			t.Errorf("renewed after %v seconds, want %v", seconds, want)
		}
	})
}
