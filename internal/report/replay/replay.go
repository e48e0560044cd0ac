// Package replay runs past requests through another policy, and compares what
// that would have done with what happened.
package replay

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/internal/base/figures"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
	"github.com/gatepost-bot/gatepost/internal/base/terminal"
	"github.com/gatepost-bot/gatepost/internal/report/history"
)

const (
	// maxChanges bounds the tools that one list names, as agents choose those names.
	maxChanges = 1000
	// otherTools stands for the rest. No tool can be called that once it is masked.
	otherTools = mask.Open + "others" + mask.Close
)

// Result is the effect of a policy on a period. Its texts are masked.
type Result struct {
	// Findings counts the calls that a person objected to, and that would now run without asking. LetThrough are the first of them.
	Findings   int       `json:"-"`
	LetThrough []Finding `json:"-"`
	// Weakened has every call that would need less to be approved, or show more.
	Weakened []Weakened `json:"weakened"`
	Cards    Cards      `json:"cards"`
	// NewlyAllowed calls were asked about or denied, or needed a grant.
	NewlyAllowed []Change `json:"newly_allowed"`
	NewlyAsked   []Change `json:"newly_asked"`
	NewlyDenied  []Change `json:"newly_denied"`
	history.Coverage
}

// Cards counts the calls that people are shown, before they run or in a review afterwards.
type Cards struct {
	Before int `json:"before"`
	After  int `json:"after"`
	// Fewer is negative if there would be more.
	Fewer int `json:"fewer"`
}

// Change is the calls of a tool that a rule of the new policy treats differently.
type Change struct {
	Tool string `json:"tool"`
	Rule string `json:"rule"`
	// Was is asked, allowed, reviewed, granted or denied.
	Was    string        `json:"was"`
	Action policy.Action `json:"action"`
	Calls  int           `json:"calls"`
}

// Run replays a period under candidate. The result hides what is redacted by the
// candidate, by the request's own rule, or by any of the masking policies.
// withAliases adds the other names of a call's requesters, if the candidate needs them.
// The candidate's budgets start the period unspent.
// found, which may be nil, gets every finding as it is made.
func Run(ctx context.Context, source history.Source, period history.Period, candidate *policy.Policy,
	withAliases func(policy.Call) policy.Call, found func(Finding), masking ...*policy.Policy,
) (*Result, error) {
	result, budgets, weaker := &Result{}, policy.NewLedger(candidate), weakenings{}
	letThrough := func(e history.Entry, gate policy.Gate) {
		finding := newFinding(e, gate, append(masking, candidate))
		if result.Findings++; result.Findings <= listedFindings {
			result.LetThrough = append(result.LetThrough, finding)
		}
		if found != nil {
			found(finding)
		}
	}
	allowed, asked, denied := changes{}, changes{}, changes{}
	var err error
	result.Coverage, err = source.Scan(ctx, period, func(e history.Entry) {
		budgets.Advance(e.CreatedAt)
		call := withAliases(e.Proposed())
		if call.Room = budgets.Used; e.Outcome == history.Review || e.Reserved() != "" {
			call.Room = policy.Unspent
		}
		gate := candidate.Match(call)
		if e.Outcome == history.Review {
			// Its card is counted with the call that it reviews. That call is let through
			// only by allow: under another review a person could undo it again.
			if e.Objection() != "" && gate.Action == policy.Allow {
				letThrough(e, gate)
			}
			return
		}
		weaker.add(e, call, candidate)
		was, asks := whatHappened(e), e.WouldAsk(gate)
		// A call that never ran keeps no share, unless it would now run where people or the policy stopped it.
		if e.Reserved() == "" && (!e.Status.NeverRan() || gate.Action.RunsAtOnce() && e.Outcome != history.Allowed) {
			budgets.Take(gate.Shares)
		}
		if was == wasAsked || was == wasReviewed {
			result.Cards.Before++
		}
		if asks || gate.Action == policy.Review {
			result.Cards.After++
		}
		change := Change{Tool: mask.Name(e.Tool), Rule: mask.Name(gate.Rule), Was: was, Action: gate.Action}
		switch {
		case asks && was != wasAsked:
			change.Action = policy.Ask // a reserved tool asks under any rule
			asked.add(change)
		case asks:
		case gate.Action == policy.Deny && e.Outcome != history.Denied:
			denied.add(change)
		case gate.Action.RunsAtOnce() && (e.Outcome != history.Allowed || was == wasReviewed && gate.Action == policy.Allow):
			if allowed.add(change); e.Objection() != "" {
				letThrough(e, gate)
			}
		}
	})
	if err != nil {
		return nil, err
	}
	result.Weakened = weaker.list()
	result.Cards.Fewer = result.Cards.Before - result.Cards.After
	result.NewlyAllowed, result.NewlyAsked, result.NewlyDenied = allowed.list(), asked.list(), denied.list()
	return result, nil
}

const wasAsked, wasReviewed = "asked", "reviewed"

// whatHappened says in a word what happened to a call.
func whatHappened(e history.Entry) string {
	switch {
	case e.Outcome.Asked():
		return wasAsked
	case e.Gate.Action == policy.Review:
		return wasReviewed
	default:
		return string(e.Outcome)
	}
}

// changes counts calls by a Change that has no Calls.
type changes map[Change]int

func (c changes) add(change Change) {
	if _, known := c[change]; !known && len(c) >= maxChanges {
		change.Tool = otherTools
	}
	c[change]++
}

func (c changes) list() []Change {
	list := make([]Change, 0, len(c))
	for change, calls := range c {
		change.Calls = calls
		list = append(list, change)
	}
	slices.SortFunc(list, func(a, b Change) int {
		return cmp.Or(b.Calls-a.Calls, cmp.Compare(a.Tool, b.Tool), cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Was, b.Was))
	})
	return list
}

// A finding shows enough to recognise its call, and stays small however large that was.
const (
	maxArguments = 20
	maxValue     = 200
)

// Finding is a call that a person objected to, and that the new policy lets through.
type Finding struct {
	ID        string    `json:"id"`
	CreatedAt time.Time `json:"created_at"`
	Agent     string    `json:"agent"`
	Server    string    `json:"server,omitempty"`
	Tool      string    `json:"tool"`
	// Args are what the agent proposed, and Edited is what a person made of them.
	Args   json.RawMessage `json:"args"`
	Edited json.RawMessage `json:"edited_args,omitempty"`

	Objection history.Outcome `json:"objection"`
	By        []string        `json:"by"`
	Message   string          `json:"message,omitempty"`

	// Rule and Action are the new policy's.
	Rule   string        `json:"rule"`
	Action policy.Action `json:"action"`
}

func newFinding(e history.Entry, gate policy.Gate, masking []*policy.Policy) Finding {
	redact, call, edited := e.Gate.Redact, e.Proposed(), e.Proposed()
	if e.Edited != nil {
		edited.Args = e.Edited
	}
	for _, p := range masking {
		for _, room := range []policy.Room{nil, policy.Unspent} {
			call.Room, edited.Room = room, room
			redact = slices.Concat(redact, p.Match(call).Redact, p.Match(edited).Redact)
		}
	}
	f := Finding{
		ID: e.ID, CreatedAt: e.CreatedAt, Agent: mask.Name(e.Agent), Server: mask.Name(call.Server), Tool: mask.Name(call.Tool),
		Objection: e.Objection(), Rule: mask.Name(gate.Rule), Action: gate.Action,
	}
	var proposed, changed []*mask.Value
	if f.Args, proposed = excerpt(call.Args, redact); e.Edited != nil {
		f.Edited, changed = excerpt(e.Edited, redact)
	}
	for _, act := range e.Acts {
		if act.Outcome == f.Objection {
			f.By = append(f.By, mask.Name(cmp.Or(act.By.Name, act.By.ID)))
		}
	}
	if f.Objection == history.Undone {
		f.ID = e.Undoes.RequestID
		for _, person := range e.Decision.By {
			f.By = append(f.By, mask.Name(cmp.Or(person.Name, person.ID)))
		}
	}
	if _, byPeople := e.Wait(); byPeople {
		// A person may have repeated what the arguments hide.
		message := mask.EchoesOf(slices.Concat(proposed, changed)).Text(e.Decision.Message)
		f.Message = terminal.Clip(mask.OneLine(message), maxValue)
	}
	return f
}

// excerpt masks arguments and shortens the long ones. It also returns all of them as masked values.
func excerpt(args json.RawMessage, redact []string) (json.RawMessage, []*mask.Value) {
	var shown []jsonarg.Field
	fields := jsonarg.Fields(args)
	values := mask.Arguments(fields, redact)
	for i, field := range fields {
		if i < maxArguments {
			shown = append(shown, jsonarg.Field{Name: terminal.Clip(mask.Line(field.Name), maxValue), Value: shorten(values[i].JSON)})
		}
	}
	if left := len(fields) - len(shown); left > 0 {
		shown = append(shown, jsonarg.Field{Name: mask.Mark("…"), Value: jsonarg.String(mask.Mark(figures.Count(left, "more argument")))})
	}
	return jsonarg.Object(shown), values
}

// shorten turns a value that is too long into a string that holds its start.
func shorten(value json.RawMessage) json.RawMessage {
	text := string(value)
	_ = json.Unmarshal(value, &text) // only a string loses its quotes
	text = mask.OneLine(text)
	if start := terminal.Clip(text, maxValue); start != text {
		return jsonarg.String(start + mask.Mark("shortened"))
	}
	return value
}

const listedChanges, listedFindings = 20, 200

// Text is the result for a terminal of a width, which is 0 for any. What matters most comes first.
func (r *Result) Text(width int) string {
	if r.Requests == 0 {
		return terminal.Paragraph(width, fmt.Sprintf("There are no requests to replay from %s. %s", r.Period, r.Gaps()))
	}
	verdict := "This policy lets through no call that a person rejected or edited."
	if n := r.Findings; n > 0 {
		verdict = fmt.Sprintf("This policy would let through %s that a person rejected or edited:", figures.Count(n, "call"))
	}
	parts := []string{terminal.Paragraph(width, verdict)}
	for _, finding := range r.LetThrough {
		parts = append(parts, finding.text(width))
	}
	if left := r.Findings - len(r.LetThrough); left > 0 {
		parts = append(parts, fmt.Sprintf("  … and %s more, which --json lists\n", figures.Number(left)))
	}
	parts = append(parts,
		weakenedText(width, r.Weakened),
		terminal.Paragraph(width, r.Cards.text()),
		changesText(width, "Would newly run without asking", r.NewlyAllowed),
		changesText(width, "Would newly ask", r.NewlyAsked),
		changesText(width, "Would newly be denied", r.NewlyDenied),
		terminal.Paragraph(width, fmt.Sprintf("Replayed %s from %s.", figures.Count(r.Requests, "request"), r.Period)),
	)
	if gaps := r.Gaps(); gaps != "" {
		parts = append(parts, terminal.Paragraph(width, gaps))
	}
	return strings.Join(parts, "\n")
}

func (f Finding) text(width int) string {
	call := f.Tool + " by " + f.Agent
	if f.Server != "" {
		call += " on " + f.Server
	}
	objection := "by " + strings.Join(f.By, ", ")
	if f.Message != "" {
		objection += ": " + f.Message
	}
	var out strings.Builder
	_ = terminal.Fields(&out, width, []terminal.Field{ // a Builder never fails
		{Name: "  request", Value: f.ID + ", " + f.CreatedAt.UTC().Format("2 Jan 2006 15:04 UTC")},
		{Name: "  call", Value: call},
		{Name: "  proposed", Value: string(f.Args)},
		{Name: "  " + string(f.Objection), Value: objection},
		{Name: "  changed to", Value: string(f.Edited)},
		{Name: "  now", Value: fmt.Sprintf(`%s, by the rule "%s"`, f.Action, f.Rule)},
	})
	return out.String()
}

func (c Cards) text() string {
	change := fmt.Sprintf("%s in place of %s", figures.Number(c.After), figures.Number(c.Before))
	switch {
	case c.Fewer > 0:
		return fmt.Sprintf("%s (%s): %s.", figures.Count(c.Fewer, "fewer card"), figures.Share(c.Fewer, c.Before), change)
	case c.Fewer < 0:
		return fmt.Sprintf("%s: %s.", figures.Count(-c.Fewer, "more card"), change)
	default:
		return fmt.Sprintf("As many cards as before: %s.", figures.Number(c.Before))
	}
}

var changeColumns = []terminal.Column{
	{Title: "  TOOL", Least: 14}, {Title: "WAS"}, {Title: "NOW"}, {Title: "BY RULE", Least: 12}, {Title: "CALLS", Right: true},
}

func changesText(width int, heading string, list []Change) string {
	if len(list) == 0 {
		return heading + ": none\n"
	}
	var total int
	var rows [][]string
	for i, c := range list {
		if total += c.Calls; i < listedChanges {
			rows = append(rows, []string{"  " + c.Tool, c.Was, string(c.Action), c.Rule, figures.Number(c.Calls)})
		}
	}
	var out strings.Builder
	fmt.Fprintf(&out, "%s: %s\n", heading, figures.Count(total, "call"))
	_ = terminal.Table(&out, width, changeColumns, rows) // a Builder never fails
	if left := len(list) - listedChanges; left > 0 {
		fmt.Fprintf(&out, "  … and %s more, which --json lists\n", figures.Number(left))
	}
	return out.String()
}
