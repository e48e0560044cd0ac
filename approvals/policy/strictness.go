package policy

import (
	"cmp"
	"errors"
	"slices"
)

var (
	actionRank = map[Action]int{Allow: 1, Review: 2, Ask: 3, Deny: 4}
	riskRank   = map[Risk]int{ReadOnly: 1, SoftWrite: 2, Unclassified: 3, Irreversible: 3, HighStakes: 4}
)

// strictest picks the gate for a call that might have met any of candidates.
// Of equals it takes the first.
func strictest(candidates []Gate, doubt string) Gate {
	gate := slices.MaxFunc(candidates, func(a, b Gate) int {
		return cmp.Or(
			cmp.Compare(actionRank[a.Action], actionRank[b.Action]),
			cmp.Compare(riskRank[a.Risk], riskRank[b.Risk]),
			cmp.Compare(a.votes(), b.votes()),
		)
	})
	if gate.Action.RunsAtOnce() {
		gate.Action, gate.Undo = Ask, nil
	}
	var redact []string
	gate.Preconditions = nil
	for _, candidate := range candidates {
		redact = append(redact, candidate.Redact...)
		for _, check := range candidate.Preconditions {
			if !slices.ContainsFunc(gate.Preconditions, check.equal) {
				gate.Preconditions = append(gate.Preconditions, check)
			}
		}
	}
	gate.Redact, gate.Doubt = set(redact), doubt
	return gate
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
