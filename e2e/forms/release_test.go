package forms

import (
	"testing"

	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

func TestAFormThatTheLastReleaseOpenedStillSubmits(t *testing.T) {
	t.Parallel()
	s := stack.Prepare(t, stack.Options{})
	old := s.NewReplica()
	old.Program = stack.Released(t)
	old.Start()
	s.Use(old)
	id := s.Ask("invoice", `{"to":{"city":"Bonn","password":"mangotreehouse"},"lines":[{"n":1.50}],"tags":["a"],"total":3}`).ID
	s.Contains(s.Open(s.Ana, id, "Edit").Text(), "As JSON.")
	old.Stop()

	s.Use(s.AddReplica())
	if problems := s.Submit(s.Ana, "to", `{"city": "Köln", "password": "⟦secret⟧"}`, "tags", `["a", "b"]`, "total", "4"); len(problems) > 0 {
		t.Fatal(problems)
	}
	s.Contains(claimedArgs(s, id), `{"to":{"city":"Köln","password":"mangotreehouse"},"lines":[{"n":1.50}],"tags":["a","b"],"total":4}`)
}
