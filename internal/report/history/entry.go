package history

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
)

// Outcome is how a request was decided, and by whom.
type Outcome string

// The outcomes of a request that was put to people.
const (
	Approved  Outcome = "approved" // as the agent proposed it
	Edited    Outcome = "edited"   // and then approved
	Rejected  Outcome = "rejected"
	Responded Outcome = "responded"
	Expired   Outcome = "expired"
	Cancelled Outcome = "cancelled"
	Pending   Outcome = "pending"
)

// The outcomes of the other requests.
const (
	Allowed Outcome = "allowed" // by policy, with or without a review afterwards
	Denied  Outcome = "denied"  // by policy, or as the repeat of a call that a person had just rejected
	Granted Outcome = "granted"
	// Review is the offer to undo a call. To approve it is to object to the call, so
	// reviews are kept out of every share of approvals.
	Review Outcome = "review"
)

// Undone is what Objection returns for a Review that was approved. No entry has it as its Outcome.
const Undone Outcome = "undone"

// Asked reports whether a call waited for people.
func (o Outcome) Asked() bool {
	return !slices.Contains([]Outcome{Allowed, Denied, Granted, Review}, o)
}

var outcomes = map[request.DecisionType]Outcome{
	request.DecisionApprove: Approved, request.DecisionEdit: Edited, request.DecisionReject: Rejected,
	request.DecisionRespond: Responded, request.DecisionExpire: Expired, request.DecisionCancel: Cancelled,
}

// Entry is a past request, and how people decided it.
type Entry struct {
	*request.Request
	Outcome Outcome
	// Rule is the rule that asked. The request's Gate is the last that it had.
	Rule string
	// Regated is set if the policy changed under the request, so that its Gate
	// may not say what risk people were shown.
	Regated bool
	// Acts has one act for each person who took part in the decision.
	Acts []Act

	// undoneAnnotations is the annotations of a call that was undone.
	undoneAnnotations json.RawMessage
}

// Interpret makes an entry of a request. Only one that was put to people needs its rows.
func Interpret(r *request.Request, rows []audit.Row) Entry {
	e := Entry{Request: r, Outcome: outcomeOf(r), Rule: r.Gate.Rule}
	if e.Outcome.Asked() && len(rows) > 0 {
		e.Rule, e.Regated, e.Acts = rows[0].Rule, rows[0].PolicyHash != r.PolicyHash, actsOf(r, rows)
	}
	return e
}

func outcomeOf(r *request.Request) Outcome {
	switch {
	case r.Undoes != nil:
		return Review
	case r.Decision == nil:
		return Pending
	case !r.AskedAt.IsZero():
		return cmp.Or(outcomes[r.Decision.Type], Cancelled) // one settled after a restore was neither approved nor refused
	case r.Decision.Grant != "":
		return Granted
	case r.Decision.Type == request.DecisionReject:
		return Denied
	default:
		return Allowed
	}
}

// Wait is how long people took to decide, if they did.
func (e Entry) Wait() (time.Duration, bool) {
	if !slices.Contains([]Outcome{Approved, Edited, Rejected, Responded}, e.Outcome) {
		return 0, false
	}
	return max(e.Decision.At.Sub(e.CreatedAt), 0), true
}

// TooQuick reports whether the call was approved, and none who approved it can have read it.
func (e Entry) TooQuick() bool {
	return e.Outcome == Approved && len(e.Acts) > 0 && !slices.ContainsFunc(e.Acts, func(a Act) bool { return !a.TooQuick })
}

// Objection says how a person went against the call as it was proposed: Rejected,
// Responded, Edited, Undone, or "" for not at all. An edit counts whatever came of it.
func (e Entry) Objection() Outcome {
	switch {
	case e.Outcome == Rejected, e.Outcome == Responded:
		return e.Outcome
	case e.Outcome == Review && e.Decision != nil && e.Decision.Type == request.DecisionApprove:
		return Undone
	case e.Revision > 1:
		return Edited
	default:
		return ""
	}
}

// Proposed is the agent's call before any edit. For a Review it is the call that ran.
func (e Entry) Proposed() policy.Call {
	call := e.ForPolicy(e.Args)
	if ran := e.Undoes; ran != nil {
		call.Server, call.Tool, call.Args, call.Annotations = ran.Server, ran.Tool, ran.Args, e.undoneAnnotations
	}
	return call
}

// WouldAsk reports whether the call would have waited for people under a gate.
// A grant that covered it still does while its rule is the same.
func (e Entry) WouldAsk(gate policy.Gate) bool {
	if e.Outcome == Denied && e.Gate.Action != policy.Deny {
		return false // it repeated a call whose rejection still held, and would be refused again
	}
	if e.Reserved() != "" {
		return gate.Action != policy.Deny
	}
	granted := e.Outcome == Granted && gate.Grantable() && gate.Rule == e.Gate.Rule && gate.Scope == e.Gate.Scope
	return gate.Action == policy.Ask && !granted
}

// Act is one person's part in a decision.
type Act struct {
	By audit.Actor
	// Outcome is Approved, Edited, Rejected or Responded.
	Outcome Outcome
	// After is how long the person could have seen the revision that they acted on.
	After time.Duration
	// TooQuick marks an approval that came before its text could have been read.
	TooQuick bool
}

// actsOf follows a request's rows up to its decision. Later votes are about running it again.
func actsOf(r *request.Request, rows []audit.Row) []Act {
	var acts []Act
	shown := newShownText(r)
	addAct := func(row audit.Row, outcome Outcome) {
		act := Act{By: row.Actor, Outcome: outcome, After: shown.shownFor(row.At)}
		act.TooQuick = outcome == Approved && act.After < shown.timeToRead()
		switch i := slices.IndexFunc(acts, func(a Act) bool { return a.By.ID == row.ID }); {
		case i < 0:
			acts = append(acts, act)
		case outcome != Approved: // to approve one's own edit is still to edit
			acts[i] = act
		}
	}
	for _, row := range rows {
		switch row.Type {
		case "voted":
			addAct(row, Approved)
		case "edited":
			addAct(row, Edited)
			shown.revise(row)
		case "decided":
			switch outcome := outcomes[request.DecisionType(row.Decision)]; outcome {
			case Approved, Edited:
				addAct(row, Approved)
			case Rejected, Responded:
				addAct(row, outcome)
			default:
			}
			return acts
		}
	}
	return acts
}

// Method explains Act.TooQuick to the readers of a report.
const Method = "An approval is too quick if it came sooner after the card was posted, or the arguments were last edited, " +
	"than 1 second plus 1 second for each 50 characters of the tool's name, the agent's reason and the arguments as shown. " +
	"A request is too quick if all of its approvals were."

const (
	reaction = time.Second
	// perCharacter is the pace of skimming, about 600 words a minute, so that a fast reader is not marked.
	perCharacter = time.Second / 50
)

// shownText is how much text a request showed to people, and since when.
type shownText struct {
	redact  []string
	posted  time.Time // zero without a card
	revised time.Time
	// The lengths, in characters, of what no edit changes and of each argument.
	fixed     int
	arguments map[string]int
}

func newShownText(r *request.Request) *shownText {
	text := &shownText{
		redact: r.Gate.Redact, revised: r.CreatedAt, arguments: map[string]int{},
		fixed: utf8.RuneCountInString(r.Tool) + utf8.RuneCountInString(r.Reason),
	}
	if card, has := r.Card(); has {
		// A message's id in Slack is the time of its posting, in seconds.
		if seconds, err := strconv.ParseFloat(card.TS, 64); err == nil {
			text.posted = time.UnixMilli(int64(seconds * 1000))
		}
	}
	for _, field := range jsonarg.Fields(r.Args) {
		text.set(field.Name, field.Value)
	}
	return text
}

func (t *shownText) set(name string, value json.RawMessage) {
	if value == nil {
		delete(t.arguments, name)
		return
	}
	t.arguments[name] = utf8.RuneCountInString(name) + utf8.RuneCount(mask.Argument(name, value, t.redact).JSON)
}

// revise applies an edit to the lengths.
func (t *shownText) revise(edit audit.Row) {
	t.revised = edit.At
	for _, change := range edit.Changes {
		t.set(change.Name, change.After)
	}
}

// shownFor is how long the revision had been there at a moment. Someone who
// acted before the card was posted found the request on their Home tab.
func (t *shownText) shownFor(at time.Time) time.Duration {
	if t.posted.After(t.revised) && !t.posted.After(at) {
		return at.Sub(t.posted)
	}
	return max(at.Sub(t.revised), 0)
}

// timeToRead is the least time in which the revision can be read.
func (t *shownText) timeToRead() time.Duration {
	characters := t.fixed
	for _, length := range t.arguments {
		characters += length
	}
	return reaction + time.Duration(characters)*perCharacter
}
