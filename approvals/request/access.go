package request

import (
	"slices"
)

// AwaitsDecisionOf reports whether the request waits for a decision that this person can make.
func (t *Transition) AwaitsDecisionOf(person Person) bool {
	if t.r.Open() {
		t.applyPolicy()
	}
	return t.r.Open() && !t.r.votedBy(person) && t.objection(t.people.identify(person)) == nil
}

// VisibleTo reports whether a person asked for the call, has decided it, or is one of its
// approvers today. An answer under review is held back from the very person who asked for it.
func (t *Transition) VisibleTo(person Person) bool {
	r := t.r
	person = t.people.identify(person)
	if r.Decision != nil && slices.ContainsFunc(r.Decision.By, func(by Person) bool { return by.ID == person.ID }) ||
		slices.ContainsFunc(r.Askers(), person.is) && r.Reserved() != ReviewOutput {
		return true
	}
	gate, level := r.Gate, r.Level
	if today, named := t.policy.Named(gate.Rule); r.Open() {
		t.applyPolicy()
		gate = r.Gate
	} else if named { // otherwise its rule is gone, and no other rule's approvers ever saw it
		for _, other := range gate.Also {
			if other, named := t.policy.Named(other.Rule); named {
				today.Also = append(today.Also, other)
			}
		}
		gate = fit(t.policy, today, r.Call)
	}
	return t.people.admits(person, allApprovers(gate, level))
}

// ShowOrigin refuses, and audits, anyone but the approvers of the request's rule. What an
// agent had read is not for a requester's eyes, nor for everyone who sees the card.
func (t *Transition) ShowOrigin(person Person) error {
	if t.r.Open() {
		t.applyPolicy()
	}
	gate := t.ownRuleGate()
	gate.Addressee = ""
	if person = t.people.identify(person); t.people.admits(person, allApprovers(gate, t.r.Level)) {
		return nil
	}
	return t.refuseAndAudit(person, Refuse(Forbidden, "Only the approvers under the rule %q may see what the agent had read.", gate.Rule))
}
