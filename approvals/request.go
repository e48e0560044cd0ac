package approvals

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
)

// Call is what an agent asked for. It never changes. Everything but Agent is
// the caller's own claim.
type Call struct {
	Agent       string          `json:"agent"`
	Server      string          `json:"server,omitempty"`
	Tool        string          `json:"tool"`
	Args        json.RawMessage `json:"args"`
	Reason      string          `json:"reason,omitempty"`
	Schema      json.RawMessage `json:"schema,omitempty"`
	Requester   string          `json:"requester,omitempty"` // a Slack user id or an email
	RunID       string          `json:"run_id,omitempty"`
	Context     json.RawMessage `json:"context,omitempty"`
	Annotations json.RawMessage `json:"annotations,omitempty"`
	// Meta is what the tool receives beside its arguments, such as MCP's _meta.
	// It is an object, is shown with the arguments, and cannot be edited.
	Meta json.RawMessage `json:"meta,omitempty"`
	// Directors are the user ids of everyone who has directed the hosted run. Only the host sets them.
	Directors []string `json:"directors,omitempty"`
	// Aliases are the other names of those people, where the policy needed them; see [policy.Call].
	Aliases map[string]string `json:"aliases,omitempty"`
	// Hosted marks a call of the hosted run RunID. Only the host can claim it.
	Hosted bool `json:"hosted,omitempty"`
	// Gateway marks a call that came through /mcp. Only the gateway can rejoin or claim it.
	Gateway bool `json:"gateway,omitempty"`
	// Thread is where the hosted run talks, and so where its card is linked.
	Thread Message `json:"thread,omitzero"`
	// Origin is set only by the host, and so is more than a claim.
	Origin Origin `json:"origin,omitzero"`
	// Undoes marks the undo of a reviewed call. Only Gatepost makes, and claims, one.
	Undoes *Reviewed `json:"undoes,omitempty"`
}

// Askers lists, by user id or email, everyone who counts as having asked for the call.
func (c Call) Askers() []string {
	if c.Requester == "" || slices.Contains(c.Directors, c.Requester) {
		return c.Directors
	}
	return append([]string{c.Requester}, c.Directors...)
}

// Message is the address of a message in Slack.
type Message struct {
	Channel string `json:"channel"`
	TS      string `json:"ts"`
}

// Request is a call on its way through the gate. Its JSON form is the stored
// head; the fields that JSON skips are stored once each, as parts.
type Request struct {
	Call `json:"-"`
	// Edited holds the arguments of the current revision, once there was an edit.
	Edited json.RawMessage `json:"-"`
	// Output is what the tool returned, as its claimant reported it.
	Output json.RawMessage `json:"-"`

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

	// UndoID is the request through which this call is reviewed, once it has run.
	UndoID string `json:"undo_id,omitempty"`

	BatchID string `json:"batch_id,omitempty"`
	// Mates are the requests that share this one's card, itself included, in
	// the batch's order. It is empty when the card is its own.
	Mates []string `json:"mates,omitempty"`
	Cards []Card   `json:"cards,omitempty"`
	// DeliveryError says why Slack would not take the card, until it does.
	DeliveryError string `json:"delivery_error,omitempty"`
	// Notices are the messages that Slack is still owed, oldest first.
	Notices []Notice `json:"notices,omitempty"`
	// Callback is set only for an agent that has a webhook.
	Callback Callback `json:"callback,omitzero"`

	// Trace is the W3C traceparent under which it was asked, where tracing is on.
	Trace string `json:"trace,omitempty"`

	// Ledger is the store's own bookkeeping.
	Ledger ledger `json:"ledger"`
}

// CurrentArgs are the arguments that are shown, and that run.
func (r *Request) CurrentArgs() json.RawMessage {
	if r.Edited != nil {
		return r.Edited
	}
	return r.Args
}

// ExpiresAt is when a pending request expires or escalates. It is zero for a
// gate that holds.
func (r *Request) ExpiresAt() time.Time {
	if r.Gate.OnTimeout == policy.TimeoutHold {
		return time.Time{}
	}
	return r.Deadline
}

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
	// GrantsUntil is set when the approver also allowed the like until then.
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

// Card is a message that shows the request.
type Card struct {
	Message
	Permalink string `json:"permalink,omitempty"`
	// ThreadTS is set for a card that is a reply, and names the root of its thread.
	ThreadTS string `json:"thread_ts,omitempty"`
	// Mates are the requests on a batch's card.
	Mates []string `json:"mates,omitempty"`
	// Moved marks a card whose request went on to other approvers.
	Moved bool `json:"moved,omitempty"`
	// Announced marks a card for which notices were owed, since it may be recorded twice.
	Announced bool `json:"announced,omitempty"`
}

// Card returns the card on which the request can be decided, if it has one.
func (r *Request) Card() (Card, bool) {
	for _, card := range r.Cards {
		if !card.Moved {
			return card, true
		}
	}
	return Card{}, false
}

// NoticeKind is the occasion of a message about a request.
type NoticeKind string

// The kinds of notice.
const (
	NoticeInvite     NoticeKind = "invite"      // a new card, by DM
	NoticeStage      NoticeKind = "stage"       // it is other approvers' turn
	NoticeRemind     NoticeKind = "remind"      // the first reminder, in the thread
	NoticeNudge      NoticeKind = "nudge"       // a later reminder, by DM
	NoticeEscalated  NoticeKind = "escalated"   // approvers were added
	NoticeHeld       NoticeKind = "held"        // the timeout passed, and the request stays open
	NoticeUnknown    NoticeKind = "unknown"     // a person must say whether the call ran
	NoticeOutcome    NoticeKind = "outcome"     // for the requester, by DM
	NoticeLink       NoticeKind = "link"        // for a hosted run's thread
	NoticeUndoFailed NoticeKind = "undo_failed" // a reviewed call could not be taken back
)

// Notice is a message that Slack is owed.
type Notice struct {
	Seq  int        `json:"seq"`
	Kind NoticeKind `json:"kind"`
}

// ledger is what only this package reads of a request's head.
type ledger struct {
	audit.Chain
	// Notices counts the notices ever owed.
	Notices int `json:"notices,omitempty"`
	// Rejoin is the name under which the same call finds this request.
	Rejoin string `json:"rejoin,omitempty"`
	// SetAside replaces Rejoin once the name has passed to an identical call that runs beside this one.
	SetAside string `json:"set_aside,omitempty"`
	// HeldUntil is when a rejection that the agent has acknowledged stops refusing the same call.
	HeldUntil time.Time `json:"held_until,omitzero"`
	// Output names the part that holds the tool's output.
	Output string `json:"output,omitempty"`
	// Spent are the claimants whose lease ran out, and whether each has reported since.
	Spent map[string]bool `json:"spent,omitempty"`
	// Mates are the request's Mates at birth, which an edit does not clear.
	Mates []string `json:"mates,omitempty"`
}
