package approvals

import (
	"context"
	"errors"
	"testing"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/testkit/storetest"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

// With a commit of its own, a crash or an outage between the two would leave the card saying Pending.
func TestTheCommitOfADecisionRecordsTheCardThatWasClicked(t *testing.T) {
	card := request.Card{Message: request.Message{Channel: "C0APPROVALS", TS: "1.1"}}
	var atDecision []request.Card
	settings := Settings{Policy: mustPolicy(`[]`), PendingPerAgent: 9, Observe: func(_ context.Context, r *request.Request, row audit.Row) {
		if row.Type == "decided" {
			atDecision = r.Cards
		}
	}}
	s := NewService(storetest.Open(t, testenv.Redis(t)), &team{}, func() Settings { return settings })
	for name, decide := range map[string]func(context.Context, request.Click) (*request.Request, error){
		"approve": s.Approve, "approve all": s.ApproveInBulk, "reject": s.Reject,
	} {
		atDecision = nil
		r, _, err := s.Ask(t.Context(), Ask{Key: name, Call: request.Call{Agent: "agent", Tool: "refund", Args: []byte(`{}`)}})
		if err == nil {
			_, err = decide(t.Context(), request.Click{By: request.Person{ID: "U0ANA"}, RequestID: r.ID, Revision: 1, On: card})
		}
		if err != nil || len(atDecision) != 1 || atDecision[0].Message != card.Message {
			t.Errorf("%s was committed with the cards %v (%v)", name, atDecision, err)
		}
	}
}

func TestACardThatWasClickedWhileItsRequestMovedStillMakesWayForANewOne(t *testing.T) {
	settings := Settings{Policy: mustPolicy(`[{tools: refund, when: args.amount > 100, channel: C0FINANCE, quorum: 2}]`), PendingPerAgent: 9}
	s := NewService(storetest.Open(t, testenv.Redis(t)), &team{}, func() Settings { return settings })
	ctx, card := t.Context(), request.Card{Message: request.Message{Channel: "C0APPROVALS", TS: "1.1"}}
	shown, _, err := s.Ask(ctx, Ask{Key: "key", Call: request.Call{Agent: "agent", Tool: "refund", Args: []byte(`{"amount":5}`)}})
	if err != nil {
		t.Fatal(err)
	}
	_, edit := s.Edit(ctx, request.Click{By: request.Person{ID: "U0ANA"}, RequestID: shown.ID, Revision: 1}, []byte(`{"amount":500}`), true)
	_, click := s.Check(ctx, request.Click{By: request.Person{ID: "U0BEN"}, RequestID: shown.ID, Revision: 2, On: card})
	posted := s.CardPosted(ctx, shown, card)
	r, err := s.Get(ctx, shown.ID)
	if err := errors.Join(edit, click, posted, err); err != nil {
		t.Fatal(err)
	}
	if !r.NeedsCard() {
		t.Errorf("a request for %s makes do with %+v", r.Gate.Channel, r.Cards)
	}
}

func askTwo(t *testing.T, rules string) (s *Service, batch []*request.Request, shared request.Card) {
	settings := Settings{Policy: mustPolicy(rules), PendingPerAgent: 9}
	s = NewService(storetest.Open(t, testenv.Redis(t)), &team{}, func() Settings { return settings })
	call := request.Call{Agent: "agent", Tool: "refund", Args: []byte(`{"amount":5}`)}
	batch, _, err := s.AskBatch(t.Context(), "key", []request.Call{call, call})
	if err != nil {
		t.Fatal(err)
	}
	return s, batch, request.Card{Message: request.Message{Channel: "C0APPROVALS", TS: "1.1"}, SharedCardIDs: batch[0].SharedCardIDs}
}

func TestEachRequestInvitesOnceHoweverOftenItsCardIsRecorded(t *testing.T) {
	s, batch, card := askTwo(t, `[{tools: refund, notify: dm}]`)
	for _, shown := range batch {
		first, second := s.CardPosted(t.Context(), shown, card), s.CardPosted(t.Context(), shown, card)
		r, err := s.Get(t.Context(), shown.ID)
		if err := errors.Join(first, second, err); err != nil {
			t.Fatal(err)
		}
		if r.Ledger.Notices != 1 {
			t.Errorf("%d notices were owed, want 1", r.Ledger.Notices)
		}
		card = r.Cards[0]
	}
}

func TestARequestThatLeftItsBatchDoesNotTakeTheSharedCardForItsOwn(t *testing.T) {
	s, batch, card := askTwo(t, `[{tools: refund, when: args.amount > 100, channel: C0FINANCE, quorum: 2}]`)
	ctx, id := t.Context(), batch[1].ID
	_, edit := s.Edit(ctx, request.Click{By: request.Person{ID: "U0ANA"}, RequestID: id, Revision: 1}, []byte(`{"amount":500}`), true)
	_, _ = s.Approve(ctx, request.Click{By: request.Person{ID: "U0BEN"}, RequestID: id, Revision: 1, On: request.Card{Message: card.Message}})
	r, err := s.Get(ctx, id)
	if err := errors.Join(edit, err); err != nil {
		t.Fatal(err)
	}
	if len(r.SharedCardIDs) > 0 || len(r.Cards) > 0 {
		t.Errorf("it has the mates %v and the cards %+v", r.SharedCardIDs, r.Cards)
	}
}

func TestAnApprovedCallRunsWhenItsBatchsOwnRecordIsLost(t *testing.T) {
	s, batch, _ := askTwo(t, `[]`)
	ctx := t.Context()
	_, approve := s.Approve(ctx, request.Click{By: request.Person{ID: "U0ANA"}, RequestID: batch[0].ID, Revision: 1})
	head, err := s.store.Load(ctx, batch[0].BatchID)
	if err := errors.Join(approve, err, s.store.Purge(ctx, store.Purge{ID: head.ID, Version: head.Version})); err != nil {
		t.Fatal(err)
	}
	r, err := s.Claim(ctx, Execution{Agent: "agent", RequestID: batch[0].ID, Claimant: "worker"}, false)
	if err != nil || r.Status != request.Running {
		t.Errorf("the claim gave %+v, %v", r, err)
	}
}
