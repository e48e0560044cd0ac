package agent

import (
	"encoding/json"
	"fmt"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/outcome"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/tools"
)

// humanTools are the reserved tools as a model is offered them.
var humanTools = map[string]tools.Tool{
	approvals.AskHuman: {
		Description: "Ask a person a question, and get their answer. Give choices or a schema, or neither for free text.",
		Schema: json.RawMessage(`{"type":"object","required":["question"],"additionalProperties":false,"properties":{` +
			`"question":{"type":"string","minLength":1},` +
			`"choices":{"type":"array","items":{"type":"string","minLength":1},"description":"The answers to choose from."},` +
			`"schema":{"type":"object","description":"The JSON Schema of an object, for the person to fill in as a form."}}}`),
	},
	approvals.RequestTask: {
		Description: "Ask a person to do something that you cannot. They answer that it is done or that they could not, with a note.",
		Schema:      taskSchema,
	},
	approvals.ProposePlan: {
		Description: "Show a person the steps that you mean to take. They approve the plan, edit it, or send it back.",
		Schema: json.RawMessage(`{"type":"object","required":["steps"],"additionalProperties":false,"properties":{` +
			`"steps":{"type":"array","minItems":1,"items":{"type":"string","minLength":1}}}}`),
	},
}

var taskSchema = json.RawMessage(`{"type":"object","required":["task"],"additionalProperties":false,` +
	`"properties":{"task":{"type":"string","minLength":1}}}`)

// ownTools are an agent's tools that no server provides.
func ownTools(agent config.Agent) (box toolbox) {
	for _, name := range agent.HumanTools {
		offered := humanTools[name]
		if offered.Name = name; name == approvals.ProposePlan && agent.PlanFirst {
			offered.Description += " You need an approved plan before any call that changes something."
		}
		box = append(box, tool{Tool: offered})
	}
	for _, name := range agent.Subagents {
		about := fmt.Sprintf("Hand a task to the agent %s, and get its answer. It sees nothing but the task, so put all that it needs there.", name)
		box = append(box, tool{Tool: tools.Tool{Name: name, Description: about, Schema: taskSchema}, Subagent: name})
	}
	return box
}

// tellReserved words a person's answer to a reserved tool. It returns "" for
// any other end, which is told like that of any call.
func tellReserved(r *approvals.Request) string {
	reserved := r.Reserved()
	declined := r.Status == approvals.Rejected && len(r.Decision.By) > 0
	switch {
	case reserved == "":
		return ""
	case r.Status == approvals.Expired:
		return "[Gatepost] Nobody answered in time. That is neither a yes nor a no."
	case reserved == approvals.AskHuman && r.Status == approvals.Responded:
		return "[Gatepost] A person answered:\n" + r.Decision.Message
	case reserved == approvals.AskHuman && declined:
		return "[Gatepost] A person declined to answer." + inTheirWords("reason", r)
	case reserved == approvals.RequestTask && r.Status == approvals.Responded:
		return "[Gatepost] A person has done the task." + inTheirWords("note", r)
	case reserved == approvals.RequestTask && declined:
		return "[Gatepost] A person could not do the task, so it is not done." + inTheirWords("note", r)
	case reserved == approvals.ProposePlan && declined:
		return "[Gatepost] A person sent the plan back. Do not follow it; propose another, or stop." + inTheirWords("feedback", r)
	case reserved == approvals.ProposePlan && r.Status == approvals.Succeeded:
		const approved = "[Gatepost] The plan is approved. Its calls may each still need approval."
		if jsonarg.Equal(r.Args, r.CurrentArgs()) {
			return approved
		}
		return approved + " A person edited it, so follow this version:\n" + outcome.Cut(string(r.CurrentArgs()), maxResult)
	default:
		return ""
	}
}

func inTheirWords(kind string, r *approvals.Request) string {
	if r.Decision.Message == "" {
		return ""
	}
	return " Their " + kind + ":\n" + r.Decision.Message
}
