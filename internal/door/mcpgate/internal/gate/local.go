package gate

import (
	"context"
	"encoding/json"
	"time"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/internal/base/admit"
)

// Local is the service in this process. Its requests are the gateway's own: the
// agent can read them with its key, but cannot rejoin, claim or report them.
type Local struct {
	Approvals *approvals.Service
	Agent     string
}

func (l Local) ask(ctx context.Context, call Call, claimant string, except []string) (ticket, error) {
	var r *approvals.Request
	err := admit.Do(ctx, func(ctx context.Context) (err error) {
		r, _, err = l.Approvals.Ask(ctx, approvals.Ask{Rejoin: true, Except: except, Claimant: claimant, Call: approvals.Call{
			Agent: l.Agent, Gateway: true,
			Server: call.Server, Tool: call.Tool, Args: call.Args, Meta: call.Meta, Schema: call.Schema, Annotations: call.Annotations,
		}})
		return err
	})
	t, err := ticketOf(r, err)
	if err == nil && r.HeldBy(claimant) {
		t.Claim = claimOf(r)
	}
	return t, err
}

func (l Local) wait(ctx context.Context, id string, limit time.Duration) (ticket, error) {
	patience, giveUp := context.WithTimeout(context.WithoutCancel(ctx), limit)
	defer giveUp()
	var r *approvals.Request
	err := admit.Do(ctx, func(ctx context.Context) (err error) {
		r, err = l.Approvals.Wait(ctx, l.Agent, id, patience.Done())
		return err
	})
	return ticketOf(r, err)
}

func (l Local) setWaiting(ctx context.Context, id string, waiting bool) (ticket, error) {
	return ticketOf(l.Approvals.SetWaiting(ctx, l.Agent, id, waiting))
}

func (l Local) claim(ctx context.Context, id, claimant string) (*claim, error) {
	r, err := l.Approvals.Claim(ctx, l.execution(id, claimant), false)
	if err != nil {
		return nil, err
	}
	return claimOf(r), nil
}

func (l Local) report(ctx context.Context, id, claimant string, ok bool, output json.RawMessage) error {
	_, err := l.Approvals.Report(ctx, l.execution(id, claimant), ok, output)
	return err
}

func (l Local) abandon(ctx context.Context, id, claimant, why string) error {
	_, err := l.Approvals.Abandon(ctx, l.execution(id, claimant), why)
	return err
}

func (l Local) ack(ctx context.Context, id string) error {
	_, err := l.Approvals.Ack(ctx, l.Agent, id)
	return err
}

func (l Local) execution(id, claimant string) approvals.Execution {
	return approvals.Execution{RequestID: id, Agent: l.Agent, Gateway: true, Claimant: claimant}
}

func claimOf(r *approvals.Request) *claim {
	return &claim{Args: r.CurrentArgs(), LeaseSeconds: r.Gate.Lease.Seconds()}
}

func ticketOf(r *approvals.Request, err error) (ticket, error) {
	if err != nil {
		return ticket{}, err
	}
	card, _ := r.Card()
	t := ticket{
		ID: r.ID, Status: r.Status, Risk: r.Gate.Risk, Note: r.Note, Meta: r.Meta, LeaseExpiresAt: r.LeaseUntil(),
		Permalink: card.Permalink, DeliveryError: r.DeliveryError, StoppedWaiting: r.StoppedWaiting,
	}
	if d := r.Decision; d != nil {
		t.Decision.Message, t.Decision.Args = d.Message, r.Edited
		for _, person := range d.By {
			t.Decision.By = append(t.Decision.By, person.ID)
		}
		if len(d.By) == 0 && (d.Type == approvals.DecisionApprove || d.Type == approvals.DecisionReject) {
			t.Decision.By = []string{thePolicy}
		}
	}
	if r.Result != nil {
		t.Result.At, t.Result.Output = r.Result.At, r.Output
		if r.Result.SettledBy != nil {
			t.Result.SettledBy = r.Result.SettledBy.ID
		}
	}
	return t, nil
}
