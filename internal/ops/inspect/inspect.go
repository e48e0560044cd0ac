// Package inspect shows requests to an operator, as text or as JSON. It masks
// what a card masks, since terminals are shared and their output is pasted.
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
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
	"github.com/gatepost-bot/gatepost/internal/base/terminal"
	"github.com/gatepost-bot/gatepost/internal/door/httpapi"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
)

// Request is a request whose every text is safe to print. Only Mask makes one.
type Request struct {
	masked request.Request
	events []event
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
	shown := Request{masked: r}
	for _, row := range rows {
		shown.events = append(shown.events, event{
			Seq: row.Seq, Type: row.Type, At: row.At.UTC(), Actor: mask.Name(row.ID), ActorName: mask.Name(row.Name),
			Status: row.Status, Decision: row.Decision, Message: m.Text(row.Message),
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
}

// MarshalJSON gives the API's form of a request, with its current_args and any events.
func (r Request) MarshalJSON() ([]byte, error) {
	view, err := jsonarg.Marshal(httpapi.View(&r.masked))
	if err != nil {
		return nil, err
	}
	fields := append(jsonarg.Fields(view), jsonarg.Field{Name: "current_args", Value: r.masked.CurrentArgs()})
	if r.events != nil {
		events, err := jsonarg.Marshal(r.events)
		if err != nil {
			return nil, err
		}
		fields = append(fields, jsonarg.Field{Name: "events", Value: events})
	}
	return jsonarg.Object(fields), nil
}

const (
	// maxPreview keeps a megabyte of arguments out of a listing that has no width.
	maxPreview = 100
	// minTableWidth is the narrowest terminal in which the table is still of use.
	minTableWidth = 76
)

var columns = []terminal.Column{
	{Title: "ID"}, {Title: "STATUS"}, {Title: "AGE", Right: true},
	{Title: "AGENT", Least: 8}, {Title: "TOOL", Least: 12}, {Title: "ARGUMENTS", Least: 9},
}

// rowsAtOnce is how many rows of a List share the widths of their columns.
const rowsAtOnce = 500

// List writes a line for each request, or two on a narrow terminal.
type List struct {
	Out   io.Writer
	Width int
	Now   time.Time

	rows  [][]string
	begun bool
}

// Add lists a request. Its line may wait for Close.
func (l *List) Add(shown Request) error {
	r := &shown.masked
	age := roughly(l.Now.Sub(r.CreatedAt))
	if l.Width != 0 && l.Width < minTableWidth {
		lines := terminal.Wrap(fmt.Sprint(r.ID, " ", r.Status, " ", age), l.Width)
		call := terminal.Clip("  "+strings.TrimSpace(r.Agent+": "+r.Tool+" "+shown.argsPreview()), l.Width)
		_, err := fmt.Fprintln(l.Out, strings.Join(append(lines, call), "\n"))
		return err
	}
	if l.rows = append(l.rows, []string{r.ID, string(r.Status), age, r.Agent, r.Tool, shown.argsPreview()}); len(l.rows) < rowsAtOnce {
		return nil
	}
	return l.flush()
}

// Close writes the lines that wait.
func (l *List) Close() error { return l.flush() }

func (l *List) flush() error {
	rows, write := l.rows, terminal.Table
	if len(rows) == 0 {
		return nil
	}
	if l.begun {
		write = terminal.MoreRows
	}
	l.rows, l.begun = nil, true
	return write(l.Out, l.Width, columns, rows)
}

// argsPreview is the start of the arguments that would run, on one line.
func (r Request) argsPreview() string {
	pair := func(field jsonarg.Field) string { return mask.OneLine(field.Name) + "=" + string(field.Value) }
	return terminal.Clip(lists.Join(jsonarg.Fields(r.masked.CurrentArgs()), " ", pair), maxPreview)
}

// roughly writes a length of time in its largest unit.
func roughly(d time.Duration) string {
	const day = 24 * time.Hour
	switch d = max(d, 0); {
	case d < time.Minute:
		return fmt.Sprintf("%ds", d/time.Second)
	case d < time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d < 2*day:
		return fmt.Sprintf("%dh", d.Round(time.Hour)/time.Hour)
	default:
		return fmt.Sprintf("%dd", d.Round(day)/day)
	}
}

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
