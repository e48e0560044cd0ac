package e2e

import (
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/config/environ"
	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/record/jobs"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/server"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
	"github.com/gatepost-bot/gatepost/internal/testkit/storetest"
)

func gateOf(s *stack.Stack, db *store.Store) *approvals.Service {
	file, err := config.Parse("gatepost.yaml", []byte(stack.Defaults), nil)
	s.Check(err)
	return server.NewGate(db, environ.Env{}, file)
}

func knowsCard(s *stack.Stack, id string) func() bool {
	return func() bool { return s.Get(id).Permalink != "" }
}

func addressOf(m slacksim.Message) request.Message {
	return request.Message{Channel: m.Channel, TS: m.TS}
}

// A failover can stop the posting job after it has recorded a batch's card on only some of its calls.
func TestASharedCardFollowsACallThatWasDecidedBeforeItKnewTheCard(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{})
	db := storetest.Open(t, s.RedisURL)
	gate := gateOf(s, db)

	batch := askBatch(s, `{"tool": "refund", "args": {"n":1}}, {"tool": "refund", "args": {"n":2}}`)
	last := batch[1].ID
	card := s.Card(last)
	s.Eventually("the card to be recorded", knowsCard(s, last))
	s.Check(s.Ana.Click(card, "Approve all"))
	s.Card(last, stack.Closed)

	s.Check(gate.CardLost(t.Context(), last, addressOf(card)))
	s.Check(db.Schedule(t.Context(), store.Job{Kind: jobs.Post, Subject: strings.Replace(batch[0].ID, "req", "mates", 1)}))
	s.Eventually("the repeated job to record the card", knowsCard(s, last))
	mustRun(t, s, last, `{"n":2}`)
	s.Card(last, slacksim.Says("Succeeded"))
}

func TestAClickRecordsASharedCardOnAllItsCalls(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{})
	gate := gateOf(s, storetest.Open(t, s.RedisURL))
	batch := askBatch(s, `{"tool": "refund", "args": {"n":1}}, {"tool": "refund", "args": {"n":2}}`)
	first, last := batch[0].ID, batch[1].ID
	card := s.Card(last)
	s.Eventually("the card to be recorded", knowsCard(s, last))
	s.Check(s.Ana.Click(card, "Approve all"))
	s.Card(last, stack.Closed)

	clicked := request.Card{Message: addressOf(card), Permalink: s.Get(first).Permalink}
	for _, id := range []string{first, last} {
		s.Check(gate.CardLost(t.Context(), id, addressOf(card)))
	}
	_, err := gate.Check(t.Context(), request.Click{RequestID: first, On: clicked})
	equal(t, "the late click's refusal", request.CodeOf(err), request.WrongStatus)
	s.Eventually("the other call to know the card", knowsCard(s, last))
	mustRun(t, s, last, `{"n":2}`)
	s.Card(last, slacksim.Says("Succeeded"))
}
