// Package inspect shows requests to an operator, as text or as JSON. It masks
// what a card masks, since terminals are shared and their output is pasted.
package inspect

import (
	"encoding/json"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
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
	r, m := *original, masker{redact: original.Gate.Redact}
	r.Args, r.Edited = m.arguments(r.Args), m.arguments(r.Edited)
	if r.Undoes != nil {
		m.arguments(r.Undoes.Args)
	}
	m.echoes = mask.EchoesOf(m.values)

	r.Context, r.Output = m.data(r.Context), m.data(r.Output)
	for _, text := range []*string{&r.Reason, &r.Note, &r.DeliveryError} {
		*text = m.echoes.Text(*text)
	}
	for _, name := range []*string{&r.Agent, &r.Server, &r.Tool, &r.Requester, &r.RunID, &r.Gate.Rule} {
		*name = mask.Name(*name)
	}
	if r.Decision != nil {
		r.Decision = new(*r.Decision)
		r.Decision.Message = m.text(r.Decision.Message)
	}
	shown := Request{masked: r}
	for _, row := range rows {
		shown.events = append(shown.events, event{
			Seq: row.Seq, Type: row.Type, At: row.At.UTC(), Actor: mask.Name(row.ID), ActorName: mask.Name(row.Name),
			Status: row.Status, Decision: row.Decision, Message: m.text(row.Message),
		})
	}
	return shown
}

// masker learns what a call's arguments hide, and then hides it in the text around them too.
type masker struct {
	redact []string
	values []*mask.Value
	echoes mask.Echoes
}

func (m *masker) arguments(args json.RawMessage) json.RawMessage {
	if args == nil {
		return nil
	}
	fields := jsonarg.Fields(args)
	for i, field := range fields {
		value := mask.Argument(field.Name, field.Value, m.redact)
		m.values, fields[i] = append(m.values, value), jsonarg.Field{Name: mask.Text(field.Name), Value: value.JSON}
	}
	return jsonarg.Object(fields)
}

func (m *masker) data(raw json.RawMessage) json.RawMessage {
	var text string
	switch {
	case len(raw) == 0:
		return nil
	case raw[0] == '"' && json.Unmarshal(raw, &text) == nil:
		return jsonarg.String(m.text(text))
	default:
		return m.echoes.JSON(raw, m.redact)
	}
}

// text may be JSON, as a tool's output and a form's answer often are, where redact must reach too.
func (m *masker) text(text string) string {
	if inner, err := jsonarg.CleanValue([]byte(text)); err == nil && (inner[0] == '{' || inner[0] == '[') {
		return string(m.echoes.JSON(inner, m.redact))
	}
	return m.echoes.Text(text)
}
