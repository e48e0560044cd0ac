package requests

import (
	"testing"

	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

func TestAnUndoMasksTheSecretsOfItsCallsMeta(t *testing.T) {
	t.Parallel()
	const secret = "mangotreehouse"
	s := stack.Start(t, stack.Options{Config: reviewed(newShop(t))})
	r := s.Ask("add_label", labelArgs, `"meta": {"password": "`+secret+`"}`, `"reason": "I signed in with `+secret+`"`)
	run(s, r.ID, `{"id": 7, "note": "saw `+secret+`"}`)
	undo := undoOf(s, r.ID)

	shown, _, _ := s.Run("requests", "show", undo)
	exported, _, _ := s.Run("audit", "export")
	for _, text := range []string{s.Card(undo).Text(), shown, exported} {
		s.Contains(text, "I signed in with")
		s.Lacks(text, secret)
	}
}
