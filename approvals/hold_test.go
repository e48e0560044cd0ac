package approvals

import (
	"strings"
	"testing"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/outcome"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/testkit/storetest"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

func TestARejectionHoldsForTheSameCall(t *testing.T) {
	ctx, settings := t.Context(), Settings{Policy: mustPolicy(`[]`), PendingPerAgent: 9}
	s := NewService(storetest.Open(t, testenv.Redis(t)), &team{}, func() Settings { return settings })
	must := func(r *request.Request, err error) *request.Request {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return r
	}
	ask := func(key string, want request.Status) *request.Request {
		t.Helper()
		r, _, err := s.Ask(ctx, Ask{Key: key, Rejoin: key == "", Call: request.Call{Agent: "agent", Tool: "refund", Args: []byte(`{}`)}})
		if must(r, err).Status != want {
			t.Fatalf("the call is %s, want %s", r.Status, want)
		}
		return r
	}
	rejectAndAck := func() *request.Request {
		t.Helper()
		id := ask("", request.Pending).ID
		must(s.Reject(ctx, request.Click{By: request.Person{ID: "U0ANA"}, RequestID: id, Revision: 1, Text: "Not today."}))
		return must(s.Ack(ctx, "agent", id))
	}

	first := rejectAndAck()
	for range 2 {
		repeat := ask("", request.Rejected)
		if told := repeat.Decision.Message; repeat.ID == first.ID || repeat.NeedsCard() ||
			!strings.Contains(told, "Not today.") || !strings.Contains(told, first.ID) || !strings.Contains(told, "holds for another") {
			t.Errorf("the repeat is %+v, with %q", repeat, told)
		}
		must(s.Ack(ctx, "agent", repeat.ID))
	}
	until := first.Ledger.HeldUntil
	if again := must(s.Ack(ctx, "agent", first.ID)).Ledger.HeldUntil; !again.Equal(until) || until.Sub(first.Decision.At) < request.RejectionHold {
		t.Errorf("rejected at %s, held until %s, and then until %s", first.Decision.At, until, again)
	}
	if kept, err := s.Retention(ctx, first.ID); err != nil || kept.Since.Before(until) {
		t.Errorf("its retention counts from %s: %v", kept.Since, err)
	}
	ask("a new key", request.Pending)

	must(s.LiftRejection(ctx, "agent", first.ID))
	must(s.apply(ctx, rejectAndAck().ID, func(t *request.Transition) error {
		t.After().Ledger.HeldUntil = t.Now().Add(-time.Second) // the time has passed
		return nil
	}))
	if third := ask("", request.Pending); ask("", request.Pending).ID != third.ID {
		t.Error("the new request is not rejoined")
	}
}

func TestTheNoticeStatesTheHold(t *testing.T) {
	notice, want := outcome.HoldNotice, " "+strings.TrimSuffix(request.RejectionHold.String(), "m0s")+" minutes"
	if !strings.Contains(notice, want) {
		t.Errorf("the hold is %s, but models are told %q", request.RejectionHold, outcome.HoldNotice)
	}
}
