package inspect

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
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
	if r.VerifiedRequester() != "" {
		add("Verified by", cmp.Or(r.Credential.Key, r.Credential.Issuer, "Slack"))
	}
	add("Run", r.RunID)
	add("Batch", r.BatchID)
	add("Created", timeAndAge(r.CreatedAt, now))
	add("Erased", timeAndAge(r.ErasedAt, now))
	switch r.Status {
	case request.Pending:
		add("Times out", timeAndAge(r.Deadline, now))
	case request.Approved:
		add("Lapses", timeAndAge(r.ValidUntil, now))
	default:
	}
	if r.Open() {
		add("Waits for", lists.Join(r.Approvers(), ", ", func(member policy.Member) string { return mask.Name(string(member)) }))
	}
	fields = append(fields, terminal.Field{Name: "Card", Value: card.Permalink, Link: true})
	add("Delivery", r.DeliveryError)
	add("Reason", r.Reason)
	add("Arguments", indented(r.CurrentArgs()))
	if r.Edited != nil {
		add("Proposed", indented(r.Args))
	}
	add("Meta", indented(r.Meta))
	add("Context", indented(r.Context))
	for _, e := range shown.evidence {
		if e.Source == "preview" {
			add("Preview", e.String())
		} else {
			add("Attached", e.String())
		}
		if e.AtClaim != nil {
			add("Changed to", e.AtClaim.String())
		}
	}
	add("Output", indented(r.Output))
	add("History", history(shown.events))
	return terminal.Fields(out, width, fields)
}

func timeAndAge(t, now time.Time) string {
	switch stamp := t.UTC().Format(time.DateTime) + " UTC"; {
	case t.IsZero():
		return ""
	case t.After(now):
		return fmt.Sprintf("%s, in %s", stamp, roughly(t.Sub(now)))
	default:
		return fmt.Sprintf("%s, %s ago", stamp, roughly(now.Sub(t)))
	}
}

func indented(value json.RawMessage) string {
	var text bytes.Buffer
	_ = json.Indent(&text, value, "", "  ") // fails only for a value that is absent
	return text.String()
}

func (e evidence) String() string {
	var text string
	if json.Unmarshal(e.Value, &text) != nil {
		text = indented(e.Value)
	}
	return strings.TrimSpace(strings.TrimSpace(e.Name+": "+e.Failure) + "\n" + text)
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
		if line += " by " + cmp.Or(e.ActorName, e.Actor); e.DeputyFor != "" {
			line += " for " + cmp.Or(e.DeputyForName, e.DeputyFor)
		}
		if e.Message != "" {
			line += ": " + mask.OneLine(e.Message)
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}
