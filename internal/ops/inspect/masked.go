// Package inspect shows requests to an operator, as text or as JSON. It masks
// what a card masks, since terminals are shared and their output is pasted.
package inspect

import (
	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
)

// Request is a request whose every text is safe to print. Only Mask makes one.
type Request struct {
	masked approvals.Request
	events []event
}

// Mask prepares a request, and any of its audit rows, for display.
func Mask(original *approvals.Request, rows []audit.Row) Request {
	r, m := *original, mask.Call{Redact: original.Gate.Redact}
	r.Args, r.Edited, r.Meta = m.Arguments(r.Args), m.Arguments(r.Edited), m.Arguments(r.Meta)
	if r.Undoes != nil {
		m.Arguments(r.Undoes.Args)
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
	shown := Request{masked: r}
	for _, row := range rows {
		shown.events = append(shown.events, event{
			Seq: row.Seq, Type: row.Type, At: row.At.UTC(), Actor: mask.Name(row.ID), ActorName: mask.Name(row.Name),
			Status: row.Status, Decision: row.Decision, Message: m.Text(row.Message),
		})
	}
	return shown
}
