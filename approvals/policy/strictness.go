package policy

import (
	"cmp"
	"errors"
	"reflect"
	"slices"
)

var (
	actionRank = map[Action]int{Allow: 1, Review: 2, Ask: 3, Deny: 4}
	riskRank   = map[Risk]int{ReadOnly: 1, SoftWrite: 2, Unclassified: 3, Irreversible: 3, HighStakes: 4}
)

// combine makes the gate for a call that meets, or might meet, all of candidates.
// It is the strictest of them, or the first of equals, with the safeguards of the
// others, and the approvers of those that have a condition: a catch-all adds nobody.
func combine(candidates []Rule, doubt string) Gate {
	gate := slices.MaxFunc(candidates, func(a, b Rule) int {
		return cmp.Or(
			cmp.Compare(actionRank[a.Gate.Action], actionRank[b.Gate.Action]),
			cmp.Compare(riskRank[a.Gate.Risk], riskRank[b.Gate.Risk]),
			cmp.Compare(a.Gate.votes(), b.Gate.votes()),
		)
	}).Gate
	if gate.Action.RunsAtOnce() && doubt != "" {
		gate.Action, gate.Undo = Ask, nil
	}
	gate.Doubt, gate.GrantFor, gate.Preconditions = doubt, 0, nil
	for _, rule := range candidates {
		other := rule.Gate
		gate.Redact = set(slices.Concat(gate.Redact, other.Redact))
		for _, check := range other.Preconditions {
			if !slices.ContainsFunc(gate.Preconditions, check.equal) {
				gate.Preconditions = append(gate.Preconditions, check)
			}
		}
		if gate.Action != Ask || other.Action != Ask {
			continue
		}
		gate.addSafeguards(other)
		if rule.When != nil && !slices.ContainsFunc(gate.Rules(), other.samePeople) {
			gate.Also, gate.TwoPeople = append(gate.Also, other), gate.TwoPeople || other.TwoPeople
			if gate.Notify == NotifyNone {
				gate.Notify = other.Notify
			}
		}
	}
	return gate
}

func (g Gate) samePeople(other Gate) bool {
	return g.Channel == other.Channel && reflect.DeepEqual(g.Stages, other.Stages) && reflect.DeepEqual(g.Escalate, other.Escalate)
}

// addSafeguards takes from the gate whatever other does not permit.
func (g *Gate) addSafeguards(other Gate) {
	g.SelfApproval, g.Idempotent = g.SelfApproval && other.SelfApproval, g.Idempotent && other.Idempotent
	g.RequireReason, g.Queued = g.RequireReason || other.RequireReason, g.Queued && other.Queued
	g.ValidFor = min(g.ValidFor, other.ValidFor)

	if len(g.Editable) == 0 {
		g.Editable = other.Editable
	}
	limited := len(g.Editable) > 0
	g.Editable = slices.DeleteFunc(slices.Clone(g.Editable), func(name string) bool { return !other.MayEdit(name) })
	both := slices.DeleteFunc([]Decision{Approve, Edit, Reject, Respond}, func(d Decision) bool {
		if d == Reject { // saying no is always safe
			return !g.Offers(d) && !other.Offers(d)
		}
		return !g.Offers(d) || !other.Offers(d) || d == Edit && limited && len(g.Editable) == 0
	})
	if g.Decisions = both; len(both) == 0 {
		g.Decisions = []Decision{Reject}
	}
}

func (g Gate) votes() int {
	total := 0
	for _, stage := range g.Stages {
		total += stage.Quorum
	}
	return total
}

// check refuses a gate that would let a call through, or strand it, by omission.
func (g Gate) check() error {
	switch {
	case actionRank[g.Action] == 0:
		return errors.New("its action is not allow, review, ask or deny")
	case riskRank[g.Risk] == 0:
		return errors.New("its risk is unknown")
	case g.Action.RunsAtOnce() && (g.Risk == Irreversible || g.Risk == HighStakes):
		return errors.New("an irreversible or high-stakes call cannot be allowed, nor reviewed afterwards")
	case (g.Action == Review) != (g.Undo != nil):
		return errors.New("the action review needs an Undo, and no other action has one")
	case len(g.Stages) == 0 || slices.ContainsFunc(g.Stages, func(s Stage) bool { return len(s.Approvers) == 0 || s.Quorum < 1 }):
		return errors.New("it needs a stage, and each stage needs approvers and a quorum")
	case g.Channel == "" || len(g.Decisions) == 0:
		return errors.New("it needs a channel and decisions")
	case g.Timeout <= 0 || g.ValidFor <= 0 || g.Lease <= 0:
		return errors.New("its Timeout, ValidFor and Lease must be positive")
	}
	problems := []error{CheckTitle(g.Title)}
	for _, check := range g.Preconditions {
		problems = append(problems, check.Check())
	}
	if g.Undo != nil {
		problems = append(problems, g.Undo.Check("args", "result"))
	}
	return errors.Join(problems...)
}
