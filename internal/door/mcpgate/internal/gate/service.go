package gate

import (
	"context"
	"encoding/json"
	"time"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/policy"
)

// Call is a tools/call, with what its server says of the tool.
type Call struct {
	Server      string          `json:"server,omitempty"`
	Tool        string          `json:"tool"`
	Args        json.RawMessage `json:"args"`
	Meta        json.RawMessage `json:"meta,omitempty"`
	Schema      json.RawMessage `json:"schema,omitempty"`
	Annotations json.RawMessage `json:"annotations,omitempty"`
	// OutputSchema is what a client may hold the tool's structured content to.
	OutputSchema json.RawMessage `json:"-"`
}

// Service is the approvals service, as one agent sees it: Local or Remote.
// Every method is safe to repeat. A refusal is an *approvals.Error.
type Service interface {
	// ask rejoins the call's request, or makes one. It claims a call that needs no person.
	// It passes over the requests in except, which other asks can still rejoin.
	ask(ctx context.Context, call Call, claimant string, except []string) (ticket, error)
	// wait returns a request once it is not pending, or as it stands after at most limit.
	wait(ctx context.Context, id string, limit time.Duration) (ticket, error)
	setWaiting(ctx context.Context, id string, waiting bool) (ticket, error)
	claim(ctx context.Context, id, claimant string) (*claim, error)
	report(ctx context.Context, id, claimant string, ok bool, output json.RawMessage) error
	abandon(ctx context.Context, id, claimant, why string) error
	ack(ctx context.Context, id string) error
}

// ticket is what the gate needs to know of a request, under the HTTP API's names.
type ticket struct {
	ID             string           `json:"id"`
	Status         approvals.Status `json:"status"`
	Risk           policy.Risk      `json:"risk"`
	Note           string           `json:"note"`
	Permalink      string           `json:"permalink"`
	DeliveryError  string           `json:"delivery_error"`
	StoppedWaiting bool             `json:"stopped_waiting"`
	LeaseExpiresAt time.Time        `json:"lease_expires_at"`
	Meta           json.RawMessage  `json:"meta"`
	Decision       struct {
		By      []string `json:"by"`
		Message string   `json:"message"`
		// Args are set after an edit.
		Args json.RawMessage `json:"args"`
	} `json:"decision"`
	Result struct {
		At        time.Time       `json:"at"`
		Output    json.RawMessage `json:"output"`
		SettledBy string          `json:"settled_by"`
	} `json:"result"`
	// Claim is set only for the claimant that holds the request.
	Claim *claim `json:"claim"`
}

// claim is leave to run a call.
type claim struct {
	Args         json.RawMessage `json:"args"`
	LeaseSeconds float64         `json:"lease_seconds"`
}

func (c *claim) lease() time.Duration { return time.Duration(c.LeaseSeconds * float64(time.Second)) }

// thePolicy stands in Decision.By when no person was asked.
const thePolicy = "policy"

func (t ticket) byPolicy() bool { return len(t.Decision.By) == 1 && t.Decision.By[0] == thePolicy }

// ran reports whether the call is running, or has a result.
func (t ticket) ran() bool { return t.Status == approvals.Running || !t.Result.At.IsZero() }

// harmless reports whether the call may be repeated or cut short at no cost to anyone.
func (t ticket) harmless() bool { return t.byPolicy() && t.Risk == policy.ReadOnly }
