package request

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/policy"
)

// Event is something that happened to a request. It becomes a row of the audit
// record, whose fields of the same names say what these mean.
type Event struct {
	Type     string
	Actor    Person
	Rule     string
	Status   Status
	Revision int
	// Data is the call, the arguments, the evidence or the output that the event concerns, as JSON.
	Data json.RawMessage

	PolicyHash, Decision, Message, Grant, Claimant, Linked string
	Model, InstructionsHash                                string
	By                                                     []Person
	Changes                                                []Change
	Approvers                                              []string
	RequesterUnknown                                       bool
}

// The actors that are not people.
var (
	byPolicy    = Person{ID: "policy"}
	byScheduler = Person{ID: "scheduler"}
	byOperator  = Person{ID: "operator"}
	byGatepost  = Person{ID: "gatepost"}
)

// Transition is one change to a request. Its exported methods are the commands.
// An error from one is a refusal, and the transition is still to be stored, since
// a deadline may have passed, or the refusal may have been audited.
type Transition struct {
	// Events are what has happened so far.
	Events []Event
	// Redraw lists cards that need an update even if the request looks as it did.
	Redraw []Card
	// Deadline, if set, is when the status that the transition relies on ends. It must be stored before then.
	Deadline time.Time

	before, r *Request
	now       time.Time
	policy    *policy.Policy
	people    people
	fetched   Fetched
	badMove   error
	failure   error // a budget could not be read
}

// Begin starts a transition on a copy of r. A request that is not stored yet has no status.
func Begin(r *Request, now time.Time, today *policy.Policy, facts *Facts) *Transition {
	return &Transition{before: r, r: r.Clone(), now: now, policy: today, people: people{facts: facts}}
}

// Before is the request with which the transition began.
func (t *Transition) Before() *Request { return t.before }

// After is the request as the transition has left it so far.
func (t *Transition) After() *Request { return t.r }

// Now is the time at which the transition happens.
func (t *Transition) Now() time.Time { return t.now }

// Err says why the transition must not be stored: a look-up that mattered failed, or the table forbids its move.
func (t *Transition) Err() error { return cmp.Or(t.people.failure(), t.failure, t.badMove) }

// become is the one place that changes a status. It drops the notices that only made sense in the old one.
func (t *Transition) become(command Command, status Status) {
	if from := t.r.Status; from != status && !slices.Contains(from.Moves()[command], status) {
		t.badMove = fmt.Errorf("the state machine has no move from %s to %s by %s", from, status, command)
	}
	t.r.Status, t.r.Note = status, ""
	t.r.Notices = slices.DeleteFunc(t.r.Notices, func(n Notice) bool { return n.Kind != NoticeOutcome && n.Kind != NoticeErased })
	if t.r.UndoFailed() {
		t.queueNotice(NoticeUndoFailed)
	}
}

// decide gives a request its one decision.
func (t *Transition) decide(command Command, status Status, actor Person, decision Decision) {
	r := t.r
	decision.At = t.now
	r.Decision = &decision
	t.become(command, status)
	if status == Approved && r.BatchID == "" {
		r.ValidUntil = t.now.Add(r.Gate.ValidFor)
	}
	t.record("decided", actor, Event{
		Decision: string(decision.Type), By: decision.By, Message: decision.Message, Grant: decision.Grant, PolicyHash: r.PolicyHash,
	})
	t.notifyRequester()
}

// record adds an event. Call it after the change that it describes.
func (t *Transition) record(kind string, actor Person, event Event) {
	event.Type, event.Actor = kind, actor
	event.Rule, event.Status, event.Revision = t.r.Gate.Rule, t.r.Status, t.r.Revision
	t.Events = append(t.Events, event)
}

func (t *Transition) refuseAndAudit(person Person, refusal *Error) error {
	t.record("refused", person, Event{Message: refusal.Message})
	return refusal
}

// agent is who makes and runs the request.
func (t *Transition) agent() Person {
	if t.r.Undoes != nil {
		return byGatepost
	}
	return Person{ID: "agent:" + t.r.Agent}
}

// Code says why the service refused something.
type Code string

// The reasons for a refusal.
const (
	Invalid     Code = "invalid"      // the input is malformed
	TooLarge    Code = "too_large"    // the input is over a limit
	NotFound    Code = "not_found"    // no such request, or another agent's
	KeyReused   Code = "key_reused"   // the idempotency key names a different call
	NotCreated  Code = "not_created"  // the ask's Create ruled a new request out
	TooMany     Code = "too_many"     // the agent has too many pending requests
	WrongStatus Code = "wrong_status" // the request has moved on, or not yet got there
	Stale       Code = "stale"        // the control shows an earlier revision or attempt
	Forbidden   Code = "forbidden"    // this person or caller may not do that
	Frozen      Code = "frozen"       // an emergency stop is on
	Unavailable Code = "unavailable"  // nobody can tell now; try again
)

// Error is a refusal. Its message names the cause and the fix, is fit to show
// to whoever asked, and holds no argument's value.
type Error struct {
	Code    Code
	Message string
	// Field is the part of the input at fault, if there is one.
	Field string
	// Status is the request's status, for WrongStatus and Frozen.
	Status Status
	// RequestID is the request that the key names, for KeyReused.
	RequestID string
	// Problems are an edit's faults by argument name, with "" for the whole.
	Problems map[string]string
	// Cause is the failure behind an Unavailable.
	Cause error
}

func (e *Error) Error() string {
	if e.Cause != nil {
		return fmt.Sprintf("%s (%v)", e.Message, e.Cause)
	}
	return e.Message
}

func (e *Error) Unwrap() error { return e.Cause }

// CodeOf returns the code of a refusal, or "" for any other error.
func CodeOf(err error) Code {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Code
	}
	return ""
}

// Refuse makes a refusal.
func Refuse(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// InvalidField refuses a part of the input. problem continues the sentence that field starts.
func InvalidField(field string, problem any) *Error {
	return &Error{Code: Invalid, Field: field, Message: fmt.Sprintf("%s %v.", field, problem)}
}

func wrongStatus(r *Request, consequence string) *Error {
	refusal := Refuse(WrongStatus, "The request is %s, so %s.", r.Status, consequence)
	if r.Note != "" {
		refusal.Message += " " + r.Note
	}
	refusal.Status = r.Status
	return refusal
}
