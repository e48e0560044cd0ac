package httpapi

import (
	"bytes"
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
