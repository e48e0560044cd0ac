// Package policy says which rule a tool call falls under. It is pure: the same
// policy and call always give the same [Gate].
//
// Rules are tried in order and the first match wins. A condition has three
// results, not two: where it cannot be evaluated, the call must satisfy every
// rule that it might have met, and is never allowed.
package policy

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

const defaultsName = "defaults"

// Call is what a policy knows of a tool call. Args, Context and Annotations
// are JSON objects; an absent one reads as empty.
type Call struct {
	Agent, Server, Tool, Requester string
	Args, Context, Annotations     json.RawMessage
	// Directors are the people who have directed a hosted run. Each is tried as the requester.
	Directors []string
	// Aliases give the other name of the requester and of each director: the email
	// for an id, the id for an email, or the same name for someone who has only one.
	// A condition that needs a missing one cannot be evaluated.
	Aliases map[string]string
}

// Policy is an ordered list of rules, and the gate for calls that meet none.
// It is immutable, and safe for concurrent use.
type Policy struct {
	rules    []Rule
	defaults Gate
	hash     string
	// unattended are the agents that act for no person.
	unattended []string
}

// New makes a policy of rules whose gates are complete and uniquely named. It
// names the gate of the defaults "defaults". The unattended agents act for no person.
func New(rules []Rule, defaults Gate, unattended ...string) (*Policy, error) {
	defaults.Rule = defaultsName
	p := &Policy{rules: slices.Clone(rules), defaults: defaults, unattended: set(unattended)}

	var problems []error
	named := map[string]bool{}
	for _, gate := range p.Gates() {
		if gate.Rule == "" || named[gate.Rule] {
			problems = append(problems, fmt.Errorf("rule %q needs a name of its own", gate.Rule))
		}
		named[gate.Rule] = true
		if err := gate.check(); err != nil {
			problems = append(problems, fmt.Errorf("rule %q: %w", gate.Rule, err))
		}
	}
	if len(problems) > 0 {
		return nil, errors.Join(problems...)
	}

	for i, rule := range p.rules {
		if rule.Gate.GrantFor > 0 {
			scope := sha256.Sum256(fmt.Appendf(nil, "%q", []any{set(rule.Tools), set(rule.Agents), set(rule.Servers), rule.When.String()}))
			p.rules[i].Gate.Scope = hex.EncodeToString(scope[:8])
		}
	}

	digest := sha256.New()
	encoder := json.NewEncoder(digest)
	for _, rule := range append(slices.Clip(p.rules), Rule{Gate: defaults}) {
		meaning := []any{set(rule.Tools), set(rule.Agents), set(rule.Servers), rule.When.String(), rule.Gate, p.unattended}
		if err := encoder.Encode(meaning); err != nil {
			return nil, fmt.Errorf("hash the policy: %w", err)
		}
	}
	p.hash = hex.EncodeToString(digest.Sum(nil))
	return p, nil
}

// Requesters lists the requester, even an empty one, and then the other directors.
func (c Call) Requesters() []string {
	others := slices.DeleteFunc(slices.Clone(c.Directors), func(id string) bool { return id == c.Requester })
	return append([]string{c.Requester}, others...)
}

// Match returns the gate for a call.
func (p *Policy) Match(call Call) Gate {
	var candidates []Rule
	doubt, as := "", call
	for _, as.Requester = range call.Requesters() {
		met, why := p.candidates(as)
		for _, rule := range met {
			if !slices.ContainsFunc(candidates, func(known Rule) bool { return known.Gate.Rule == rule.Gate.Rule }) {
				rule.Gate = p.ForRequester(rule.Gate, call)
				candidates = append(candidates, rule)
			}
		}
		doubt = cmp.Or(doubt, why)
	}
	if len(candidates) == 1 && doubt == "" {
		return candidates[0].Gate
	}
	return p.ForRequester(combine(candidates, doubt), call)
}

// candidates lists the first rule that the call certainly matches, after those
// above it that it might match, or that a command in its script does.
func (p *Policy) candidates(call Call) (rules []Rule, doubt string) {
	var variables map[string]any
	for _, rule := range p.rules {
		if !rule.selects(call) {
			continue
		}
		if rule.When == nil {
			return append(rules, rule), doubt
		}
		if variables == nil {
			variables = variablesOf(call)
		}
		holds, err := rule.When.holds(variables)
		if holds {
			return append(rules, rule), doubt
		}
		if err == nil && !rule.Gate.Action.RunsAtOnce() {
			holds, err = variables[scriptsVariable].(*scripts).meet(rule.When, variables)
		}
		if holds || err != nil {
			rules = append(rules, rule)
		}
		if err != nil && doubt == "" {
			doubt = fmt.Sprintf("The condition of rule %q could not be evaluated: %s.", rule.Gate.Rule, err)
		}
	}
	return append(rules, Rule{Gate: p.defaults}), doubt
}

// ForRequester makes a gate that forbids self-approval need two people, if the
// call names no requester and its agent may have one.
func (p *Policy) ForRequester(gate Gate, call Call) Gate {
	if gate.SelfApproval || gate.TwoPeople || call.Requester != "" || slices.Contains(p.unattended, call.Agent) {
		return gate
	}
	if gate.TwoPeople = true; gate.votes() == 1 {
		gate.Stages = []Stage{{Approvers: gate.Stages[0].Approvers, Quorum: 2}}
	}
	return gate
}

// NeedsAliases reports whether the call's gate may depend on its Aliases.
func (p *Policy) NeedsAliases(call Call) bool {
	return slices.ContainsFunc(p.rules, func(rule Rule) bool { return rule.When.Reads("requester") && rule.selects(call) })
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

// Named returns the gate of the rule with that name, or of "defaults".
func (p *Policy) Named(rule string) (Gate, bool) {
	for i := range p.rules {
		if p.rules[i].Gate.Rule == rule {
			return p.rules[i].Gate, true
		}
	}
	if rule == defaultsName {
		return p.defaults, true
	}
	return Gate{}, false
}

// Default returns the gate for a call that meets no rule.
func (p *Policy) Default() Gate { return p.defaults }

// Gates returns the gate of every rule in order, and then that of the defaults.
func (p *Policy) Gates() []Gate {
	gates := make([]Gate, 0, len(p.rules)+1)
	for _, rule := range p.rules {
		gates = append(gates, rule.Gate)
	}
	return append(gates, p.defaults)
}

// Hash is a hex SHA-256 of what the policy means. Comments, layout and the
// names of groups do not change it.
func (p *Policy) Hash() string { return p.hash }

// set returns names in order and without repeats.
func set(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }
