package gatepost

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
)

// Status is where a request stands.
type Status string

// The statuses of a request.
const (
	Pending   Status = "pending"   // it waits for a person
	Approved  Status = "approved"  // it may be claimed
	Running   Status = "running"   // an execution holds its lease
	Released  Status = "released"  // an execution took it without a lease
	Unknown   Status = "unknown"   // nobody knows whether it ran; a person will say
	Succeeded Status = "succeeded" // it ran
	Failed    Status = "failed"    // its execution reported a failure
	Rejected  Status = "rejected"  // a person or the policy refused it
	Responded Status = "responded" // a person answered in the tool's place
	Expired   Status = "expired"   // nobody decided in time
	Lapsed    Status = "lapsed"    // its approval was not used in time
	Cancelled Status = "cancelled" // it was withdrawn
)

// Request is a call on its way through the gate.
type Request struct {
	ID     string `json:"id"`
	Status Status `json:"status"`
	Tool   string `json:"tool"`
	// Args are what the agent proposed. What may run is [Claim.Args].
	Args    json.RawMessage `json:"args"`
	RunID   string          `json:"run_id"`
	Context json.RawMessage `json:"context"`
	// Requester is the person for whom the agent acts. RequesterVerified says that
	// this came from Slack, a personal key or an OIDC token, and is not just the agent's word.
	Requester         string `json:"requester"`
	RequesterVerified bool   `json:"requester_verified"`
	// Rule names the rule of the policy that the call met.
	Rule string `json:"rule"`
	// Revision starts at 1 and rises with each edit.
	Revision int `json:"revision"`
	// Decision is nil while the request is pending, and may be while it is unknown.
	Decision *Decision `json:"decision"`
	// Result is nil until the request has succeeded or failed.
	Result *Result `json:"result"`
	// Comments are what approvers and the agent wrote under the card, oldest first.
	Comments []Comment `json:"comments"`
	// Note says why Gatepost itself cancelled the request or marked it unknown.
	Note string `json:"note"`
	// DeliveryError says why Slack will not take the card. Gatepost keeps trying.
	DeliveryError string `json:"delivery_error"`
	// Permalink is the card's address, once it is posted.
	Permalink string    `json:"permalink"`
	CreatedAt time.Time `json:"created_at"`
	// ExpiresAt is when a pending request expires or escalates, or zero if it never does.
	ExpiresAt time.Time `json:"expires_at"`
}

func (r *Request) valid() bool { return r.ID != "" && r.Status != "" }

// Decision is how a request stopped being pending.
type Decision struct {
	// Type is approve, edit, reject, respond, expire, cancel or settle.
	Type string `json:"type"`
	// By lists Slack user ids, or "policy". It is empty if the clock or the agent decided.
	By []string  `json:"by"`
	At time.Time `json:"at"`
	// Message is the reason, or the response.
	Message string `json:"message,omitempty"`
	// Args are the edited arguments, when Type is edit.
	Args json.RawMessage `json:"args,omitempty"`
}

// Comment is something written under a request's card. It decides nothing.
type Comment struct {
	// By is a Slack user id, or "agent:NAME".
	By   string    `json:"by"`
	At   time.Time `json:"at"`
	Text string    `json:"text"`
	// Question is new, read or answered if a person wrote this to the agent, and otherwise empty.
	Question string `json:"question,omitempty"`
}

// Unanswered reports whether the comment is a question that awaits [Client.Reply].
func (c Comment) Unanswered() bool { return c.Question == "new" || c.Question == "read" }

// Result is how a call ended.
type Result struct {
	OK     bool            `json:"ok"`
	Output json.RawMessage `json:"output"`
	At     time.Time       `json:"at"`
	// SettledBy is the Slack user who said so, when the execution could not.
	SettledBy string `json:"settled_by,omitempty"`
}

// The outcomes that [Do] returns in place of the function's. Test for them with
// [errors.Is]; a [StatusError] has the details.
var (
	// ErrRejected means that a person or the policy refused the call.
	ErrRejected = errors.New("the call was rejected and did not run")
	// ErrResponded means that a person answered in the tool's place.
	ErrResponded = errors.New("the call did not run, and a person responded instead")
	// ErrExpired means that nobody decided in time.
	ErrExpired = errors.New("the call expired and did not run, because nobody answered in time; nobody refused it")
	// ErrLapsed means that the approval was not used in time.
	ErrLapsed = errors.New("the call did not run, because its approval was not used in time")
	// ErrCancelled means that the request was withdrawn.
	ErrCancelled = errors.New("the call was cancelled and did not run")
	// ErrClaimed means that another execution has the call.
	ErrClaimed = errors.New("another execution has the call, so do not repeat it")
	// ErrFailed means that an earlier execution of the same key failed.
	ErrFailed = errors.New("the call was already tried, and failed")
	// ErrNoOutput means that an earlier execution of the same key succeeded,
	// but its output was not kept or is not of the function's type.
	ErrNoOutput = errors.New("the call already succeeded, but its output is not available")
	// ErrUnknown means that nobody knows whether the call took effect, so a
	// person is asked. A function returns an error that wraps it to say so.
	ErrUnknown = errors.New("nobody knows whether the call ran, so do not repeat it; a person will settle it")
)

var outcomes = map[Status]error{
	Rejected: ErrRejected, Responded: ErrResponded, Expired: ErrExpired, Lapsed: ErrLapsed, Cancelled: ErrCancelled,
	Running: ErrClaimed, Released: ErrClaimed, Failed: ErrFailed, Succeeded: ErrNoOutput, Unknown: ErrUnknown,
}

// StatusError says that a request's status kept [Do] from running the function.
// It wraps the outcome for that status, and its text is fit to hand to a model.
type StatusError struct {
	Request *Request
	// Message is the reason for a rejection, a person's response, an earlier
	// execution's error or Gatepost's own note. It may be empty.
	Message string
}

func statusError(r *Request) *StatusError {
	e := &StatusError{Request: r, Message: r.Note}
	switch {
	case r.Result != nil:
		var stored struct {
			failure
			omitted
		}
		if json.Unmarshal(r.Result.Output, &stored) == nil && !r.Result.OK {
			e.Message = stored.Error
		}
		e.Message = cmp.Or(e.Message, stored.Why)
	case r.Decision != nil && (r.Status == Rejected || r.Status == Responded):
		e.Message = r.Decision.Message
	}
	return e
}

func (e *StatusError) Error() string {
	outcome := cmp.Or(e.Unwrap(), fmt.Errorf("the call is %s, so it did not run here", e.Request.Status))
	text := fmt.Sprintf("gatepost: %s: %v", e.Request.Tool, outcome)
	if e.Message != "" {
		text += ": " + e.Message
	}
	return text
}

// Unwrap returns the outcome, such as [ErrRejected].
func (e *StatusError) Unwrap() error { return outcomes[e.Request.Status] }

// APIError is an HTTP answer other than success.
type APIError struct {
	StatusCode int `json:"status"`
	// Code is stable, such as unauthorized, invalid, key_reused or wrong_status.
	// It is empty when something other than Gatepost answered.
	Code string `json:"code"`
	// Field is the part of the input at fault, if there is one.
	Field string `json:"field"`
	// Detail gives the cause and the fix.
	Detail string `json:"detail"`
	// RequestStatus is the request's status, when StatusCode is 409.
	RequestStatus Status `json:"request_status"`
	// RequestID is the request that the key already names, when Code is key_reused.
	RequestID string `json:"request_id"`

	retryAfter time.Duration
}

func (e *APIError) Error() string {
	return fmt.Sprintf("gatepost: %s (%s)", e.Detail, strings.TrimSpace(fmt.Sprintf("HTTP %d %s", e.StatusCode, e.Code)))
}

// apiError returns the APIError in err, or an empty one.
func apiError(err error) *APIError {
	refusal := &APIError{}
	errors.As(err, &refusal)
	return refusal
}
