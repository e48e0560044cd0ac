package e2e

import (
	"testing"

	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

func TestAnExportFindsARequesterByTheirOtherName(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{})
	theirs := s.Ask("refund", `{}`, `"requester": "U0CY"`).ID
	other := s.Ask("refund", `{"n": 2}`).ID
	out, _, _ := s.Run("audit", "export", "--person", "cy@example.com")
	s.Contains(out, theirs)
	s.Lacks(out, other)
}
