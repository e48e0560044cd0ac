// Package inspect shows requests to an operator, as text or as JSON. It masks
// what a card masks, since terminals are shared and their output is pasted.
package inspect

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
	"github.com/gatepost-bot/gatepost/internal/door/httpapi"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
)

// Request is a request whose every text is safe to print. Only Mask makes one.
type Request struct {
	masked   request.Request
	events   []event
	evidence []evidence
}

// evidence is a preview or an attachment.
type evidence struct {
	Name string `json:"name"`
	// Source is "preview" or "caller".
	Source  string          `json:"source"`
	Pinned  bool            `json:"pinned"`
	Value   json.RawMessage `json:"value,omitempty"`
	Failure string          `json:"failure,omitempty"`
	// AtClaim is what it had become, if that stopped the call.
	AtClaim *evidence `json:"at_claim,omitempty"`
}

func maskEvidence(r *request.Request, m *mask.Call) []evidence {
	masked := func(e request.Evidence) evidence {
		name, source := e.Name, "caller"
		if e.Query != nil {
			name, source = cmp.Or(name, e.Query.Tool), "preview"
		}
		return evidence{Name: m.Text(name), Source: source, Pinned: e.Pinned, Value: e.Masked(m), Failure: m.Text(e.Failure)}
	}
	pieces := lists.Map(r.Evidence(), masked)
	for _, difference := range r.Differences {
		pieces[difference.Index].AtClaim = new(masked(difference.Now))
	}
	return pieces
}

// Mask prepares a request, and any of its audit rows, for display.
func Mask(original *request.Request, rows []audit.Row) Request {
	r, m := *original, mask.Call{Redact: original.Gate.Redact}
	r.Args, r.Edited, r.Meta = m.Arguments(r.Args), m.Arguments(r.Edited), m.Arguments(r.Meta)
	if r.Undoes != nil {
		// These are not shown, but a secret in them is then masked wherever it is repeated.
		m.Arguments(r.Undoes.Args)
		m.Arguments(r.Undoes.Meta)
	}
	for _, row := range rows { // only its row has a revision that a later edit replaced
		for _, change := range row.Changes {
			if change.After != nil {
				m.Arguments(jsonarg.Object([]jsonarg.Field{{Name: change.Name, Value: change.After}}))
			}
		}
	}

	r.Context, r.Output = m.Data(r.Context), m.Data(r.Output)
	for _, text := range []*string{&r.Reason, &r.Note, &r.DeliveryError} {
		*text = m.Text(*text)
	}
	for _, name := range []*string{&r.Agent, &r.Server, &r.Tool, &r.Requester, &r.RunID, &r.Gate.Rule} {
		*name = mask.Name(*name)
	}
	if r.Decision != nil {
		r.Decision = new(*r.Decision)
		r.Decision.Message = m.Text(r.Decision.Message)
	}
	shown := Request{masked: r, evidence: maskEvidence(original, &m)}
	for _, row := range rows {
		shown.events = append(shown.events, event{
			Seq: row.Seq, Type: row.Type, At: row.At.UTC(), Actor: mask.Name(row.ID), ActorName: mask.Name(row.Name),
			Status: row.Status, Decision: row.Decision, Message: m.Text(row.Message), DeputyFor: mask.Name(row.For), DeputyForName: mask.Name(row.ForName),
		})
	}
	return shown
}

// WithoutHistory is the request alone, for a listing.
func (r Request) WithoutHistory() Request { return Request{masked: r.masked} }

// event is an audit row without its claimant and an edit's values.
type event struct {
	Seq       int       `json:"seq"`
	Type      string    `json:"type"`
	At        time.Time `json:"at"`
	Actor     string    `json:"actor"`
	ActorName string    `json:"actor_name,omitempty"`
	Status    string    `json:"status,omitempty"`
	Decision  string    `json:"decision,omitempty"`
	Message   string    `json:"message,omitempty"`

	DeputyFor     string `json:"deputy_for,omitempty"`
	DeputyForName string `json:"deputy_for_name,omitempty"`
}

// MarshalJSON gives the API's form of a request, with its current_args, and any evidence and events.
func (r Request) MarshalJSON() ([]byte, error) {
	return jsonarg.Marshal(struct {
		httpapi.RequestView
		CurrentArgs json.RawMessage `json:"current_args"`
		Evidence    []evidence      `json:"evidence,omitempty"`
		Events      []event         `json:"events,omitempty"`
	}{httpapi.View(&r.masked), r.masked.CurrentArgs(), r.evidence, r.events})
}
