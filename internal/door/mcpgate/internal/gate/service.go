package gate

import (
	"context"
	"encoding/json"
	"time"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/base/admit"
)

// Call is a tools/call, with what its server says of the tool.
type Call struct {
	Server      string          `json:"server,omitempty"`
	Tool        string          `json:"tool"`
	Args        json.RawMessage `json:"args"`
	Meta        json.RawMessage `json:"meta,omitempty"`
	Schema      json.RawMessage `json:"schema,omitempty"`
	Annotations json.RawMessage `json:"annotations,omitempty"`
	// OutputSchema is what a client may hold the tool's structured content to.
	OutputSchema json.RawMessage `json:"-"`
}

// Service is the approvals service, as one agent sees it: Local or Remote.
// Every method is safe to repeat. A refusal is an *request.Error.
type Service interface {
	// ask rejoins the call's request, or makes one. It claims a call that needs no person.
	// It passes over the requests in except, which other asks can still rejoin.
	ask(ctx context.Context, call Call, claimant string, except []string) (snapshot, error)
	// wait returns a request once it is not pending, or as it stands after at most limit.
	wait(ctx context.Context, id string, limit time.Duration) (snapshot, error)
	setWaiting(ctx context.Context, id string, waiting bool) (snapshot, error)
	claim(ctx context.Context, id, claimant string) (*claim, error)
	report(ctx context.Context, id, claimant string, ok bool, output json.RawMessage) error
	abandon(ctx context.Context, id, claimant, why string) error
	ack(ctx context.Context, id string) error
}

// snapshot is what the gate needs to know of a request, under the HTTP API's names.
type snapshot struct {
	ID             string          `json:"id"`
	Status         request.Status  `json:"status"`
	Risk           policy.Risk     `json:"risk"`
	Note           string          `json:"note"`
	Permalink      string          `json:"permalink"`
	DeliveryError  string          `json:"delivery_error"`
	StoppedWaiting bool            `json:"stopped_waiting"`
	LeaseExpiresAt time.Time       `json:"lease_expires_at"`
	Meta           json.RawMessage `json:"meta"`
	Decision       struct {
		By      []string `json:"by"`
		Message string   `json:"message"`
		// Args are set after an edit.
		Args json.RawMessage `json:"args"`
	} `json:"decision"`
	Result struct {
		At        time.Time       `json:"at"`
		Output    json.RawMessage `json:"output"`
		SettledBy string          `json:"settled_by"`
	} `json:"result"`
	// Claim is set only for the claimant that holds the request.
	Claim *claim `json:"claim"`
}

// claim permits one execution of a call.
type claim struct {
	Args         json.RawMessage `json:"args"`
	LeaseSeconds float64         `json:"lease_seconds"`
}

func (c *claim) lease() time.Duration { return time.Duration(c.LeaseSeconds * float64(time.Second)) }

// thePolicy stands in Decision.By when no person was asked.
const thePolicy = "policy"

func (t snapshot) byPolicy() bool { return len(t.Decision.By) == 1 && t.Decision.By[0] == thePolicy }

// started reports whether the call is running, or has a result.
func (t snapshot) started() bool { return t.Status == request.Running || !t.Result.At.IsZero() }

// harmless reports whether the call may be repeated or cut short at no cost to anyone.
func (t snapshot) harmless() bool { return t.byPolicy() && t.Risk == policy.ReadOnly }

// Local is the service in this process. Its requests are the gateway's own: the
// agent can read them with its key, but cannot rejoin, claim or report them.
type Local struct {
	Approvals *approvals.Service
	Agent     string
}

func (l Local) ask(ctx context.Context, call Call, claimant string, except []string) (snapshot, error) {
	var r *request.Request
	err := admit.Do(ctx, func(ctx context.Context) (err error) {
		r, _, err = l.Approvals.Ask(ctx, approvals.Ask{Rejoin: true, Except: except, Claimant: claimant, Call: request.Call{
			Agent: l.Agent, Gateway: true,
			Server: call.Server, Tool: call.Tool, Args: call.Args, Meta: call.Meta, Schema: call.Schema, Annotations: call.Annotations,
		}})
		return err
	})
	t, err := snapshotOf(r, err)
	if err == nil && r.HeldBy(claimant) {
		t.Claim = claimOf(r)
	}
	return t, err
}

func (l Local) wait(ctx context.Context, id string, limit time.Duration) (snapshot, error) {
	waitCtx, giveUp := context.WithTimeout(context.WithoutCancel(ctx), limit)
	defer giveUp()
	var r *request.Request
	err := admit.Do(ctx, func(ctx context.Context) (err error) {
		r, err = l.Approvals.Wait(ctx, l.Agent, id, waitCtx.Done())
		return err
	})
	return snapshotOf(r, err)
}

func (l Local) setWaiting(ctx context.Context, id string, waiting bool) (snapshot, error) {
	return snapshotOf(l.Approvals.SetWaiting(ctx, l.Agent, id, waiting))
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

func claimOf(r *request.Request) *claim {
	return &claim{Args: r.CurrentArgs(), LeaseSeconds: r.Gate.Lease.Seconds()}
}

func snapshotOf(r *request.Request, err error) (snapshot, error) {
	if err != nil {
		return snapshot{}, err
	}
	card, _ := r.Card()
	t := snapshot{
		ID: r.ID, Status: r.Status, Risk: r.Gate.Risk, Note: r.Note, Meta: r.Meta, LeaseExpiresAt: r.LeaseUntil(),
		Permalink: card.Permalink, DeliveryError: r.DeliveryError, StoppedWaiting: r.StoppedWaiting,
	}
	if d := r.Decision; d != nil {
		t.Decision.Message, t.Decision.Args = d.Message, r.Edited
		for _, person := range d.By {
			t.Decision.By = append(t.Decision.By, person.ID)
		}
		if len(d.By) == 0 && (d.Type == request.DecisionApprove || d.Type == request.DecisionReject) {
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
