package request

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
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
	gate.Editable, gate.Preconditions, gate.Previews, gate.Undo, gate.Shares = nil, nil, nil, nil, nil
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
	// A hosted run's requester comes from Slack. Any other is the agent's claim.
	if person := policy.Member(call.VerifiedRequester()); call.Hosted && !named && person != "" && !person.IsEmail() {
		gate.Addressee, gate.SelfApproval = person, true
	}
	return gate
}

// checkText checks what a person typed against what the request needs of them.
func (r *Request) checkText(decision policy.Decision, text string) error {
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
	return schemaProblems("question", form, answer)
}

const (
	// maxItems bounds choices and steps. Slack's menus hold no more.
	maxItems = 100
	// maxFormFields keeps a form within one modal.
	maxFormFields = 50
)

// parameter is an argument of a reserved tool.
type parameter struct {
	name string
	// problem continues a sentence about a value that is present, or is "".
	problem func(json.RawMessage) string
}

// parameters lists what each reserved tool takes. Only the first is required.
var parameters = map[string][]parameter{
	AskHuman:     {{"question", textProblem}, {"choices", listProblem(0)}, {"schema", formProblem}},
	RequestTask:  {{"task", textProblem}},
	ProposePlan:  {{"steps", listProblem(1)}},
	ReviewOutput: {{"output", func(json.RawMessage) string { return "" }}},
}

// reservedProblem names the first fault in a reserved tool's arguments, if they
// have one. A null counts as absent, as that is how many models leave a thing out.
func (c Call) reservedProblem(args json.RawMessage) (name, problem string) {
	takes := parameters[c.Reserved()]
	if takes == nil {
		return "", ""
	}
	given := map[string]json.RawMessage{}
	for _, field := range jsonarg.Fields(args) {
		given[field.Name] = field.Value
	}
	var names, present []string
	for i, p := range takes {
		value := given[p.name]
		names = append(names, p.name)
		delete(given, p.name)
		switch absent := value == nil || string(value) == "null"; {
		case absent && i == 0:
			return p.name, "is missing; " + c.Tool + " needs it"
		case absent:
		case p.problem(value) != "":
			return p.name, p.problem(value)
		case string(value) != "[]":
			present = append(present, p.name)
		}
	}
	switch {
	case len(given) > 0:
		unknown := slices.Min(slices.Collect(maps.Keys(given)))
		return fmt.Sprintf("%.40s", unknown), "is not an argument of " + c.Tool + ", which takes " + strings.Join(names, ", ")
	case slices.Contains(present, "choices") && slices.Contains(present, "schema"):
		return "choices", "cannot go with a schema; send one or the other"
	default:
		return "", ""
	}
}

func textProblem(value json.RawMessage) string {
	var text string
	if json.Unmarshal(value, &text) != nil || strings.TrimSpace(text) == "" {
		return "must be a string that is not blank"
	}
	return ""
}

func listProblem(least int) func(json.RawMessage) string {
	return func(value json.RawMessage) string {
		var items []json.RawMessage
		if json.Unmarshal(value, &items) != nil || len(items) < least || len(items) > maxItems ||
			slices.ContainsFunc(items, func(item json.RawMessage) bool { return textProblem(item) != "" }) {
			return fmt.Sprintf("must be a list of 1 to %d strings, none of them blank", maxItems)
		}
		return ""
	}
}

// formProblem refuses a schema that no form could satisfy.
func formProblem(value json.RawMessage) string {
	if len(value) > schema.MaxBytes {
		return fmt.Sprintf("is larger than %d KiB; ask for less", schema.MaxBytes>>10)
	}
	if err := schema.Check(value); err != nil {
		return err.Error()
	}
	var keywords map[string]json.RawMessage
	var properties map[string]json.RawMessage
	var required []string
	// Compile has checked the types of those that are present.
	_ = json.Unmarshal(value, &keywords)
	_ = json.Unmarshal(keywords["properties"], &properties)
	_ = json.Unmarshal(keywords["required"], &required)
	switch kind := string(keywords["type"]); {
	case kind != "" && kind != `"object"`, len(properties) == 0, len(properties) > maxFormFields:
		return fmt.Sprintf(`must describe an object with 1 to %d properties, like {"type": "object", "properties": {"days": {"type": "integer"}}}`,
			maxFormFields)
	case slices.ContainsFunc(required, func(name string) bool { return properties[name] == nil }):
		return "requires a property that it does not list; add it to properties"
	default:
		return ""
	}
}
