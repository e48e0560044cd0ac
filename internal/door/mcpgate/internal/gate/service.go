package gate

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/base/admit"
	"github.com/gatepost-bot/gatepost/internal/door/httpapi"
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
// Every method is safe to repeat. A refusal is a *request.Error.
type Service interface {
	// ask rejoins the call's request, or makes one. It claims a call that needs no person.
	// It passes over the requests in except, which other asks can still rejoin.
	ask(ctx context.Context, call Call, claimant string, except []string) (snapshot, error)
	// wait returns a request once it is not pending, or as it stands after at most limit.
	wait(ctx context.Context, id string, limit time.Duration) (snapshot, error)
	setWaiting(ctx context.Context, id string, waiting bool) (snapshot, error)
	claim(ctx context.Context, id, claimant string) (*httpapi.ClaimView, error)
	report(ctx context.Context, id, claimant string, ok bool, output json.RawMessage) error
	abandon(ctx context.Context, id, claimant, why string) error
	ack(ctx context.Context, id string) error
}

// snapshot is a request as the HTTP API gives it, whichever Service it came from.
type snapshot httpapi.RequestView

// orZero reads a member of a snapshot that may be null.
func orZero[T any](member *T) T { return *cmp.Or(member, new(T)) }

// byPolicy reports whether the request was decided without asking a person.
func (t snapshot) byPolicy() bool { return slices.Equal(orZero(t.Decision).By, []string{"policy"}) }

// started reports whether the call is running, or has a result.
func (t snapshot) started() bool { return t.Status == request.Running || t.Result != nil }

// harmless reports whether the call may be repeated or cut short at no cost to anyone.
func (t snapshot) harmless() bool { return t.byPolicy() && orZero(t.Risk) == policy.ReadOnly }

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
		t.Claim = httpapi.ViewClaim(r)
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

func (l Local) claim(ctx context.Context, id, claimant string) (*httpapi.ClaimView, error) {
	r, err := l.Approvals.Claim(ctx, l.execution(id, claimant), false)
	if err != nil {
		return nil, err
	}
	return httpapi.ViewClaim(r), nil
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

func snapshotOf(r *request.Request, err error) (snapshot, error) {
	if err != nil {
		return snapshot{}, err
	}
	t := snapshot(httpapi.View(r))
	if t.Decision != nil {
		t.Decision.Args = r.Edited // the view has them only where the edit itself decided
	}
	return t, nil
}
