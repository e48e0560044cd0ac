package e2e

import (
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/approvals"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/jobs"
	"github.com/gatepost-bot/gatepost/internal/service"
	"github.com/gatepost-bot/gatepost/internal/slacksim"
	"github.com/gatepost-bot/gatepost/internal/stack"
	"github.com/gatepost-bot/gatepost/internal/store"
	"github.com/gatepost-bot/gatepost/internal/store/storetest"
)

// A failover can stop the posting job after it has recorded a batch's card on only some of its calls.
func TestASharedCardFollowsACallThatWasDecidedBeforeItKnewTheCard(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{})
	db := storetest.Open(t, s.RedisURL)
	file, err := config.Parse("gatepost.yaml", []byte(stack.Defaults), nil)
	s.Check(err)
	gate := service.NewGate(db, config.Env{}, file)
	knowsCard := func(id string) func() bool { return func() bool { return s.Get(id).Permalink != "" } }

	batch := askBatch(s, `{"tool": "refund", "args": {"n":1}}, {"tool": "refund", "args": {"n":2}}`)
	last := batch[1].ID
	card := s.Card(last)
	s.Eventually("the card to be recorded", knowsCard(last))
	s.Check(s.Ana.Click(card, "Approve all"))
	s.Card(last, stack.Closed)

	s.Check(gate.CardLost(t.Context(), last, approvals.Message{Channel: card.Channel, TS: card.TS}))
	s.Check(db.Schedule(t.Context(), store.Job{Kind: jobs.Post, Subject: strings.Replace(batch[0].ID, "req", "mates", 1)}))
	s.Eventually("the repeated job to record the card", knowsCard(last))
	mustRun(t, s, last, `{"n":2}`)
	s.Card(last, slacksim.Says("Succeeded"))
}
