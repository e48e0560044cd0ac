// Package policycheck describes a valid config to its author: which rule each
// known tool meets, and which rules depend on what a caller asserts.
package policycheck

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/base/terminal"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/config/check"
	"github.com/gatepost-bot/gatepost/internal/tools"
)

// Tool is a tool, and the rules that a call of it may meet.
type Tool struct {
	Server string `json:"server,omitempty"` // empty: any
	Name   string `json:"name"`
	// Rules are in the order tried. The last takes what the others leave.
	Rules []Outcome `json:"rules"`
}

// Outcome is what a rule does with the calls of a tool.
type Outcome struct {
	Rule   string        `json:"rule"`
	Action policy.Action `json:"action"`
	Risk   string        `json:"risk"`
	// Only says which of those calls the rule takes. It is empty for all.
	Only string `json:"only,omitempty"`
}

// Tools describes the tools that servers offer, given as names by server, and
// any other that a rule names in full.
func Tools(file *config.File, offered map[string][]string) []Tool {
	tools := []Tool{}
	listed := map[string]bool{}
	for server, names := range offered {
		for _, name := range names {
			tools, listed[name] = append(tools, describe(file, server, name)), true
		}
	}
	for _, rule := range file.Rules {
		for _, name := range rule.Tools {
			if !strings.Contains(name, "*") && !listed[name] {
				tools, listed[name] = append(tools, describe(file, "", name)), true
			}
		}
	}
	slices.SortFunc(tools, func(a, b Tool) int { return cmp.Or(cmp.Compare(a.Server, b.Server), cmp.Compare(a.Name, b.Name)) })
	return tools
}

func describe(file *config.File, server, name string) Tool {
	tool := Tool{Server: server, Name: name}
	calls := policy.Rule{Tools: []string{name}}
	if server != "" {
		calls.Servers = []string{server}
	}
	for _, rule := range file.Rules {
		if rule.Covers(calls) {
			tool.Rules = append(tool.Rules, OutcomeOf(rule.Gate))
			return tool
		}
		// Split the rule into what is known of these calls and what is not.
		known, open := policy.Rule{Tools: rule.Tools}, rule
		if server != "" {
			known.Servers, open.Servers = rule.Servers, nil
		}
		if known.Covers(calls) {
			outcome := OutcomeOf(rule.Gate)
			outcome.Only = restriction(open)
			tool.Rules = append(tool.Rules, outcome)
		}
	}
	tool.Rules = append(tool.Rules, OutcomeOf(file.Policy.Default()))
	return tool
}

// OutcomeOf sums up a gate.
func OutcomeOf(gate policy.Gate) Outcome {
	return Outcome{Rule: gate.Rule, Action: gate.Action, Risk: cmp.Or(string(gate.Risk), "unclassified")}
}

func restriction(rule policy.Rule) string {
	var clauses []string
	if rule.Agents != nil {
		clauses = append(clauses, "by "+strings.Join(rule.Agents, ", "))
	}
	if rule.Servers != nil {
		clauses = append(clauses, "on "+strings.Join(rule.Servers, ", "))
	}
	if rule.When != nil {
		clauses = append(clauses, "when "+rule.When.String())
	}
	if rule.Gate.Within != nil {
		clauses = append(clauses, "within "+words(rule.Gate.Within))
	}
	return strings.Join(clauses, " ")
}

// Asserted warns of each rule that depends on a field which Gatepost cannot
// verify. The file is called name.
func Asserted(name string, file *config.File) []string {
	var warnings []string
	for _, rule := range file.Rules {
		fields := slices.DeleteFunc([]string{"requester", "run_id", "context", "annotations"}, func(field string) bool {
			return !rule.When.Reads(field) && !slices.ContainsFunc(rule.Gate.Within, func(name string) bool {
				budget, _ := file.Policy.Budget(name)
				return budget.By.Reads(field) || budget.Sum.Reads(field)
			})
		})
		if (rule.Servers != nil || rule.When.Reads("server")) && !onlyHosted(file, rule.Agents) {
			fields = append(fields, "server")
		}
		if len(fields) > 0 {
			warnings = append(warnings, check.Problem{File: name, Line: rule.Line, Message: fmt.Sprintf(
				"rule %q depends on %s, which an outside agent merely asserts; where that matters, match on agents, tools and args",
				rule.Gate.Rule, strings.Join(fields, " and "))}.String())
		}
	}
	return warnings
}

// LoneApprovers warns of each rule with one approver, where a call without a requester needs two,
// and of defaults that leave nobody to ask in place of the requester.
func LoneApprovers(file *config.File) (warnings []string) {
	if slices.Equal(file.Policy.Default().Stages[0].Approvers, []policy.Member{policy.Requester}) {
		warnings = append(warnings, "defaults name only the requester, so a call without a verified requester has nobody to ask, and is cancelled; "+
			"name other approvers in defaults, and give approvers: [requester] a rule")
	}
	for _, rule := range append(slices.Clip(file.Rules), policy.Rule{Gate: file.Policy.Default()}) {
		gate := rule.Gate
		people := slices.Compact(gate.Everyone(len(gate.Escalate)))
		attended := len(rule.Agents) == 0 || slices.ContainsFunc(rule.Agents, func(name string) bool { return !file.Agents[name].Unattended })
		if asks := gate.Action == policy.Ask || gate.Action == policy.Review; asks && !gate.SelfApproval && attended && len(people) == 1 && !gate.NamesRequester() && !people[0].IsUserGroup() {
			warnings = append(warnings, fmt.Sprintf("rule %q forbids self-approval and has only one approver, so a call that names no requester, "+
				"and therefore needs two, is cancelled; add an approver, or set `unattended: true` for an agent that acts for no person", gate.Rule))
		}
	}
	return warnings
}

func onlyHosted(file *config.File, agents []string) bool {
	return len(agents) > 0 && !slices.ContainsFunc(agents, func(name string) bool { return file.Agents[name].Model == nil })
}

// Offered asks each server for the names of its tools. It calls none of them. tokens is needed for servers that use OAuth.
func Offered(ctx context.Context, servers map[string]config.Server, tokens tools.Tokens) (map[string][]string, error) {
	pool := tools.NewPool(func() map[string]config.Server { return servers }, slog.New(slog.DiscardHandler))
	defer pool.Close()
	pool.Tokens = tokens

	offered := map[string][]string{}
	var failures []error
	for _, server := range slices.Sorted(maps.Keys(servers)) {
		conn, err := pool.Connect(ctx, server)
		if err != nil {
			failures = append(failures, fmt.Errorf("list tools: %w", err))
			continue
		}
		for _, tool := range conn.Tools {
			offered[server] = append(offered[server], tool.Name)
		}
	}
	return offered, errors.Join(failures...)
}

// UnknownTools finds the calls that rules have Gatepost make of tools which their servers do not offer. The file is called name.
func UnknownTools(name string, file *config.File, offered map[string][]string) (problems check.Problems) {
	for _, call := range file.OwnCalls {
		if problem := call.Problem(offered[call.Server]); problem != "" {
			problems = append(problems, check.Problem{File: name, Line: call.Line, Message: problem})
		}
	}
	return problems
}

// Explain writes what matters about a gate, under the keys of the config file.
func Explain(out io.Writer, gate policy.Gate) error {
	settings := []setting{
		{"rule", gate.Rule},
		{"action", string(gate.Action)},
		{"risk", OutcomeOf(gate).Risk},
		{"doubt", gate.Doubt},
		{"message", gate.Message},
		{"within", lists.Join(gate.Shares, "; ", func(s policy.Share) string { return s.Budget + ", of which it takes " + policy.Decimal(s.Amount) })},
		{"no room", strings.Join(gate.NoRoom, " ")},
	}
	for _, cause := range gate.Causes {
		settings = append(settings, setting{"cause", fmt.Sprintf("%s (%s)", cause, cause.Effect)})
	}
	for _, check := range gate.Preconditions {
		settings = append(settings, setting{"precondition", check.Condition + ", of " + ownCall(check.Template)})
	}
	for _, preview := range gate.Previews {
		text := cmp.Or(preview.Pick, "the result") + ", of " + ownCall(preview.Template)
		if preview.Unpinned {
			text += ", not pinned"
		}
		settings = append(settings, setting{"preview", text})
	}
	if gate.Undo != nil {
		settings = append(settings, setting{"undo", ownCall(*gate.Undo)})
	}
	if gate.Queued {
		settings = append(settings, setting{"checkpoint", "queued"})
	}
	if gate.Action == policy.Ask || gate.Action == policy.Review {
		settings = append(settings, askSettings(gate)...)
	}
	return terminal.Fields(out, 0, lists.Map(settings, func(s setting) terminal.Field { return terminal.Field{Name: s.key, Value: s.value} }))
}

// setting is one key of a gate, in words. One without a value is left out.
type setting struct{ key, value string }

func askSettings(gate policy.Gate) []setting {
	var grant, twoPeople string
	if gate.TwoPeople {
		twoPeople = "no requester is named, so two different people must approve"
	}
	if gate.Grantable() {
		grant = short(gate.GrantFor)
	}
	return []setting{
		{"approvers_from", approversFrom(gate.ApproversFrom)},
		{"approvers", stages(gate)},
		{"instead", gate.Fallback},
		{"deputies", words(gate.Deputies)},
		{"also", lists.Join(gate.Also, "; and ", func(other policy.Gate) string { return fmt.Sprintf("%s, for rule %q", stages(other), other.Rule) })},
		{"two_people", twoPeople},
		{"self_approval", fmt.Sprint(gate.SelfApproval)},
		{"decisions", words(gate.Decisions)},
		{"editable", words(gate.Editable)},
		{"require_reason", fmt.Sprint(gate.RequireReason)},
		{"channel", gate.Channel},
		{"redact", words(gate.Redact)},
		{"notify", string(gate.Notify)},
		{"working_hours", hours(gate.Hours)},
		{"timeout", short(gate.Timeout)},
		{"on_timeout", string(gate.OnTimeout)},
		{"escalate", lists.Join(gate.Escalate, "; then ", func(l policy.Level) string {
			return words(l.Approvers) + " for " + short(l.Timeout)
		})},
		{"remind", lists.Join(gate.Remind, ", ", short)},
		{"valid_for", short(gate.ValidFor)},
		{"grant_for", grant},
	}
}

func stages(gate policy.Gate) string {
	return lists.Join(gate.Stages, "; then ", func(s policy.Stage) string { return fmt.Sprintf("%d of %s", s.Quorum, words(s.Approvers)) })
}

func approversFrom(from *policy.ApproversFrom) string {
	if from == nil {
		return ""
	}
	text := from.Pick + ", of " + ownCall(from.Template)
	if from.Among != nil {
		text += ", among " + words(from.Among)
	}
	return text + "; the approvers below are asked if it names nobody who may decide"
}

func ownCall(t policy.Template) string { return fmt.Sprintf("%s %s on %s", t.Tool, t.Args, t.Server) }

func hours(h *policy.Hours) string {
	if h == nil {
		return ""
	}
	days := lists.Join(h.Days, ", ", func(day time.Weekday) string { return day.String()[:3] })
	return fmt.Sprintf("%02d:%02d to %02d:%02d on %s (%s)", h.From/60, h.From%60, h.To/60, h.To%60, days, h.Zone)
}

// short writes 4h for 4h0m0s.
func short(d time.Duration) string {
	return strings.Replace(strings.Replace(d.String(), "m0s", "m", 1), "h0m", "h", 1)
}

func words[T ~string](items []T) string {
	return lists.Join(items, ", ", func(item T) string { return string(item) })
}
