package gatepost

import (
	"encoding/json"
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
	// Rule names the rule of the policy that the call met.
	Rule string `json:"rule"`
	// Revision starts at 1 and rises with each edit.
	Revision int `json:"revision"`
	// Decision is nil while the request is pending, and may be while it is unknown.
	Decision *Decision `json:"decision"`
	// Result is nil until the request has succeeded or failed.
	Result *Result `json:"result"`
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

func (r *Request) whole() bool { return r.ID != "" && r.Status != "" }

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

// Result is how a call ended.
type Result struct {
	OK     bool            `json:"ok"`
	Output json.RawMessage `json:"output"`
	At     time.Time       `json:"at"`
	// SettledBy is the Slack user who said so, when the execution could not.
	SettledBy string `json:"settled_by,omitempty"`
}
