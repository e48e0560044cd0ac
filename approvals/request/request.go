// Package request is the state machine of a request. It does no I/O.
//
// The table in status.go gives each status, the commands that it takes and what
// follows. A [Transition] applies one command to a copy of a request. Its inputs are
// the time, today's policy and [Facts] about people, and its outputs are the changed
// request and the [Event]s for the audit record. Package approvals fetches the
// inputs and stores the outputs.
//
// Questions, tasks, plans and outputs are requests under reserved tool names, and
// the review of a call that ran at once is a request to make its undo.
package request

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/policy"
)

// Request is a call on its way through the gate. Its JSON form is stored again
// with each change. The fields that JSON skips are large, and are stored once each.
type Request struct {
	Call `json:"-"`
	// Edited holds the arguments of the current revision, once there was an edit.
	Edited json.RawMessage `json:"-"`
	// Output is what the tool returned, as its claimant reported it.
	Output json.RawMessage `json:"-"`
	// Previews are those of the current revision, and Differences what had changed of
	// its evidence at the last claim. Neither is ever handed to the agent.
	Previews    []Evidence   `json:"-"`
	Differences []Difference `json:"-"`

	ID        string    `json:"id"`
	Status    Status    `json:"status"`
	CreatedAt time.Time `json:"created_at"`
	// Note says in a sentence why Gatepost itself cancelled the request or
	// marked it unknown.
	Note string `json:"note,omitempty"`

	Gate       policy.Gate `json:"gate"`
	PolicyHash string      `json:"policy_hash"`
	// Revision starts at 1 and rises with each edit. Controls name it, so that
	// nobody approves arguments that they were not shown.
	Revision int `json:"revision"`
	// Editors made revisions 2 and up, in order.
	Editors []Person `json:"editors,omitempty"`
	// Votes are the approvals of this revision, or, while the status is
	// Unknown, the votes to run it again.
	Votes []Vote `json:"votes,omitempty"`
	// Stage is the index of the stage that is open.
	Stage int `json:"stage,omitempty"`
	// Level counts the escalations so far.
	Level int `json:"level,omitempty"`
	// EscalatedEarly is set if the latest came at once, since everyone who could decide was away.
	EscalatedEarly bool `json:"escalated_early,omitempty"`
	// Away are the approvers who could vote now but are away, each with their deputy if that person can.
	// AllAway is set if that leaves nobody.
	Away    []Absence `json:"away,omitempty"`
	AllAway bool      `json:"all_away,omitempty"`
	// Snoozes are in the order in which they end.
	Snoozes []Snooze `json:"snoozes,omitempty"`
	// AskedAt is when the present gate's clock started.
	AskedAt time.Time `json:"asked_at,omitzero"`
	// Deadline is when a pending request times out. It is zero once held.
	Deadline time.Time `json:"deadline,omitzero"`
	// Reminded counts the gate's reminders that have come due.
	Reminded int `json:"reminded,omitempty"`

	Decision *Decision `json:"decision,omitempty"`
	// ValidUntil is when an unused approval lapses. It is zero while other
	// calls of the batch are pending.
	ValidUntil time.Time `json:"valid_until,omitzero"`
	// Claim is the latest execution.
	Claim *Claim `json:"claim,omitempty"`
	// Attempts counts executions. It is 0 or 1 unless a person said "run it
	// again". The controls that settle an unknown outcome name it.
	Attempts int     `json:"attempts,omitempty"`
	Result   *Result `json:"result,omitempty"`

	// StoppedWaiting is set while the agent that asked is known to have gone
	// without its answer. The request stays open for when it calls again.
	StoppedWaiting bool `json:"stopped_waiting,omitempty"`

	// ErasedAt is when its contents were erased.
	ErasedAt time.Time `json:"erased_at,omitzero"`

	// UndoID is the request through which this call is reviewed, once it has run.
	UndoID string `json:"undo_id,omitempty"`

	BatchID string `json:"batch_id,omitempty"`
	// SharedCardIDs are the requests that share this one's card, itself included, in
	// the batch's order. It is empty when the card is its own.
	SharedCardIDs []string `json:"mates,omitempty"`
	Cards         []Card   `json:"cards,omitempty"`
	// DeliveryError says why Slack would not take the card, until it does.
	DeliveryError string `json:"delivery_error,omitempty"`
	// Notices are the messages that have yet to be sent to Slack, oldest first.
	Notices []Notice `json:"notices,omitempty"`
	// Told are the messages, other than cards, that quote it: reminders, DMs to approvers, and the outcome for the requester.
	Told []Message `json:"told,omitempty"`
	// Comments are what approvers and the agent wrote under the card, oldest first.
	Comments []Comment `json:"comments,omitempty"`
	// Callback is set only for an agent that has a webhook.
	Callback Callback `json:"callback,omitzero"`

	// Trace is the W3C traceparent under which it was asked, where tracing is on.
	Trace string `json:"trace,omitempty"`

	// Ledger is the service's own bookkeeping.
	Ledger Ledger `json:"ledger"`
}

// CurrentArgs are the arguments that are shown, and that run.
func (r *Request) CurrentArgs() json.RawMessage {
	if r.Edited != nil {
		return r.Edited
	}
	return r.Args
}

// Open reports whether the request waits for a person.
func (r *Request) Open() bool { return r.Status.WaitsForPerson() }

// Vote is one person's approval.
type Vote struct {
	By Person `json:"by"`
	// Stage is where the vote counts under the gate's own rule, and Also under each
	// of Gate.Also. They hold -1 where it does not count.
	Stage  int       `json:"stage,omitempty"`
	Also   []int     `json:"also,omitempty"`
	At     time.Time `json:"at"`
	Reason string    `json:"reason,omitempty"`
}

// DecisionType is how a request stopped being pending.
type DecisionType string

// The types of decision.
const (
	DecisionApprove DecisionType = "approve"
	DecisionEdit    DecisionType = "edit"
	DecisionReject  DecisionType = "reject"
	DecisionRespond DecisionType = "respond"
	DecisionExpire  DecisionType = "expire"
	DecisionCancel  DecisionType = "cancel"
	// DecisionSettle is the decision of a request that was pending in a restored
	// backup, once a person has said that it ran or failed. It approves nothing.
	DecisionSettle DecisionType = "settle"
)

// Decision is the one decision of a request.
type Decision struct {
	Type DecisionType `json:"type"`
	// By is empty when policy, the clock or the agent decided.
	By      []Person  `json:"by,omitempty"`
	At      time.Time `json:"at"`
	Message string    `json:"message,omitempty"`
	// Grant is the grant that approved the request, if one did.
	Grant string `json:"grant,omitempty"`
	// GrantsUntil is set when the approver also allowed similar calls until then.
	GrantsUntil time.Time `json:"grants_until,omitzero"`
}

// Claim is one execution's hold on an approved request.
type Claim struct {
	Claimant string    `json:"claimant"`
	At       time.Time `json:"at"`
	// LeaseUntil is zero for a released request.
	LeaseUntil time.Time `json:"lease_until,omitzero"`
}

// Result is how an execution ended.
type Result struct {
	OK bool      `json:"ok"`
	At time.Time `json:"at"`
	// SettledBy is the person who said so, when the claimant did not.
	SettledBy *Person `json:"settled_by,omitempty"`
}

// Callback is the latest event of a request that is to be sent to its agent's webhook.
// A later one takes its place, since each is sent with the request as it stands.
type Callback struct {
	// Seq and Type are those of the event's audit row: decided, settled or commented.
	Seq  int       `json:"seq"`
	Type string    `json:"type"`
	At   time.Time `json:"at"`
}

// Chain is how far a request's audit rows have got: their number, and the hash of the last.
type Chain struct {
	Rows int    `json:"rows"`
	Tip  string `json:"tip"`
}

// Ledger is what the service notes about a request for its own use.
type Ledger struct {
	Chain
	// Notices counts the notices ever queued.
	Notices int `json:"notices,omitempty"`
	// Rejoin is the name under which the same call finds this request.
	Rejoin string `json:"rejoin,omitempty"`
	// SetAside replaces Rejoin once the name has passed to an identical call that runs beside this one.
	SetAside string `json:"set_aside,omitempty"`
	// HeldUntil is when a rejection that the agent has acknowledged stops refusing the same call.
	HeldUntil time.Time `json:"held_until,omitzero"`
	// Output names the part that holds the tool's output.
	Output string `json:"output,omitempty"`
	// Previews and Differences name the parts that hold those.
	Previews    string `json:"previews,omitempty"`
	Differences string `json:"differences,omitempty"`
	// PreviewsDue is set while the current revision's previews have yet to be fetched.
	PreviewsDue bool `json:"previews_due,omitempty"`
	// Spent are the claimants whose lease ran out, and whether each has reported since.
	Spent map[string]bool `json:"spent,omitempty"`
	// Shares are those with which the call first started. A later policy may give it another gate.
	Shares []policy.Share `json:"shares,omitempty"`
	// BatchCardIDs are the requests that shared this one's first card. An edit does not clear them.
	BatchCardIDs []string `json:"mates,omitempty"`
}

// Clone returns a copy to change. It shares only what is never changed in place: the call, the gate, evidence, raw JSON and lists of ids.
func (r *Request) Clone() *Request {
	c := *r
	c.Editors, c.Votes, c.Cards, c.Notices = slices.Clone(r.Editors), slices.Clone(r.Votes), slices.Clone(r.Cards), slices.Clone(r.Notices)
	c.Decision, c.Claim, c.Result = copyOf(r.Decision), copyOf(r.Claim), copyOf(r.Result)
	c.Told, c.Ledger.Spent = slices.Clone(r.Told), maps.Clone(r.Ledger.Spent)
	c.Comments = cloneComments(r.Comments)
	c.Away, c.Snoozes = slices.Clone(r.Away), slices.Clone(r.Snoozes)
	return &c
}

func copyOf[T any](value *T) *T {
	if value == nil {
		return nil
	}
	return new(*value)
}

// Size is about how many bytes of memory the request holds.
func (r *Request) Size() int {
	const fixed = 2 << 10
	size := fixed + len(r.Args) + len(r.Edited) + len(r.Output) + len(r.Schema) + len(r.Context) + len(r.Annotations) + len(r.Meta) + len(r.Reason)
	for _, text := range r.Origin.Read {
		size += len(text)
	}
	for _, attachment := range r.Attachments {
		size += len(attachment.Text)
	}
	for _, preview := range r.Previews {
		size += len(preview.Value)
	}
	for _, difference := range r.Differences {
		size += len(difference.Now.Value)
	}
	for _, comment := range r.Comments {
		size += len(comment.Text)
	}
	if r.Undoes != nil {
		size += len(r.Undoes.Args) + len(r.Undoes.Output) + len(r.Undoes.Meta)
	}
	return size
}
