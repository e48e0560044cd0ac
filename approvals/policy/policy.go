// Package policy says which rule a tool call falls under. It is pure: the same
// policy and call always give the same [Gate].
//
// Rules are tried in order and the first match wins. A condition has three
// results, not two: where it cannot be evaluated, the call must satisfy every
// rule that it might have met, and is never allowed. A rule that is within
// budgets matches only while they have room, which the caller hands in.
package policy

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gatepost-bot/gatepost/approvals/policy/shell"
)

// Call is what a policy knows of a tool call. Args, Context and Annotations
// are JSON objects; an absent one reads as empty.
type Call struct {
	Agent, Server, Tool, Requester, RunID string
	Args, Context, Annotations            json.RawMessage
	// VerifiedRequester is the requester, unless that is only the agent's claim. Nothing else may choose an approver.
	VerifiedRequester string
	// Directors are the people who have directed a hosted run. Each is tried as the requester.
	Directors []string
	// Aliases give the other name of the requester and of each director: the email
	// for an id, the id for an email, or the same name for someone who has only one.
	// A condition that needs a missing one cannot be evaluated.
	Aliases map[string]string
	// UserGroups give the user ids in Slack's user groups. A condition that needs a missing one cannot be evaluated.
	UserGroups map[Member][]string
	// Room says what is used of budgets. Without it, none has room.
	Room Room
	// Mask, if set, gives Args or Context as a card shows them, so that no word of a budget uncovers an amount.
	Mask func(object json.RawMessage, redact []string) json.RawMessage
	// Asked is set once people have been asked about the call. No budget then lets it run in their place.
	Asked bool
}

// Policy is an ordered list of rules, and the gate for calls that meet none.
// It is immutable, and safe for concurrent use.
type Policy struct {
	// rules end with the defaults, as a rule that matches every call.
	rules   []Rule
	hash    string
	options Options
}

// Options are the parts of a policy beside its rules.
type Options struct {
	// Unattended are the agents that act for no person.
	Unattended []string
	// Programs are the team's own, for a condition's effects.
	Programs shell.Programs
	// Budgets are those that a gate may be within.
	Budgets []Budget
	// Groups are those that a condition may name.
	Groups map[string][]Member
	// Aliases are resolved before a call is matched.
	Aliases Aliases
	// Logins has each agent that has users.
	Logins map[string]Login
}

// New makes a policy of rules whose gates are complete and uniquely named. It
// names the gate of the defaults "defaults".
func New(rules []Rule, defaults Gate, options Options) (*Policy, error) {
	defaults.Rule, options.Unattended = "defaults", set(options.Unattended)
	options.Budgets = slices.SortedFunc(slices.Values(options.Budgets), func(a, b Budget) int { return cmp.Compare(a.Name, b.Name) })
	p := &Policy{rules: append(slices.Clip(rules), Rule{Gate: defaults}), options: options}

	var problems []error
	named := map[string]bool{}
	for _, gate := range p.Gates() {
		if gate.Rule == "" || named[gate.Rule] {
			problems = append(problems, fmt.Errorf("rule %q needs a name of its own", gate.Rule))
		}
		named[gate.Rule] = true
		for _, name := range gate.Within {
			if _, known := p.Budget(name); !known {
				problems = append(problems, fmt.Errorf("rule %q: there is no budget %q", gate.Rule, name))
			}
		}
		if err := gate.check(); err != nil {
			problems = append(problems, fmt.Errorf("rule %q: %w", gate.Rule, err))
		}
	}
	if len(problems) > 0 {
		return nil, errors.Join(problems...)
	}

	digest := sha256.New()
	encoder := json.NewEncoder(digest)
	for i := range p.rules {
		rule := &p.rules[i]
		matches := []any{set(rule.Tools), set(rule.Agents), set(rule.Servers), rule.When.String()}
		for _, name := range rule.When.Groups() {
			matches = append(matches, slices.Sorted(slices.Values(options.Groups[name])))
		}
		if rule.Gate.GrantFor > 0 && i < len(rules) {
			scope := sha256.Sum256(fmt.Appendf(nil, "%q", matches))
			rule.Gate.Scope = hex.EncodeToString(scope[:8])
		}
		if err := encoder.Encode(append(matches, rule.Gate, options.Unattended)); err != nil {
			return nil, fmt.Errorf("hash the policy: %w", err)
		}
	}
	if len(options.Programs) > 0 {
		fmt.Fprintf(digest, "%q", options.Programs)
	}
	for _, budget := range options.Budgets {
		fmt.Fprintf(digest, "%q %q", budget.Name, budget)
	}
	p.hash = hex.EncodeToString(digest.Sum(nil))
	return p, nil
}

// Options returns what the policy was made with.
func (p *Policy) Options() Options { return p.options }

// Requesters lists the requester, even an empty one, and then the other directors.
func (c Call) Requesters() []string {
	others := slices.DeleteFunc(slices.Clone(c.Directors), func(id string) bool { return id == c.Requester })
	return append([]string{c.Requester}, others...)
}

// Match returns the gate for a call.
func (p *Policy) Match(call Call) Gate {
	found := newJudged()
	gate := p.match(call, found, "")
	if !gate.Action.RunsAtOnce() && len(found.findings) > 0 {
		gate.Causes = p.causes(call, found, gate)
	}
	return gate
}

// match adds what it learns of the call's lines to found. With only set, it takes each to have that one effect.
func (p *Policy) match(call Call, found *judged, only shell.Effect) Gate {
	var candidates []Rule
	var misfits []misfit
	var redact []string // a spent budget must not uncover what its rule masks
	// Whoever directs a run, its budgets are those of the call's own requester.
	fits := func(gate *Gate) bool {
		if redact = append(redact, gate.Redact...); call.Asked && gate.Action.RunsAtOnce() {
			return false
		}
		own := p.fit(gate, call)
		misfits = append(misfits, own...)
		return own == nil
	}
	doubt, tried := "", call
	for _, tried.Requester = range call.Requesters() {
		met, why := p.candidates(tried, found, only, fits)
		for _, rule := range met {
			if !slices.ContainsFunc(candidates, func(known Rule) bool { return known.Gate.Rule == rule.Gate.Rule }) {
				rule.Gate = p.needTwoPeople(rule.Gate, call)
				candidates = append(candidates, rule)
			}
		}
		doubt = cmp.Or(doubt, why)
	}
	gate := candidates[0].Gate
	if len(candidates) > 1 || doubt != "" {
		gate = combine(candidates, doubt)
	}
	gate = p.ForRequester(gate, call)
	if redact != nil {
		gate.Redact = set(slices.Concat(gate.Redact, redact))
	}
	for _, m := range misfits {
		gate.NoRoom = set(append(gate.NoRoom, m.sentence(call, gate.Redact)))
	}
	return gate
}

// candidates lists, in order, the rules down to the first that the call certainly
// matches: those whose condition cannot be evaluated, those that a command inside
// the call's own command matches, and that last one. A rule with budgets counts only if the call fits them.
func (p *Policy) candidates(call Call, found *judged, only shell.Effect, fits func(*Gate) bool) (rules []Rule, doubt string) {
	var variables map[string]any
	var read *lines
	for _, rule := range p.rules {
		if !rule.selects(call) {
			continue
		}
		hasRoom := func() bool { return rule.Gate.Within == nil || fits(&rule.Gate) }
		if rule.When == nil {
			if hasRoom() {
				return append(rules, rule), doubt
			}
			continue
		}
		if variables == nil {
			variables = variablesOf(call)
			read = variables[linesVariable].(*lines)
			read.programs, read.judged, read.only = p.options.Programs, found, only
			variables[groupsVariable] = groups{named: p.options.Groups, call: call}
		}
		holds, err := rule.When.holds(variables)
		certain := holds
		if !holds && err == nil && !rule.Gate.Action.RunsAtOnce() {
			// An inner command that meets a rule without room must still meet the next.
			holds, err = read.tryCondition(rule.When, variables, hasRoom)
		}
		if !holds && err == nil || !hasRoom() {
			continue
		}
		if rules = append(rules, rule); certain {
			return rules, doubt
		}
		if err != nil && doubt == "" {
			doubt = fmt.Sprintf("The condition of rule %q could not be evaluated: %s.", rule.Gate.Rule, err)
		}
	}
	return rules, doubt
}

// ForRequester fits a rule's gate to whoever asked for the call.
func (p *Policy) ForRequester(gate Gate, call Call) Gate {
	return p.nameRequester(p.needTwoPeople(gate, call), call)
}

// needTwoPeople makes a gate that forbids self-approval need two people if the call
// names no requester, since either might be that person. An unattended agent is exempt.
func (p *Policy) needTwoPeople(gate Gate, call Call) Gate {
	if gate.SelfApproval || gate.TwoPeople || call.Requester != "" || slices.Contains(p.options.Unattended, call.Agent) {
		return gate
	}
	if gate.TwoPeople = true; gate.votes() == 1 {
		gate.Stages = []Stage{{Approvers: gate.Stages[0].Approvers, Quorum: 2}}
	}
	return gate
}

// NeedsAliases reports whether the call's gate may depend on its Aliases.
func (p *Policy) NeedsAliases(call Call) bool {
	return slices.ContainsFunc(p.rules, func(rule Rule) bool {
		return rule.selects(call) && (rule.When.Reads("requester") || slices.ContainsFunc(rule.Gate.Within, func(name string) bool {
			budget, _ := p.Budget(name)
			return budget.By.Reads("requester") || budget.Sum.Reads("requester")
		}))
	})
}

// Names reports whether a rule for the call's agent and server singles out its
// tool, rather than matching every tool.
func (p *Policy) Names(call Call) bool {
	return slices.ContainsFunc(p.rules, func(rule Rule) bool {
		return rule.selects(call) && slices.ContainsFunc(rule.Tools, func(pattern string) bool {
			return !match(pattern, "") && match(pattern, call.Tool)
		})
	})
}

// RiskOf gives the risk of a server's tool, whatever the caller and the arguments.
// It is ReadOnly only if the policy says so for all of them.
func (p *Policy) RiskOf(server, tool string) Risk {
	for _, rule := range p.rules {
		switch risk := rule.Gate.Risk; {
		case !anyMatch(rule.Tools, tool) || !anyMatch(rule.Servers, server):
		case rule.When == nil && rule.Gate.Within == nil && anyMatch(rule.Agents, "*"), risk != ReadOnly && risk != Unclassified:
			return risk
		}
	}
	return Unclassified
}

// Named returns the gate of the rule with that name, or of "defaults".
func (p *Policy) Named(rule string) (Gate, bool) {
	for i := range p.rules {
		if p.rules[i].Gate.Rule == rule {
			return p.rules[i].Gate, true
		}
	}
	return Gate{}, false
}

// Default returns the gate for a call that meets no rule.
func (p *Policy) Default() Gate { return p.rules[len(p.rules)-1].Gate }

// Gates returns the gate of every rule in order, and then that of the defaults.
func (p *Policy) Gates() []Gate {
	gates := make([]Gate, 0, len(p.rules))
	for _, rule := range p.rules {
		gates = append(gates, rule.Gate)
	}
	return gates
}

// Hash is a hex SHA-256 of what the policy means. Comments, layout and the
// names of groups do not change it.
func (p *Policy) Hash() string { return p.hash }

// set returns names in order and without repeats.
func set(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

// Rule gives its Gate to the calls that it matches.
type Rule struct {
	// Tools, Agents and Servers hold patterns, in which * stands for any run of
	// characters and all else for itself. An empty list matches every name.
	Tools, Agents, Servers []string
	When                   *Condition // nil: always
	Gate                   Gate
	Line                   int // where its file states it, or 0
}

// Covers reports whether r certainly matches every call that other matches.
// It does not reason about conditions, beyond seeing that two are the same.
func (r Rule) Covers(other Rule) bool {
	return r.Gate.Within == nil && (r.When == nil || r.When.String() == other.When.String()) &&
		covers(r.Tools, other.Tools) && covers(r.Agents, other.Agents) && covers(r.Servers, other.Servers)
}

func (r Rule) selects(call Call) bool {
	return anyMatch(r.Tools, call.Tool) && anyMatch(r.Agents, call.Agent) && anyMatch(r.Servers, call.Server)
}

// covers reports whether the wide patterns match every name that the narrow ones do.
// It treats the narrow patterns as names: a * in one is matched only by a * in a wide one.
func covers(wide, narrow []string) bool {
	if len(narrow) == 0 {
		return anyMatch(wide, "*")
	}
	return !slices.ContainsFunc(narrow, func(pattern string) bool { return !anyMatch(wide, pattern) })
}

func anyMatch(patterns []string, name string) bool {
	return len(patterns) == 0 || slices.ContainsFunc(patterns, func(pattern string) bool { return match(pattern, name) })
}

// match is not path.Match, whose star stops at a slash.
func match(pattern, name string) bool {
	prefix, pattern, starred := strings.Cut(pattern, "*")
	if !starred {
		return name == prefix
	}
	name, found := strings.CutPrefix(name, prefix)
	for found {
		var part string
		if part, pattern, starred = strings.Cut(pattern, "*"); !starred {
			return strings.HasSuffix(name, part)
		}
		_, name, found = strings.Cut(name, part)
	}
	return false
}
