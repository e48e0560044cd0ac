package approvals

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/schema"
)

// The reserved tools, through which any agent turns to a person. A tool of a
// server that bears one of these names is an ordinary tool.
const (
	// AskHuman asks {question, choices?, schema?}. It ends Responded, with the
	// answer in Decision.Message: JSON text if there is a schema.
	AskHuman = "ask_human"
	// RequestTask asks a person to do {task}. It ends Responded if they did and
	// Rejected if they could not, with their note in Decision.Message.
	RequestTask = "request_task"
	// ProposePlan shows {steps}. It ends Approved, with the plan to follow in
	// CurrentArgs, or Rejected, with feedback in Decision.Message.
	ProposePlan = "propose_plan"
	// ReviewOutput shows {output}, and ends as ProposePlan does.
	ReviewOutput = "review_output"
)

// Reserved returns the reserved tool that the call is for, or "" for an ordinary call.
func (c Call) Reserved() string {
	switch c.Tool {
	case AskHuman, RequestTask, ProposePlan, ReviewOutput:
		if c.Server == "" && !c.Gateway {
			return c.Tool
		}
	}
	return ""
}

// InThread reports whether the call's card belongs in its hosted run's thread.
func (c Call) InThread() bool { return c.Hosted && c.wantsAnswer() }

// wantsAnswer tells the reserved tools that end in words from those that end in approval.
func (c Call) wantsAnswer() bool { return c.Reserved() == AskHuman || c.Reserved() == RequestTask }

// fitReserved makes a reserved tool wait for a person, even under a rule that
// allows every tool, and drops what only makes sense for a call that runs.
func fitReserved(p *policy.Policy, gate policy.Gate, call Call) policy.Gate {
	if gate.Action == policy.Deny {
		return gate
	}
	gate.Action, gate.Risk, gate.GrantFor = policy.Ask, policy.Unclassified, 0
	gate.Editable, gate.Preconditions, gate.Undo = nil, nil, nil
	named := p.Names(call.ForPolicy(call.Args))
	if !named {
		gate.Title = "" // it was written for other arguments
	}
	if !call.wantsAnswer() {
		editable := gate.Offers(policy.Edit)
		if gate.Decisions = []policy.Decision{policy.Approve, policy.Reject}; editable {
			gate.Decisions = []policy.Decision{policy.Approve, policy.Edit, policy.Reject}
		}
		return gate
	}
	gate.Decisions = []policy.Decision{policy.Respond, policy.Reject}
	gate.Also, gate.TwoPeople = nil, false // an answer approves nothing
	gate.Stages = []policy.Stage{{Approvers: gate.Stages[0].Approvers, Quorum: 1}}
	// Slack vouched for a hosted run's requester. Any other is the agent's claim.
	if person := policy.Member(call.Requester); call.Hosted && !named && person != "" && !person.IsEmail() {
		gate.Addressee, gate.SelfApproval = person, true
	}
	return gate
}

// Called lists whom a card or a reminder calls on: the person that a question
// is put to, or else, and once it has escalated, all who may decide.
func (r *Request) Called() []policy.Member {
	if r.Gate.Addressee != "" && r.Level == 0 {
		return []policy.Member{r.Gate.Addressee}
	}
	return r.Approvers()
}

// checkWords checks what a person typed against what the request needs of them.
func (r *Request) checkWords(decision policy.Decision, text string) error {
	blank := strings.TrimSpace(text) == ""
	switch tool := r.Reserved(); {
	case decision == policy.Reject && blank && (tool == ProposePlan || tool == ReviewOutput):
		return &Error{Code: Invalid, Field: "reason", Message: "Say what the agent should change."}
	case decision != policy.Respond || tool == RequestTask:
		return nil
	case blank:
		return &Error{Code: Invalid, Field: "response", Message: "Write a response."}
	case r.Form() == nil:
		return nil
	}
	if problems := formProblems(r.Form(), text); len(problems) > 0 {
		return &Error{Code: Invalid, Field: "response", Message: "The answer does not fit the question's form.", Problems: problems}
	}
	return nil
}

// Form returns the JSON Schema of the answer to a question, or nil if it has none.
func (c Call) Form() json.RawMessage {
	if c.Reserved() == AskHuman {
		for _, field := range jsonarg.Fields(c.Args) {
			if field.Name == "schema" && field.Value[0] == '{' {
				return field.Value
			}
		}
	}
	return nil
}

func formProblems(form json.RawMessage, text string) map[string]string {
	answer, err := jsonarg.Clean([]byte(text))
	if err != nil {
		return map[string]string{"": fmt.Sprintf("The answer %v.", err)}
	}
	compiled, err := schema.Compile(form)
	if err != nil {
		return map[string]string{"": fmt.Sprintf("The question's schema %v.", err)}
	}
	return compiled.Problems(answer)
}
