package approvals

import (
	"context"
	"strings"

	"github.com/gatepost-bot/gatepost/internal/record/audit"
)

// Cancel withdraws an agent's request that has not started to run.
func (s *Service) Cancel(ctx context.Context, agent, id string) (*Request, error) {
	return s.applyOwn(ctx, agent, id, func(t *transition) error { return t.cancel(t.agent(), "") })
}

func (t *transition) cancel(actor audit.Actor, why string) error {
	switch t.r.Status {
	case Pending, Approved:
		t.withdraw(actor, why)
	case Cancelled:
	default:
		return wrongStatus(t.r, "it cannot be cancelled")
	}
	return nil
}

func (s *Service) applyOwn(ctx context.Context, agent, id string, command func(*transition) error) (*Request, error) {
	return s.apply(ctx, id, func(t *transition) error {
		if t.r.Agent != agent {
			return notFound("request", id)
		}
		if t.r.Undoes != nil {
			return refuse(Forbidden, "This request is an undo. It is for the reviewers to decide, and for Gatepost to run.")
		}
		return command(t)
	})
}

// withdraw ends a pending or approved request. why is empty when the agent did it.
func (t *transition) withdraw(actor audit.Actor, why string) {
	r := t.r
	switch {
	case r.Status == Pending:
		t.decide(Cancelled, actor, Decision{Type: DecisionCancel, Message: why})
		r.Note = why
	case r.Attempts > 0:
		// The first execution may have run, so "cancelled" could be untrue.
		t.loseTrack(actor, strings.TrimSpace("The call was to run again, but that was withdrawn. "+why))
	default:
		t.become(Cancelled)
		r.Note = why
		t.record("cancelled", actor, audit.Row{Message: why})
		t.tellRequester()
	}
}
