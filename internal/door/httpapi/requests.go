package httpapi

import (
	"bytes"
	"context"
	"encoding/json"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
)

// callBody is the part of a request.Call that a caller may state.
type callBody struct {
	Tool        string           `json:"tool"`
	Args        jsontext.Value   `json:"args"`
	Reason      string           `json:"reason"`
	Schema      jsontext.Value   `json:"schema"`
	Requester   string           `json:"requester"`
	RunID       string           `json:"run_id"`
	Context     jsontext.Value   `json:"context"`
	Server      string           `json:"server"`
	Annotations jsontext.Value   `json:"annotations"`
	Meta        jsontext.Value   `json:"meta"`
	Attachments []attachmentBody `json:"attachments"`
}

type attachmentBody struct {
	Name   string `json:"name"`
	Text   string `json:"text"`
	Pinned bool   `json:"pinned"`
}

func attachmentsOf(bodies []attachmentBody) []request.Attachment {
	return lists.Map(bodies, func(b attachmentBody) request.Attachment { return request.Attachment(b) })
}

func (a *api) callOf(x *exchange, b callBody) (request.Call, error) {
	return a.Approvals.Attribute(x.ctx, x.Principal, request.Call{
		Server: b.Server, Tool: b.Tool, Args: json.RawMessage(b.Args), Meta: json.RawMessage(b.Meta),
		Reason: b.Reason, Requester: b.Requester, RunID: b.RunID, Attachments: attachmentsOf(b.Attachments),
		Schema: json.RawMessage(b.Schema), Context: json.RawMessage(b.Context), Annotations: json.RawMessage(b.Annotations),
	})
}

type askBody struct {
	callBody
	Claimant string   `json:"claimant"`
	Rejoin   bool     `json:"rejoin"`
	Except   []string `json:"except"`
	Create   string   `json:"create"`
}

func (a *api) ask(x *exchange, body askBody) (any, error) {
	if len(body.Except) > 0 && !body.Rejoin {
		return nil, invalid("except", "except goes with rejoin: true. Remove it; a new Idempotency-Key makes a new request.")
	}
	key, err := x.idempotencyKey(body.Rejoin)
	if err != nil {
		return nil, err
	}
	call, err := a.callOf(x, body.callBody)
	if err != nil {
		return nil, err
	}
	r, created, err := a.Approvals.Ask(x.ctx, approvals.Ask{
		Call: call, Key: key, Rejoin: body.Rejoin, Except: body.Except, Claimant: body.Claimant, Create: body.Create,
	})
	if err != nil {
		return nil, err
	}
	x.markCreated(created, "/v1/requests/"+r.ID)
	view := View(r)
	if r.HeldBy(body.Claimant) {
		view.Claim = ViewClaim(r)
	}
	if view.Claim != nil && x.prefersMinimal() {
		return briefView{ID: r.ID, Status: r.Status, Claim: view.Claim}, nil
	}
	return view, nil
}

type batchBody struct {
	Calls []callBody `json:"calls"`
}

type batchView struct {
	ID       string        `json:"id"`
	Requests []RequestView `json:"requests"`
}

func (a *api) askBatch(x *exchange) (any, error) {
	// A huge batch is refused before it is decoded, since a million empty calls
	// fit in a body and would take a hundred times its memory.
	const tooMany = 1000
	var outline struct {
		Calls []struct{} `json:"calls"`
	}
	_ = jsonv2.Unmarshal(x.body, &outline) // decode explains whatever is wrong
	if len(outline.Calls) > tooMany {
		return nil, invalid("calls", "calls holds far too many calls. Send them in batches of up to 50.")
	}
	var body batchBody
	if err := x.decode(&body); err != nil {
		return nil, err
	}
	key, err := x.idempotencyKey(false)
	if err != nil {
		return nil, err
	}
	calls := make([]request.Call, len(body.Calls))
	for i, call := range body.Calls {
		if calls[i], err = a.callOf(x, call); err != nil {
			return nil, err
		}
	}
	requests, created, err := a.Approvals.AskBatch(x.ctx, key, calls)
	if err != nil {
		return nil, err
	}
	x.markCreated(created, "")
	return batchView{ID: requests[0].BatchID, Requests: mapSlice(requests, View)}, nil
}

func (a *api) cancel(x *exchange, _ struct{}) (any, error) {
	return show(a.Approvals.Cancel(x.ctx, x.Agent, x.id()))
}

type ackBody struct {
	Lift bool `json:"lift"`
}

func (a *api) ack(x *exchange) (any, error) {
	var body ackBody
	if err := x.decode(&body); err != nil && len(bytes.TrimSpace(x.body)) > 0 { // the body is optional
		return nil, err
	}
	if body.Lift {
		return show(a.Approvals.LiftRejection(x.ctx, x.Agent, x.id()))
	}
	return show(a.Approvals.Ack(x.ctx, x.Agent, x.id()))
}

func (a *api) get(x *exchange) (any, error) {
	wait, err := x.wait()
	if err != nil {
		return nil, err
	}
	await := a.Approvals.Wait
	switch questions := x.param("questions"); {
	case questions == "true":
		await = a.Approvals.WaitForQuestions
	case questions != "" && questions != "false":
		return nil, invalid("questions", "questions must be true or false.")
	case wait == 0:
		return show(a.Approvals.GetForAgent(x.ctx, x.Agent, x.id()))
	}
	// The wait also ends when the key is revoked, or the replica shuts down.
	valid, revoke := context.WithCancel(context.Background())
	defer revoke()
	defer x.OnRevoked(revoke)()
	waitCtx, endWait := context.WithTimeout(valid, wait)
	defer endWait()
	go func() {
		select {
		case <-a.Draining:
			endWait()
		case <-waitCtx.Done():
		}
	}()
	r, err := await(x.ctx, x.Agent, x.id(), waitCtx.Done())
	if ended := a.Approvals.CheckKey(x.ctx, x.Principal); ended != nil {
		return nil, ended
	}
	if valid.Err() != nil {
		return nil, unauthorized("The API key has been revoked. Ask whoever runs Gatepost for a new one.")
	}
	return show(r, err)
}

type pageView struct {
	Requests   []RequestView `json:"requests"`
	NextCursor *string       `json:"next_cursor"`
}

func (a *api) list(x *exchange) (any, error) {
	limit, err := x.limit()
	if err != nil {
		return nil, err
	}
	requests, next, err := a.Approvals.List(x.ctx, approvals.Filter{
		Agent: x.Agent, Owner: x.Credential.Owner, Status: request.Status(x.param("status")), RunID: x.param("run_id"),
		Cursor: x.param("cursor"), Limit: limit,
	})
	if err != nil {
		return nil, err
	}
	return pageView{Requests: mapSlice(requests, View), NextCursor: orNull(next)}, nil
}

func (a *api) events(x *exchange) (any, error) {
	r, err := a.Approvals.GetForAgent(x.ctx, x.Agent, x.id())
	if err != nil {
		return nil, err
	}
	rows, err := a.Approvals.Events(x.ctx, r)
	if holdsAnswer(r) {
		for i := range rows {
			rows[i].Changes = nil
		}
	}
	return showEvents(rows, err)
}

func (x *exchange) execution(claimant string) approvals.Execution {
	return approvals.Execution{RequestID: x.id(), Agent: x.Agent, Claimant: claimant}
}

type claimBody struct {
	Claimant    string           `json:"claimant"`
	Release     bool             `json:"release"`
	Attachments []attachmentBody `json:"attachments"`
}

func (a *api) claim(x *exchange, body claimBody) (any, error) {
	e := x.execution(body.Claimant)
	e.Attachments = attachmentsOf(body.Attachments)
	r, err := a.Approvals.Claim(x.ctx, e, body.Release)
	if err != nil {
		return nil, err
	}
	return ViewClaim(r), nil
}

type resultBody struct {
	Claimant string `json:"claimant"`
	// OK is a pointer, so that leaving it out does not record a failure.
	OK     *bool          `json:"ok"`
	Output jsontext.Value `json:"output"`
}

func (a *api) report(x *exchange, body resultBody) (any, error) {
	if body.OK == nil {
		return nil, invalid("ok", "ok is missing; send true if the tool succeeded, and false if it failed.")
	}
	r, err := a.Approvals.Report(x.ctx, x.execution(body.Claimant), *body.OK, json.RawMessage(body.Output))
	if err == nil && x.prefersMinimal() {
		return briefView{ID: r.ID, Status: r.Status}, nil
	}
	return show(r, err)
}

type abandonBody struct {
	Claimant string `json:"claimant"`
}

func (a *api) abandon(x *exchange, body abandonBody) (any, error) {
	return show(a.Approvals.Abandon(x.ctx, x.execution(body.Claimant), "The agent started the call, and cannot tell how it ended."))
}

type commentBody struct {
	Text string `json:"text"`
}

func (a *api) reply(x *exchange, body commentBody) (any, error) {
	return show(a.Approvals.Reply(x.ctx, x.Agent, x.id(), body.Text))
}

type waitingBody struct {
	// Waiting is a pointer, so that leaving it out does not say that the agent has gone.
	Waiting *bool `json:"waiting"`
}

func (a *api) setWaiting(x *exchange, body waitingBody) (any, error) {
	if body.Waiting == nil {
		return nil, invalid("waiting", "waiting is missing; send false when you stop waiting, and true when you are back.")
	}
	return show(a.Approvals.SetWaiting(x.ctx, x.Agent, x.id(), *body.Waiting))
}
