package store

import (
	"testing"

	"github.com/gatepost-bot/gatepost/internal/base/admit"
)

func TestAPICallsCanTakeOnlyHalfOfThePool(t *testing.T) {
	if poolSize < 2*admit.MaxPermits {
		t.Errorf("%d calls at once leave too few of %d connections for clicks", admit.MaxPermits, poolSize)
	}
}
