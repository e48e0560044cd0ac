package httpapi

import (
	"encoding/json"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/gatepost-bot/gatepost/approvals"
)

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
