package demo

import (
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
)

// A scenario is a button of the panel. Riley says something to the agent, and
// the visitor is taken to the card that follows.
type scenario struct {
	ID    string `json:"id"`
	Title string `json:"title"`
	Hint  string `json:"hint"`
	// As is whom the visitor plays, and Then whom they are offered next.
	As   string `json:"as"`
	Then string `json:"then,omitempty"`
	// Home takes the visitor to the Home tab instead.
	Home bool `json:"home,omitempty"`

	// status takes the visitor to the run's status message instead.
	status bool
	// say is the sentence. Each {order} in it becomes a new order.
	say string
	// done, if set, makes the scenario a step of the checklist. An audit row that it accepts ticks the step.
	done func(audit.Row) bool
}

const (
	askUrgently = "stop the shipment of order {order} because the address is wrong and the van is about to leave"
	askAnyway   = "refund 300 on order {order} because the customer no longer likes the colour"
)

// scenarios are listed in the panel's order. The first is played at the start.
// Scenarios with the same sentence share a card for as long as it is open.
var scenarios = []scenario{
	{
		ID: "approve", Title: "Approve a refund", As: ana, done: decided(request.DecisionApprove),
		Hint: "Click Approve on the card. Only then does the ledger move.",
		say:  "refund 80 on order {order} because the teapot arrived with a cracked lid",
	},
	{
		ID: "edit", Title: "Edit one first", As: ana, done: happened("edited"),
		Hint: "Click Edit and lower the amount. Your amount is what runs, and the agent says so in Riley's thread.",
		say:  "refund 120 on order {order} because one of the six cups was chipped",
	},
	{
		ID: "outsider", Title: "Try it as an outsider", As: otto, done: refused(otto),
		Hint: "You are now Otto, from another company. Click Approve.",
		say:  askAnyway,
	},
	{
		ID: "reject", Title: "Reject it", As: ana, done: decided(request.DecisionReject),
		Hint: "As Ana, click Reject and give a reason. The agent is told why.",
		say:  askAnyway,
	},
	{
		ID: "reminder", Title: "See a reminder", As: ana, done: happened("reminded"),
		Hint: "Leave this card alone. In 4 seconds a reminder appears in its thread.",
		say:  askUrgently,
	},
	{
		ID: "expiry", Title: "See it expire", As: ana, done: decided(request.DecisionExpire),
		Hint: "After 12 seconds the card closes. Silence never approves.",
		say:  askUrgently,
	},

	{
		ID: "quorum", Title: "Two approvers", As: fay, Then: finn,
		Hint: "A refund over $1,000 is high stakes. Approve as Fay, and then as Finn.",
		say:  "refund 4800 on order {order} because the hotel's whole pallet was lost at sea",
	},
	{
		ID: "escalation", Title: "Escalation", As: ana, Then: dee,
		Hint: "Wait 6 seconds. Dee, the director, is then called in and may decide too.",
		say:  "cancel order {order} because the customer ordered twice by mistake",
	},
	{
		ID: "batch", Title: "A batch", As: ana,
		Hint: "Three calls share one card. Decide each, or click Approve all.",
		say:  "refund 15 on orders {order}, {order} and {order} because these parcels came a week late",
	},
	{
		ID: "inbox", Title: "The inbox", As: ana, Home: true,
		Hint: "The app's Home tab lists all that you can decide, with working buttons.",
		say:  "refund 45 on order {order} because the strainer was missing",
	},
	{
		ID: "grant", Title: "A grant", As: ana,
		Hint: "Click “Allow the like for 1 hour”, then play this again: the next note needs no card. Revoke it in the inbox.",
		say:  "note on order {order}: leave it with the neighbour",
	},
	{
		ID: "review", Title: "A long argument", As: ana,
		Hint: "This email does not fit on a card, so Review takes the place of Approve.",
		say:  "email the recall notice for order {order} because its teapot may be from a faulty batch",
	},
	{
		ID: "question", Title: "A question", As: riley,
		Hint: "The agent asks Riley, in the thread. Pick an answer.",
		say:  "offer a replacement for order {order}",
	},
	{
		ID: "task", Title: "A task for you", As: riley,
		Hint: "Only a person can do this. Click Done or Could not, and leave a note.",
		say:  "have the warehouse check order {order}",
	},
	{
		ID: "plan", Title: "A plan first", As: ana,
		Hint: "Approve the plan, or edit its amount. The refund in it still gets a card of its own.",
		say:  "make amends for order {order}",
	},
	{
		ID: "draft", Title: "A sub-agent's draft", As: ana,
		Hint: "A second agent wrote this, and Riley cannot see it yet. Send it back for a better one, or approve it.",
		say:  "write an apology for order {order}",
	},
	{
		ID: "queued", Title: "A queued call", As: ana,
		Hint: "The agent has not waited: see Riley's thread. Approve, and it hears of the result.",
		say:  "resend order {order} because the parcel went to the wrong town",
	},
	{
		ID: "undo", Title: "Keep or undo", As: ana,
		Hint: "This call has already run: see the ledger. Click Undo to run its opposite.",
		say:  "hold order {order} because the payment looks odd",
	},
	{
		ID: "precondition", Title: "A last check", As: ana,
		Hint: "Click Approve. The stock is checked just before the call, and there are no gifts left.",
		say:  "send a gift with order {order} because this is the customer's tenth teapot",
	},
	{
		ID: "controls", Title: "Pause, stop, rewind", As: riley, status: true,
		Hint: "Try the run's buttons. To rewind it, give a correction such as “refund 5 on order A-1”.",
		say:  "refund 60 on order {order} because the spout drips",
	},
}

func happened(event string) func(audit.Row) bool {
	return func(row audit.Row) bool { return row.Type == event }
}

func refused(person string) func(audit.Row) bool {
	return func(row audit.Row) bool { return row.Type == "refused" && row.ID == person }
}

// decided leaves out what policy allowed or denied by itself.
func decided(how request.DecisionType) func(audit.Row) bool {
	return func(row audit.Row) bool {
		return row.Type == "decided" && row.Decision == string(how) && row.ID != "policy"
	}
}
