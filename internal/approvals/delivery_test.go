package approvals

import (
	"context"
	"errors"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/audit"
	"github.com/gatepost-bot/gatepost/internal/store/storetest"
	"github.com/gatepost-bot/gatepost/internal/testenv"
)

// With a commit of its own, a crash or an outage between the two would leave the card saying Pending.
func TestTheCommitOfADecisionRecordsTheCardThatWasClicked(t *testing.T) {
	card := Card{Message: Message{Channel: "C0APPROVALS", TS: "1.1"}}
	var atDecision []Card
	settings := Settings{Policy: mustPolicy(`[]`), PendingPerAgent: 9, Observe: func(_ context.Context, r *Request, row audit.Row) {
		if row.Type == "decided" {
			atDecision = r.Cards
		}
	}}
	s := NewService(storetest.Open(t, testenv.Redis(t)), &team{}, func() Settings { return settings })
	for name, decide := range map[string]func(context.Context, Click) (*Request, error){
		"approve": s.Approve, "approve all": s.ApproveInBulk, "reject": s.Reject,
	} {
		atDecision = nil
		r, _, err := s.Ask(t.Context(), Ask{Key: name, Call: Call{Agent: "agent", Tool: "refund", Args: []byte(`{}`)}})
		if err == nil {
			_, err = decide(t.Context(), Click{By: Person{ID: "U0ANA"}, RequestID: r.ID, Revision: 1, On: card})
		}
		if err != nil || len(atDecision) != 1 || atDecision[0].Message != card.Message {
			t.Errorf("%s was committed with the cards %v (%v)", name, atDecision, err)
		}
	}
}

func TestACardThatWasClickedWhileItsRequestMovedStillMakesWayForANewOne(t *testing.T) {
	settings := Settings{Policy: mustPolicy(`[{tools: refund, when: args.amount > 100, channel: C0FINANCE, quorum: 2}]`), PendingPerAgent: 9}
	s := NewService(storetest.Open(t, testenv.Redis(t)), &team{}, func() Settings { return settings })
	ctx, card := t.Context(), Card{Message: Message{Channel: "C0APPROVALS", TS: "1.1"}}
	shown, _, err := s.Ask(ctx, Ask{Key: "key", Call: Call{Agent: "agent", Tool: "refund", Args: []byte(`{"amount":5}`)}})
	if err != nil {
		t.Fatal(err)
	}
	_, edit := s.Edit(ctx, Click{By: Person{ID: "U0ANA"}, RequestID: shown.ID, Revision: 1}, []byte(`{"amount":500}`), true)
	_, click := s.Check(ctx, Click{By: Person{ID: "U0BEN"}, RequestID: shown.ID, Revision: 2, On: card})
	posted := s.CardPosted(ctx, shown, card)
	r, err := s.Get(ctx, shown.ID)
	if err := errors.Join(edit, click, posted, err); err != nil {
		t.Fatal(err)
	}
	if !r.NeedsCard() {
		t.Errorf("a request for %s makes do with %+v", r.Gate.Channel, r.Cards)
	}
}
