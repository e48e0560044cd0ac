package gate

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/base/admit"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/traceparent"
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
	// Reach, if set, says why the server would not get the call now. It runs no tool.
	Reach func(context.Context) error `json:"-"`
}

// Service is the approvals service, as one agent sees it: Local or Remote.
// Every method is safe to repeat. A refusal is a *request.Error.
type Service interface {
	// ask rejoins the call's request, or makes one. It claims a call that needs no person.
	// It passes over the requests in except, which other asks can still rejoin.
	ask(ctx context.Context, call Call, claimant string, except []string) (snapshot, error)
	// wait returns a request once it is not pending or has a new question, or as it stands after at most limit.
	wait(ctx context.Context, id string, limit time.Duration) (snapshot, error)
	setWaiting(ctx context.Context, id string, waiting bool) (snapshot, error)
	claim(ctx context.Context, id, claimant string) (*httpapi.ClaimView, error)
	report(ctx context.Context, id, claimant string, ok bool, output json.RawMessage) error
	abandon(ctx context.Context, id, claimant, why string) error
	ack(ctx context.Context, id string) error
	reply(ctx context.Context, id, text string) (snapshot, error)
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
	approvals.Principal
}

func (l Local) ask(ctx context.Context, call Call, claimant string, except []string) (snapshot, error) {
	var r *request.Request
	err := admit.Do(ctx, func(ctx context.Context) (err error) {
		ask := approvals.Ask{Rejoin: true, Except: except, Claimant: claimant}
		ask.Call, err = l.Approvals.Attribute(ctx, l.Principal, request.Call{
			Gateway: true,
			Server:  call.Server, Tool: call.Tool, Args: call.Args, Meta: call.Meta, Schema: call.Schema, Annotations: call.Annotations,
		})
		if err == nil {
			r, _, err = l.Approvals.Ask(ctx, ask)
		}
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
		r, err = l.Approvals.WaitForQuestions(ctx, l.Agent, id, waitCtx.Done())
		return cmp.Or(err, l.Approvals.CheckKey(ctx, l.Principal)) // the wait may have outlasted it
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

func (l Local) reply(ctx context.Context, id, text string) (snapshot, error) {
	return snapshotOf(l.Approvals.Reply(ctx, l.Agent, id, text))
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

const maxAnswer = 16 << 20

// Remote is the service behind its HTTP API. It is not built on sdk/go, whose
// retries would outlast a caller: here each method is one attempt.
type Remote struct {
	URL, APIKey, Requester string
	Transport              http.RoundTripper
	// RunID keeps apart the requests of gateways that share a key.
	RunID string
}

func (r Remote) ask(ctx context.Context, call Call, claimant string, except []string) (snapshot, error) {
	return r.request(ctx, "", struct {
		Call
		Requester string   `json:"requester,omitempty"`
		RunID     string   `json:"run_id"`
		Claimant  string   `json:"claimant"`
		Rejoin    bool     `json:"rejoin"`
		Except    []string `json:"except,omitempty"`
	}{call, r.Requester, r.RunID, claimant, true, except})
}

func (r Remote) wait(ctx context.Context, id string, limit time.Duration) (snapshot, error) {
	return r.request(ctx, fmt.Sprintf("/%s?wait=%dms&questions=true", id, limit.Milliseconds()), nil)
}

func (r Remote) setWaiting(ctx context.Context, id string, waiting bool) (snapshot, error) {
	return r.request(ctx, "/"+id+"/waiting", map[string]bool{"waiting": waiting})
}

func (r Remote) claim(ctx context.Context, id, claimant string) (*httpapi.ClaimView, error) {
	return send(ctx, r, "/"+id+"/claim", map[string]string{"claimant": claimant}, validClaim)
}

func (r Remote) report(ctx context.Context, id, claimant string, ok bool, output json.RawMessage) error {
	_, err := r.request(ctx, "/"+id+"/result", map[string]any{"claimant": claimant, "ok": ok, "output": output})
	return err
}

func (r Remote) abandon(ctx context.Context, id, claimant, _ string) error {
	_, err := r.request(ctx, "/"+id+"/abandon", map[string]string{"claimant": claimant})
	return err
}

func (r Remote) ack(ctx context.Context, id string) error {
	_, err := r.request(ctx, "/"+id+"/ack", struct{}{})
	return err
}

func (r Remote) reply(ctx context.Context, id, text string) (snapshot, error) {
	return r.request(ctx, "/"+id+"/comments", map[string]string{"text": text})
}

// request is send for the routes that answer with a request.
func (r Remote) request(ctx context.Context, path string, body any) (snapshot, error) {
	return send(ctx, r, path, body, func(t snapshot) bool {
		return t.ID != "" && t.Status != "" && (t.Claim == nil || validClaim(t.Claim))
	})
}

func validClaim(c *httpapi.ClaimView) bool {
	return c != nil && bytes.HasPrefix(c.Args, []byte("{")) && orZero(c.LeaseSeconds) > 0
}

// send makes one attempt: a GET if body is nil. It follows no redirect, which
// could carry the key and the arguments to another host. Any server can say
// 200, so the answer must be valid as well.
func send[T any](ctx context.Context, r Remote, path string, body any, valid func(T) bool) (none T, err error) {
	method, encoded := http.MethodGet, []byte(nil)
	if body != nil {
		method = http.MethodPost
		if encoded, err = jsonarg.Marshal(body); err != nil {
			return none, err
		}
	}
	req, err := http.NewRequestWithContext(ctx, method, r.URL+"/v1/requests"+path, bytes.NewReader(encoded))
	if err != nil {
		return none, err
	}
	req.Header.Set("Authorization", "Bearer "+r.APIKey)
	req.Header.Set("Content-Type", "application/json")
	traceparent.ToHeader(ctx, req.Header)
	response, err := r.Transport.RoundTrip(req)
	if err != nil {
		return none, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	if err != nil {
		return none, err
	}
	var value T
	var problem struct{ Code, Detail string }
	switch ok := response.StatusCode/100 == 2; {
	case ok && json.Unmarshal(answer, &value) == nil && valid(value):
		return value, nil
	case !ok && json.Unmarshal(answer, &problem) == nil && problem.Code != "" && problem.Detail != "":
		return none, &request.Error{Code: request.Code(problem.Code), Message: problem.Detail}
	default:
		return none, errors.New("the answer is not Gatepost's; check GATEPOST_URL and any proxy")
	}
}
