package approvals

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestALockWaitsOnlyForItsOwnRequestAndOnlySoLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var line requestLocks
		wait := func(id string) time.Duration {
			start := time.Now()
			line.take(id)()
			return time.Since(start)
		}
		time.AfterFunc(lockTimeout/2, line.take("a"))
		if other, same := wait("b"), wait("a"); other != 0 || same != lockTimeout/2 {
			t.Errorf("another request waited %v, and the same one %v", other, same)
		}
		stuck := line.take("a")
		if waited := wait("a"); waited != lockTimeout {
			t.Errorf("waited %v for a transition that is stuck", waited)
		}
		if stuck(); len(line.last) > 0 {
			t.Errorf("%v is left behind", line.last)
		}
	})
}
