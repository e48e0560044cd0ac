package approvals

import (
	"context"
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
