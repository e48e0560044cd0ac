package httpapi

import (
	"bytes"
	"context"
	"encoding/json"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/gatepost-bot/gatepost/approvals"
)

// callBody is the part of an approvals.Call that a caller may state.
type callBody struct {
	Tool        string         `json:"tool"`
	Args        jsontext.Value `json:"args"`
	Reason      string         `json:"reason"`
	Schema      jsontext.Value `json:"schema"`
	Requester   string         `json:"requester"`
	RunID       string         `json:"run_id"`
	Context     jsontext.Value `json:"context"`
	Server      string         `json:"server"`
	Annotations jsontext.Value `json:"annotations"`
	Meta        jsontext.Value `json:"meta"`
}

func (b callBody) by(agent string) approvals.Call {
	return approvals.Call{
		Agent: agent, Server: b.Server, Tool: b.Tool, Args: json.RawMessage(b.Args), Meta: json.RawMessage(b.Meta),
		Reason: b.Reason, Requester: b.Requester, RunID: b.RunID,
		Schema: json.RawMessage(b.Schema), Context: json.RawMessage(b.Context), Annotations: json.RawMessage(b.Annotations),
	}
}

type askBody struct {
	callBody
	Claimant string   `json:"claimant"`
	Rejoin   bool     `json:"rejoin"`
	Except   []string `json:"except"`
	Create   string   `json:"create"`
}

func (a *api) ask(x *exchange) (reply, error) {
	var body askBody
	if err := x.decode(&body); err != nil {
		return reply{}, err
	}
	if len(body.Except) > 0 && !body.Rejoin {
		return reply{}, invalid("except", "except goes with rejoin: true. Remove it; a new Idempotency-Key makes a new request.")
	}
	key, err := x.idempotencyKey(body.Rejoin)
	if err != nil {
		return reply{}, err
	}
	r, created, err := a.Approvals.Ask(x.Context(), approvals.Ask{
		Call: body.by(x.agent), Key: key, Rejoin: body.Rejoin, Except: body.Except, Claimant: body.Claimant, Create: body.Create,
	})
	if err != nil {
		return reply{}, err
	}
	location, held := "/v1/requests/"+r.ID, r.HeldBy(body.Claimant)
	if held && x.prefersMinimal() {
		return made(created, location, briefView{ID: r.ID, Status: r.Status, Claim: viewClaim(r)})
	}
	view := viewRequest(r)
	if held {
		view.Claim = viewClaim(r)
	}
	return made(created, location, view)
}

type batchBody struct {
	Calls []callBody `json:"calls"`
}

type batchView struct {
	ID       string        `json:"id"`
	Requests []requestView `json:"requests"`
}

// checkBatchLength refuses a vast batch before it is decoded, since a million
// empty calls fit in a body and would take a hundred times its memory.
func (x *exchange) checkBatchLength() error {
	const vast = 1000
	var body struct {
		Calls []struct{} `json:"calls"`
	}
	_ = jsonv2.Unmarshal(x.text(), &body) // decode explains whatever is wrong
	if len(body.Calls) > vast {
		return invalid("calls", "calls holds far too many calls. Send them in batches of up to 50.")
	}
	return nil
}

func (a *api) askBatch(x *exchange) (reply, error) {
	if err := x.checkBatchLength(); err != nil {
		return reply{}, err
	}
	var body batchBody
	if err := x.decode(&body); err != nil {
		return reply{}, err
	}
	key, err := x.idempotencyKey(false)
	if err != nil {
		return reply{}, err
	}
	calls := make([]approvals.Call, len(body.Calls))
	for i, call := range body.Calls {
		calls[i] = call.by(x.agent)
	}
	requests, created, err := a.Approvals.AskBatch(x.Context(), key, calls)
	if err != nil {
		return reply{}, err
	}
	return made(created, "", batchView{ID: requests[0].BatchID, Requests: viewRequests(requests)})
}

func (a *api) cancel(x *exchange) (reply, error) {
	if err := x.decode(&struct{}{}); err != nil {
		return reply{}, err
	}
	return show(a.Approvals.Cancel(x.Context(), x.agent, x.id()))
}

type ackBody struct {
	Lift bool `json:"lift"`
}

func (a *api) ack(x *exchange) (reply, error) {
	var body ackBody
	if err := x.decode(&body); err != nil && len(bytes.TrimSpace(x.text())) > 0 { // the body is optional
		return reply{}, err
	}
	if body.Lift {
		return show(a.Approvals.LiftRejection(x.Context(), x.agent, x.id()))
	}
	return show(a.Approvals.Ack(x.Context(), x.agent, x.id()))
}

func (a *api) get(x *exchange) (reply, error) {
	wait, err := x.wait()
	if err != nil {
		return reply{}, err
	}
	if wait == 0 {
		return show(a.Approvals.Own(x.Context(), x.agent, x.id()))
	}
	patience, giveUp := context.WithTimeout(a.serving(), wait)
	defer giveUp()
	life := a.keys.Life(x.Request)
	defer context.AfterFunc(life, giveUp)()
	r, err := a.Approvals.Wait(x.Context(), x.agent, x.id(), patience.Done())
	if life.Err() != nil {
		return reply{}, unauthorized("The API key has been revoked. Ask whoever runs Gatepost for a new one.")
	}
	return show(r, err)
}

type pageView struct {
	Requests   []requestView `json:"requests"`
	NextCursor *string       `json:"next_cursor"`
}

func (a *api) list(x *exchange) (reply, error) {
	limit, err := x.limit()
	if err != nil {
		return reply{}, err
	}
	requests, next, err := a.Approvals.List(x.Context(), approvals.Filter{
		Agent: x.agent, Status: approvals.Status(x.param("status")), RunID: x.param("run_id"),
		Cursor: x.param("cursor"), Limit: limit,
	})
	if err != nil {
		return reply{}, err
	}
	return ok(pageView{Requests: viewRequests(requests), NextCursor: orNull(next)})
}

type eventsView struct {
	Events []eventView `json:"events"`
}

func (a *api) events(x *exchange) (reply, error) {
	r, err := a.Approvals.Own(x.Context(), x.agent, x.id())
	if err != nil {
		return reply{}, err
	}
	rows, err := a.Approvals.Events(x.Context(), r)
	if err != nil {
		return reply{}, err
	}
	events := make([]eventView, len(rows))
	for i, row := range rows {
		if holdsAnswer(r) {
			row.Changes = nil
		}
		events[i] = viewEvent(row)
	}
	return ok(eventsView{Events: events})
}

func (x *exchange) execution(claimant string) approvals.Execution {
	return approvals.Execution{RequestID: x.id(), Agent: x.agent, Claimant: claimant}
}

type claimBody struct {
	Claimant string `json:"claimant"`
	Release  bool   `json:"release"`
}

func (a *api) claim(x *exchange) (reply, error) {
	var body claimBody
	if err := x.decode(&body); err != nil {
		return reply{}, err
	}
	r, err := a.Approvals.Claim(x.Context(), x.execution(body.Claimant), body.Release)
	if err != nil {
		return reply{}, err
	}
	return ok(viewClaim(r))
}

type resultBody struct {
	Claimant string `json:"claimant"`
	// OK is a pointer, so that leaving it out does not record a failure.
	OK     *bool          `json:"ok"`
	Output jsontext.Value `json:"output"`
}

func (a *api) report(x *exchange) (reply, error) {
	var body resultBody
	if err := x.decode(&body); err != nil {
		return reply{}, err
	}
	if body.OK == nil {
		return reply{}, invalid("ok", "ok is missing; send true if the tool succeeded, and false if it failed.")
	}
	r, err := a.Approvals.Report(x.Context(), x.execution(body.Claimant), *body.OK, json.RawMessage(body.Output))
	if err == nil && x.prefersMinimal() {
		return ok(briefView{ID: r.ID, Status: r.Status})
	}
	return show(r, err)
}

type abandonBody struct {
	Claimant string `json:"claimant"`
}

func (a *api) abandon(x *exchange) (reply, error) {
	var body abandonBody
	if err := x.decode(&body); err != nil {
		return reply{}, err
	}
	return show(a.Approvals.Abandon(x.Context(), x.execution(body.Claimant), "The agent started the call, and cannot tell how it ended."))
}

type waitingBody struct {
	// Waiting is a pointer, so that leaving it out does not say that the agent has gone.
	Waiting *bool `json:"waiting"`
}

func (a *api) setWaiting(x *exchange) (reply, error) {
	var body waitingBody
	if err := x.decode(&body); err != nil {
		return reply{}, err
	}
	if body.Waiting == nil {
		return reply{}, invalid("waiting", "waiting is missing; send false when you stop waiting, and true when you are back.")
	}
	return show(a.Approvals.SetWaiting(x.Context(), x.agent, x.id(), *body.Waiting))
}
