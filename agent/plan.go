package agent

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gatepost-bot/gatepost/agent/llm"
	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/outcome"
	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// maxCalls is the most that the gate takes as one batch.
const maxCalls = 50

// plan is what the host made of a turn. It is stored with the turn, so that a
// repeated step asks for exactly the same.
type plan struct {
	Text  string        `json:"text,omitempty"`
	Calls []plannedCall `json:"calls,omitempty"`
}

type plannedCall struct {
	// ID is the model's. It serves only to address the result.
	ID string `json:"id"`
	// Flaw says why the call goes no further. Such a call has nothing else.
	Flaw string `json:"flaw,omitempty"`

	Server      string          `json:"server,omitempty"`
	Tool        string          `json:"tool,omitempty"`
	Args        json.RawMessage `json:"args,omitempty"`
	Schema      json.RawMessage `json:"schema,omitempty"`
	Annotations json.RawMessage `json:"annotations,omitempty"`
	// Subagent is set for a call that is no request, but starts this agent's run.
	Subagent string `json:"subagent,omitempty"`
}

func (h *Host) plan(r *record, agent config.Agent, box toolbox, answer llm.Turn) plan {
	// A run that started without the tool could never obey.
	mustPlan := agent.PlanFirst && !r.Planned && box.hasOwn(approvals.ProposePlan)
	p := plan{Text: answer.Text}
	for i, call := range answer.Calls {
		var planned plannedCall
		switch {
		case answer.Truncated:
			planned.Flaw = "Your turn was cut off, so its calls may be incomplete. Make fewer or shorter calls."
		case i >= maxCalls:
			planned.Flaw = fmt.Sprintf("A turn may hold %d calls. Make this one in your next turn.", maxCalls)
		default:
			planned = box.vet(call, r)
		}
		if planned.Flaw == "" && mustPlan && h.needsPlan(r, planned) {
			planned = plannedCall{Flaw: "It needs an approved plan first. Call propose_plan, and make this call once a person has approved the plan."}
		}
		planned.ID = call.ID
		p.Calls = append(p.Calls, planned)
	}
	return p
}

// needsPlan reports whether a call is gated, or could lead to one that is.
func (h *Host) needsPlan(r *record, planned plannedCall) bool {
	if planned.Subagent != "" {
		return true
	}
	call := r.callOf(planned)
	action := h.gate.GateFor(call).Action
	return call.Reserved() == "" && action != policy.Allow && action != policy.Deny
}

// callOf is what the policy sees of a call.
func (r *record) callOf(planned plannedCall) approvals.Call {
	return approvals.Call{
		Agent: r.Agent, Hosted: true, RunID: r.id, Thread: r.Thread, Requester: r.Requester, Directors: r.Directors,
		Server: planned.Server, Tool: planned.Tool, Args: planned.Args, Schema: planned.Schema, Annotations: planned.Annotations,
	}
}

// vet keeps from people the calls that they could only reject.
func (box toolbox) vet(call llm.Call, r *record) plannedCall {
	t, ok := box.find(call.Name)
	if !ok {
		return plannedCall{Flaw: fmt.Sprintf("There is no tool named %.100q. Use one of the tools that you were given.", call.Name)}
	}
	// Some models send nothing at all for a call without arguments.
	args, err := jsonarg.Clean([]byte(cmp.Or(strings.TrimSpace(call.Args), "{}")))
	if err != nil {
		return plannedCall{Flaw: fmt.Sprintf("The text of its arguments %v.", err)}
	}
	problems, schema := t.check(args)
	if len(problems) > 0 {
		flaw := "Its arguments do not fit the tool's schema."
		for _, name := range slices.Sorted(maps.Keys(problems)) {
			flaw += fmt.Sprintf("\n%s: %s", cmp.Or(name, "(all)"), problems[name])
		}
		return plannedCall{Flaw: outcome.Cut(flaw, maxResult)}
	}
	same := fingerprint(t.Server, t.Name, args)
	if _, again := r.Rejected[same]; again {
		return plannedCall{Flaw: "A person has already rejected this very call, so nobody was asked again. " + tellHold + outcome.DoNotRepeat}
	}
	if slices.ContainsFunc(r.Queued, func(queued progress) bool { return queued.Fingerprint == same }) {
		return plannedCall{Flaw: "This very call is already queued, so nobody was asked again. You will be told how that one ends."}
	}
	planned := plannedCall{Server: t.Server, Tool: t.Name, Args: args, Annotations: t.Annotations, Subagent: t.Subagent}
	if t.Server != "" { // the gate knows the shapes of its reserved tools
		planned.Schema = schema
	}
	return planned
}

// fingerprint is the same for two calls that differ only in how their JSON is spelled.
func fingerprint(server, tool string, args json.RawMessage) string {
	return store.Name(server, tool, string(jsonarg.Canonical(args)))
}
