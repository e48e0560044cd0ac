package patterns

import (
	"cmp"
	"fmt"

	"github.com/gatepost-bot/gatepost/internal/demo/modelsim"
	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
)

// pattern is a way of working with an agent. ORDER in a text stands for the play's order.
type pattern struct {
	name, agent string
	// turns are the model's, and delegated its turns as a sub-agent.
	turns, delegated []modelsim.Turn
	people           func(p *play)
	// ran lists, sorted, every call but look that the shop must have had. told is what the model must have been told.
	ran, told []string
	// end is the run's last status, if that is not Finished.
	end string
}

func (p pattern) ends() string { return cmp.Or(p.end, "Finished") }

func turns(turns ...modelsim.Turn) []modelsim.Turn { return turns }
func calls(calls ...modelsim.Call) modelsim.Turn   { return modelsim.Turn{Calls: calls} }
func says(text string) modelsim.Turn               { return modelsim.Turn{Text: text} }
func call(tool, args string) modelsim.Call         { return modelsim.Call{Name: tool, Args: args} }

// on calls a tool of the shop on an item of the order.
func on(tool, item string) modelsim.Call { return call(tool, fmt.Sprintf(`{"order":"ORDER%s"}`, item)) }

var patterns = []pattern{
	{
		name: "several calls", agent: "clerk",
		turns: turns(calls(on("refund", "a"), on("look", "b"), on("refund", "c"))),
		people: func(p *play) {
			p.awaitCall("look b")
			p.mustNotHaveRun("refund a")
			p.click(p.Ana, "ORDERc", "Approve all")
		},
		ran: []string{"refund a", "refund c"},
	},
	{
		name: "plan", agent: "planner",
		turns: turns(
			calls(on("refund", "a"), call("propose_plan", `{"steps":["Refund all of ORDER"]}`)),
			calls(call("propose_plan", `{"steps":["Refund half of ORDER"]}`)), calls(on("refund", "half")),
		),
		people: func(p *play) {
			p.click(p.Ana, "Refund all of", "Send back", "Your feedback", "Only half.")
			p.click(p.Ana, "Refund half of", "Approve")
			p.see("ORDERhalf", "Approve")
			p.mustNotHaveRun("refund half")
			p.click(p.Ana, "ORDERhalf", "Approve")
		},
		ran: []string{"refund half"}, told: []string{"needs an approved plan", "Only half.", "The plan is approved"},
	},
	{
		name: "output review", agent: "writer",
		turns: turns(says("First draft on ORDER"), says("Second draft on ORDER")),
		people: func(p *play) {
			p.click(p.Ana, "First draft", "Send back", "Your feedback", "Warmer, please.")
			p.click(p.Ana, "Second draft", "Edit", "output", "The last word on ORDER")
			p.until("the answer", func() bool { return len(p.Sim.Messages(p.channel, slacksim.Says("The last word"))) > 0 })
			if leaked := p.Sim.Messages(p.channel, slacksim.Says("draft")); len(leaked) > 0 {
				p.T.Errorf("the thread shows %q", leaked[0].Text())
			}
		},
		told: []string{"Warmer, please."},
	},
	{
		name: "rejection", agent: "clerk",
		turns: turns(calls(on("refund", "a")), calls(on("refund", "a")), says("I give up"), calls(on("refund", "a"))),
		people: func(p *play) {
			p.click(p.Ana, "ORDERa", "Reject", "Your reason", "Not today.")
			p.see("I give up")
			p.see("Not today.")
			p.reply("It is tomorrow now")
			p.click(p.Ana, "ORDERa", "Approve")
			p.see("All done")
		},
		ran: []string{"refund a"}, told: []string{"Not today.", "already rejected this very call"},
	},
	{
		name: "question", agent: "clerk",
		turns: turns(
			calls(call("ask_human", `{"question":"Which colour?","choices":["Red","Blue"]}`)),
			calls(call("ask_human", `{"question":"How many?","schema":{"type":"object","properties":{"cups":{"type":"integer"}}}}`)),
		),
		people: func(p *play) {
			p.click(p.Cy, "Which colour?", "Blue")
			p.click(p.Cy, "How many?", "Respond", "cups", "6")
		},
		told: []string{"answered:\nBlue", `{"cups":6}`},
	},
	{
		name: "task", agent: "clerk",
		turns:  turns(calls(call("request_task", `{"task":"Sign the cheque"}`))),
		people: func(p *play) { p.click(p.Cy, "Sign the cheque", "Done", "Your note", "Signed in blue.") },
		told:   []string{"has done the task", "Signed in blue."},
	},
	{
		name: "turn-taking", agent: "stepper",
		turns: turns(calls(on("look", "a")), calls(on("refund", "a"))),
		people: func(p *play) {
			p.status("Your turn")
			p.reply("Now refund it")
			p.see("ORDERa", "Approve")
			p.reply("yes, approve")
			p.see("A message is not a decision")
			p.mustNotHaveRun("refund a")
			p.click(p.Ana, "ORDERa", "Approve")
		},
		ran: []string{"refund a"}, told: []string{"Now refund it", "yes, approve"},
	},
	{
		name: "pause, resume and stop", agent: "clerk", end: "Stopped",
		turns: turns(calls(on("refund", "a")), calls(on("refund", "b"))),
		people: func(p *play) {
			p.see("ORDERa", "Approve")
			p.click(p.Cy, "clerk", "Pause")
			p.click(p.Ana, "ORDERa", "Approve")
			p.status("Paused")
			p.reply("Then do the next")
			p.see("when someone presses Resume")
			p.mustNotHaveRun("refund a")
			p.click(p.Cy, "clerk", "Resume")
			p.see("ORDERb", "Approve")
			p.click(p.Cy, "clerk", "Stop")
			p.see("Its run has stopped.")
		},
		ran: []string{"refund a"}, told: []string{"Then do the next"},
	},
	{
		name: "rewind", agent: "clerk", end: "Stopped",
		turns: turns(calls(on("refund", "a")), calls(on("refund", "b"))),
		people: func(p *play) {
			p.click(p.Ana, "ORDERa", "Approve")
			p.see("ORDERb", "Approve")
			p.click(p.Cy, "clerk", "Rewind", "Go back to before", "2. refund", "Your correction", "Ask me again")
			p.see("Its run has stopped.")
			p.see("rewound from")
			p.click(p.Ana, "ORDERb", "Approve")
			p.status("Finished")
		},
		ran: []string{"refund a", "refund b"}, told: []string{"These calls have already been made", "Ask me again"},
	},
	{
		name: "blocking", agent: "clerk",
		turns:  turns(calls(on("refund", "a"))),
		people: func(p *play) { p.click(p.Ana, "ORDERa", "Edit", "order", "ORDERb") },
		ran:    []string{"refund b"}, told: []string{"A person edited this call"},
	},
	{
		name: "queued", agent: "clerk",
		turns: turns(calls(on("ship", "a")), calls(on("look", "b")), says("The rest is done")),
		people: func(p *play) {
			p.see("The rest is done")
			p.mustNotHaveRun("ship a")
			p.click(p.Ana, "ORDERa", "Approve")
		},
		ran: []string{"ship a"}, told: []string{"has not run yet", "Your queued call of ship"},
	},
	{
		name: "optimistic", agent: "clerk",
		turns: turns(calls(on("label", "a"))),
		people: func(p *play) {
			p.see("All done")
			p.click(p.Ana, "ORDERa", "Undo")
			p.see("Undone")
		},
		ran: []string{"label a", "unlabel a"},
	},
	{
		name: "precondition", agent: "clerk",
		turns:  turns(calls(on("charge", "paid"), on("charge", "unpaid"))),
		people: func(p *play) { p.click(p.Ana, "ORDERunpaid", "Approve all") },
		ran:    []string{"charge paid"}, told: []string{"This call never ran", "precondition"},
	},
	{
		name: "sub-agent", agent: "manager",
		turns:     turns(calls(call("clerk", `{"task":"Delegated: ORDER"}`))),
		delegated: turns(calls(call("ask_human", `{"question":"Sure?","choices":["Yes","No"]}`)), calls(on("refund", "a")), says("The clerk's report")),
		people: func(p *play) {
			p.click(p.Cy, "Sure?", "Yes")
			p.Contains(p.see("ORDERa", "Approve").Text(), "manager", "clerk")
			p.click(p.Ana, "ORDERa", "Approve")
		},
		ran: []string{"refund a"}, told: []string{"The clerk's report"},
	},
}
