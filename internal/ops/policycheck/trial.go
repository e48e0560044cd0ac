package policycheck

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/base/figures"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
	"github.com/gatepost-bot/gatepost/internal/base/terminal"
)

const (
	maxLineBytes = 16 << 20
	shownCauses  = 10
)

// trialCall is a line of a file of calls.
type trialCall struct {
	Tool        string          `json:"tool"`
	Args        json.RawMessage `json:"args"`
	Agent       string          `json:"agent"`
	Server      string          `json:"server"`
	Requester   string          `json:"requester"`
	RunID       string          `json:"run_id"`
	Context     json.RawMessage `json:"context"`
	Annotations json.RawMessage `json:"annotations"`
	At          moment          `json:"at"`
	Expect      policy.Action   `json:"expect"`
	Rule        string          `json:"rule"`
}

// moment is a time with its zone, also as Python and SQL print it.
type moment time.Time

func (m *moment) UnmarshalText(text []byte) (err error) {
	for _, layout := range []string{"2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07", time.RFC3339} {
		var at time.Time
		if at, err = time.Parse(layout, strings.Replace(string(text), " ", "T", 1)); err == nil {
			*m = moment(at)
			break
		}
	}
	return err
}

// Verdict is what the policy did with one line.
type Verdict struct {
	Line   int           `json:"line"`
	Action policy.Action `json:"action"`
	Rule   string        `json:"rule"`
	// OK is false if the line expected another action or rule.
	OK bool `json:"ok"`

	tool, expected, cause string
}

// Trial is what a policy did with a file of calls.
type Trial struct {
	Calls []Verdict `json:"calls"`
}

// Try puts each line of a JSON Lines file to a policy, in order. It asks nothing of Slack or a store.
// Budgets start unspent, and each call that fits one is taken to run.
func Try(p *policy.Policy, file io.Reader) (*Trial, error) {
	trial, budgets := &Trial{}, policy.NewLedger(p)
	lines, number := bufio.NewScanner(file), 1
	for lines.Buffer(nil, maxLineBytes); lines.Scan(); number++ {
		text := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff")))
		if len(text) == 0 {
			continue
		}
		c, err := readCall(text)
		if err != nil {
			return nil, fmt.Errorf("line %d %w", number, err)
		}
		c.Requester = p.Options().Aliases.Resolve(c.Requester)
		call := request.Call{
			Agent: c.Agent, Server: c.Server, Tool: c.Tool, Args: c.Args, Requester: c.Requester, RunID: c.RunID, Context: c.Context, Annotations: c.Annotations,
		}
		budgets.Advance(time.Time(c.At))
		gate := call.MatchWithin(p, budgets.Used)
		if gate.Doubt == "" && gate.NoRoom != nil { // no condition needs the requester's other name, but a budget may
			call.Aliases = map[string]string{c.Requester: c.Requester}
			gate = call.MatchWithin(p, budgets.Used)
		}
		budgets.Take(gate.Shares)
		trial.Calls = append(trial.Calls, Verdict{
			Line: number, Action: gate.Action, Rule: gate.Rule,
			OK:   cmp.Or(c.Expect, gate.Action) == gate.Action && cmp.Or(c.Rule, gate.Rule) == gate.Rule,
			tool: c.Tool, expected: outcomeWords(c.Expect, c.Rule), cause: causeOf(gate),
		})
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return nil, fmt.Errorf("line %d is longer than %d MiB; put each call on a line of its own", number, maxLineBytes>>20)
	case err != nil:
		return nil, err
	case len(trial.Calls) == 0:
		return nil, errors.New(`it holds no calls; write one on each line, like {"tool": "refund", "args": {"amount": 5}, "expect": "ask"}`)
	}
	return trial, nil
}

func readCall(text []byte) (c trialCall, err error) {
	if text, err = jsonarg.Clean(text); err != nil {
		return c, fmt.Errorf("%w. Each line must be one whole JSON object, with no list, comment or fence around it and no comma after it", err)
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields() // a misspelled "expect" would pass in silence
	if err := decoder.Decode(&c); err != nil {
		return c, fmt.Errorf("is not a call (%s); its keys are tool, args, agent, server, requester, run_id, context, annotations, at, expect and rule, "+
			"and at is a time like 2030-01-31T09:00:00Z", strings.TrimPrefix(err.Error(), "json: "))
	}
	switch {
	case c.Tool == "":
		return c, errors.New(`names no tool; add "tool"`)
	case c.Args != nil && c.Args[0] != '{':
		return c, errors.New(`has "args" that are not an object`)
	case !slices.Contains([]policy.Action{"", policy.Allow, policy.Review, policy.Ask, policy.Deny}, c.Expect):
		return c, fmt.Errorf("expects %q; write allow, review, ask or deny", c.Expect)
	}
	return c, nil
}

func outcomeWords(action policy.Action, rule string) string {
	if rule == "" {
		return string(action)
	}
	return strings.TrimSpace(fmt.Sprintf("%s under %q", action, rule))
}

// causeOf says why a call met its gate, where more than its rule's name is known.
func causeOf(gate policy.Gate) string {
	if len(gate.Causes) == 0 {
		return cmp.Or(gate.Doubt, strings.Join(gate.NoRoom, " "))
	}
	return terminal.Clip(mask.Line(gate.Causes[0].String()), 120)
}

// Failed lists the lines whose expectation was not met.
func (t *Trial) Failed() []Verdict {
	return slices.DeleteFunc(slices.Clone(t.Calls), func(v Verdict) bool { return v.OK })
}

// Cards counts the calls of a tool, or with "" of all, and the cards that they would post.
func (t *Trial) Cards(tool string) (calls, cards int) {
	for _, v := range t.Calls {
		if tool == "" || v.tool == tool {
			if calls++; v.postsCard() {
				cards++
			}
		}
	}
	return calls, cards
}

func (v Verdict) postsCard() bool { return v.Action == policy.Ask || v.Action == policy.Review }

// Print writes the cards of each tool, what caused most of them, and each failed expectation.
func (t *Trial) Print(out io.Writer) error {
	type cause struct{ rule, text string }
	tools, causes := map[string]bool{}, map[cause]int{}
	for _, v := range t.Calls {
		if tools[v.tool] = true; v.postsCard() {
			causes[cause{v.Rule, cmp.Or(v.cause, "A call of "+mask.Name(v.tool))}]++
		}
	}
	var rows [][]string
	for _, tool := range append(slices.Sorted(maps.Keys(tools)), "") {
		calls, cards := t.Cards(tool)
		rows = append(rows, []string{cmp.Or(mask.Name(tool), "(all)"), figures.Number(calls), figures.Number(cards), fmt.Sprintf("%.1f", 100*float64(cards)/float64(calls))})
	}
	err := terminal.Table(out, 0, []terminal.Column{{Title: "TOOL"}, {Title: "CALLS"}, {Title: "CARDS"}, {Title: "CARDS FOR EACH 100 CALLS"}}, rows)

	commonest := slices.SortedFunc(maps.Keys(causes), func(a, b cause) int {
		return cmp.Or(cmp.Compare(causes[b], causes[a]), cmp.Compare(a.text, b.text), cmp.Compare(a.rule, b.rule))
	})
	if rows = nil; len(commonest) > 0 {
		for _, c := range commonest[:min(len(commonest), shownCauses)] {
			rows = append(rows, []string{figures.Number(causes[c]), c.rule, c.text})
		}
		fmt.Fprintln(out)
		err = errors.Join(err, terminal.Table(out, 0, []terminal.Column{{Title: "CARDS"}, {Title: "RULE"}, {Title: "CAUSE"}}, rows))
	}
	for i, v := range t.Failed() {
		if i == 0 {
			fmt.Fprintln(out)
		}
		fmt.Fprintln(out, strings.TrimSpace(fmt.Sprintf("line %d: expected %s, got %s. %s", v.Line, v.expected, outcomeWords(v.Action, v.Rule), v.cause)))
	}
	return err
}
