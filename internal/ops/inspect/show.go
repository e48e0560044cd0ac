package inspect

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
	"github.com/gatepost-bot/gatepost/internal/base/terminal"
)

// Show writes all of a request, and its history.
func Show(out io.Writer, width int, shown Request, now time.Time) error {
	r := &shown.masked
	card, _ := r.Card()
	var fields []terminal.Field
	add := func(name, value string) { fields = append(fields, terminal.Field{Name: name, Value: value}) }
	add("Request", r.ID)
	add("Status", string(r.Status))
	add("Note", r.Note)
	add("Agent", r.Agent)
	add("Server", r.Server)
	add("Tool", r.Tool)
	add("Rule", r.Gate.Rule)
	add("Risk", string(r.Gate.Risk))
	add("Requester", r.Requester)
	add("Run", r.RunID)
	add("Batch", r.BatchID)
	add("Created", moment(r.CreatedAt, now))
	switch r.Status {
	case approvals.Pending:
		add("Times out", moment(r.Deadline, now))
	case approvals.Approved:
		add("Lapses", moment(r.ValidUntil, now))
	default:
	}
	add("Waits for", waitsFor(r))
	fields = append(fields, terminal.Field{Name: "Card", Value: card.Permalink, Link: true})
	add("Delivery", r.DeliveryError)
	add("Reason", r.Reason)
	add("Arguments", indented(r.CurrentArgs()))
	if r.Edited != nil {
		add("Proposed", indented(r.Args))
	}
	add("Meta", indented(r.Meta))
	add("Context", indented(r.Context))
	add("Output", indented(r.Output))
	add("History", history(shown.events))
	return terminal.Fields(out, width, fields)
}

func moment(t, now time.Time) string {
	switch stamp := t.UTC().Format(time.DateTime) + " UTC"; {
	case t.IsZero():
		return ""
	case t.After(now):
		return fmt.Sprintf("%s, in %s", stamp, roughly(t.Sub(now)))
	default:
		return fmt.Sprintf("%s, %s ago", stamp, roughly(now.Sub(t)))
	}
}

func waitsFor(r *approvals.Request) string {
	if !r.Open() {
		return ""
	}
	var names []string
	for _, member := range r.Approvers() {
		names = append(names, mask.Name(string(member)))
	}
	return strings.Join(names, ", ")
}

func indented(value json.RawMessage) string {
	var text bytes.Buffer
	_ = json.Indent(&text, value, "", "  ") // fails only for a value that is absent
	return text.String()
}

func history(events []event) string {
	var lines []string
	var day string
	for _, e := range events {
		if date := e.At.Format(time.DateOnly); date != day {
			day, lines = date, append(lines, date)
		}
		line := e.At.Format(time.TimeOnly) + " " + e.Type
		if e.Decision != "" {
			line += " (" + e.Decision + ")"
		}
		if line += " by " + cmp.Or(e.ActorName, e.Actor); e.Message != "" {
			line += ": " + mask.OneLine(e.Message)
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}
