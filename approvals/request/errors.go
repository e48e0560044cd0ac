package request

import (
	"errors"
	"fmt"
)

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
