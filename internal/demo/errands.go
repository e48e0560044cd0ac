package demo

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/gatepost-bot/gatepost/internal/demo/modelsim"
)

// writerModel is the model of the sub-agent in shop.yaml.
const writerModel = "scripted-writer"

// An errand is a sentence about one order that sends the model to a person, or to its sub-agent.
type errand struct {
	pattern *regexp.Regexp
	tool    string
	// args is JSON, with {order} for the order.
	args string
}

var errands = []errand{
	{
		sentence(`offer a replacement for (?:order )?` + orderPattern), "ask_human",
		`{"question": "Which teapot shall I offer for order {order}?", "choices": ["The blue one", "The green one"]}`,
	},
	{
		sentence(`have the warehouse check (?:order )?` + orderPattern), "request_task",
		`{"task": "Look on the returns shelf for the parcel of order {order}."}`,
	},
	{
		sentence(`make amends for (?:order )?` + orderPattern), "propose_plan",
		`{"steps": ["Refund $20 on order {order}", "Say how that went"]}`,
	},
	{sentence(`write an apology for (?:order )?` + orderPattern), writerAgent, `{"task": "Apologise for order {order}"}`},
}

// runErrand returns the call that a sentence asks for, if it is an errand.
func runErrand(said string) []modelsim.Call {
	for _, e := range errands {
		if e.pattern.MatchString(said) {
			return []modelsim.Call{{Name: e.tool, Args: orderSlot.ReplaceAllString(e.args, strings.ToUpper(orderID.FindString(said)))}}
		}
	}
	return nil
}

// followPlan returns the calls of the plan that has just been approved, edits
// and all, as far as its steps are sentences that the model understands.
func followPlan(messages []modelsim.Message) (calls []modelsim.Call) {
	verdict := messages[len(messages)-1].Content
	if !strings.HasPrefix(verdict, "[Gatepost] The plan is approved") {
		return nil
	}
	_, approved, edited := strings.Cut(verdict, "\n")
	if !edited {
		approved = messages[len(messages)-2].Calls[0].Args
	}
	var plan struct{ Steps []string }
	_ = json.Unmarshal([]byte(approved), &plan) // the gate has checked it
	for _, step := range plan.Steps {
		calls = append(calls, understand(step).Calls...)
	}
	return calls
}

// apologise is the sub-agent. It has one better draft for when its first is sent back.
func apologise(messages []modelsim.Message) string {
	order := orderID.FindString(messages[0].Content)
	if len(messages) == 1 {
		return "We regret any inconvenience in connection with order " + order + "."
	}
	return "We are truly sorry about order " + order + ". You deserved better, and the next pot of tea is on us."
}
