package gate

import (
	"errors"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

func TestAModelIsToldWhyTheServiceTookNoCall(t *testing.T) {
	full, _ := store.FaultOf(store.ErrRedisFull)
	for err, want := range map[error]string{
		store.ErrRedisFull: "Redis is full",
		&request.Error{Code: request.Unavailable, Message: full.Detail + " This may or may not have taken effect."}: "Redis is full",
		errors.New("dial tcp 10.0.0.1: refused"): "cannot be reached",
	} {
		told := string(tellError(err).Result)
		if !strings.Contains(told, want) || !strings.Contains(told, "has not run") || strings.Contains(told, "may or may not") {
			t.Errorf("for %v, it says %s", err, told)
		}
	}
}
