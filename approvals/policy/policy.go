// Package policy says which rule a tool call falls under. It is pure: the same
// policy and call always give the same [Gate].
//
// Rules are tried in order and the first match wins. A condition has three
// results, not two: where it cannot be evaluated, the call gets the strictest
// of the gates that it might have met, and is never allowed.
package policy

import (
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
}

// Policy is an ordered list of rules, and the gate for calls that meet none.
// It is immutable, and safe for concurrent use.
type Policy struct {
	rules    []Rule
	defaults Gate
	hash     string
}

// New makes a policy of rules whose gates are complete and uniquely named. It
// names the gate of the defaults "defaults".
func New(rules []Rule, defaults Gate) (*Policy, error) {
	defaults.Rule = defaultsName
	p := &Policy{rules: slices.Clone(rules), defaults: defaults}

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
		meaning := []any{set(rule.Tools), set(rule.Agents), set(rule.Servers), rule.When.String(), rule.Gate}
		if err := encoder.Encode(meaning); err != nil {
			return nil, fmt.Errorf("hash the policy: %w", err)
		}
	}
	p.hash = hex.EncodeToString(digest.Sum(nil))
	return p, nil
}

// Match returns the gate for a call.
func (p *Policy) Match(call Call) Gate {
	var (
		variables map[string]any
		doubted   []Gate
		doubt     string
	)
	certain := p.defaults
	for _, rule := range p.rules {
		if !rule.selects(call) {
			continue
		}
		if rule.When != nil {
			if variables == nil {
				variables = variablesOf(call)
			}
			holds, err := rule.When.holds(variables)
			if err != nil {
				if doubted = append(doubted, rule.Gate); doubt == "" {
					doubt = fmt.Sprintf("The condition of rule %q could not be evaluated: %s.", rule.Gate.Rule, err)
				}
				continue
			}
			if !holds {
				continue
			}
		}
		certain = rule.Gate
		break
	}
	if doubted == nil {
		return certain
	}
	return strictest(append(doubted, certain), doubt)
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
