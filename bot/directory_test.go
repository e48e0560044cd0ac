package bot

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestAnswersAreRenewedEarlyAndNeverServedLate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var fetches atomic.Int32
		var down atomic.Bool
		errDown := errors.New("down")
		cache := newCache(time.Minute, func(context.Context, string) (int32, error) {
			n := fetches.Add(1)
			if time.Sleep(2 * time.Second); down.Load() {
				return 0, errDown
			}
			return n, nil
		})
		expect := func(what string, timeout time.Duration, want int32, wantErr error) {
			t.Helper()
			if got, err := cache.Get("key", timeout); got != want || !errors.Is(err, wantErr) {
				t.Errorf("%s: got %d, %v; want %d, %v", what, got, err, want, wantErr)
			}
		}
		expect("in a hurry", time.Second, 0, errSlow)
		expect("joining that look-up", time.Minute, 1, nil)
		time.Sleep(50 * time.Second)
		expect("near the end of its life", 0, 1, nil)
		time.Sleep(20 * time.Second)
		expect("renewed meanwhile", 0, 2, nil)

		down.Store(true)
		time.Sleep(time.Minute)
		expect("too old, with the source down", time.Minute, 0, errDown)

		down.Store(false)
		expect("starting a look-up", time.Second, 0, errSlow)
		cache.Forget("key")
		expect("after a change that that look-up may have missed", time.Minute, 5, nil)
	})
}
