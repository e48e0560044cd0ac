package approvals

import (
	"slices"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
)

// match finds the gate for a call with these arguments.
func match(p *policy.Policy, call Call, args []byte) policy.Gate {
	return fit(p, p.Match(call.ForPolicy(args)), call)
}

// match is the gate that today's policy gives the request with these arguments.
func (t *transition) match(args []byte) policy.Gate {
	// A failed look-up must not put in doubt, or cancel, what was not in doubt before.
	if err := t.r.findAliases(t.roster.ctx, t.roster.directory, t.policy); err != nil && t.r.Gate.Doubt == "" {
		t.roster.err = err
	}
	return match(t.policy, t.r.Call, args)
}

// ForPolicy is what a policy knows of the call, with these arguments.
func (c Call) ForPolicy(args []byte) policy.Call {
	return policy.Call{
		Agent: c.Agent, Server: c.Server, Tool: c.Tool, Requester: c.Requester, Directors: c.Directors, Aliases: c.Aliases,
		Args: args, Context: c.Context, Annotations: c.Annotations,
	}
}

// fit adapts a rule's gate to a request that is not an agent's ordinary call.
func fit(p *policy.Policy, gate policy.Gate, call Call) policy.Gate {
	switch {
	case call.Undoes != nil:
		return fitUndo(gate)
	case call.Reserved() != "":
		return fitReserved(p, gate, call)
	default:
		return gate
	}
}

// keptGate is today's version of the request's own rule. Policy never approves
// what people have been asked about, so this stands in for a rule that allows.
func (t *transition) keptGate() policy.Gate {
	gate, ok := t.policy.Named(t.r.Gate.Rule)
	if !ok {
		gate = t.policy.Default()
	}
	gate.Action, gate.Undo = policy.Ask, nil
	return fit(t.policy, t.policy.ForRequester(gate, t.r.ForPolicy(nil)), t.r.Call)
}

// keptGateFor is keptGate in place of a gate that asks nobody, whose preconditions still apply.
func (t *transition) keptGateFor(met policy.Gate) policy.Gate {
	gate := t.keptGate()
	if met.Rule != gate.Rule {
		gate.Preconditions = slices.Concat(gate.Preconditions, met.Preconditions)
	}
	return gate
}

// consultPolicy puts the request under today's policy, and returns what that
// does with the call.
func (t *transition) consultPolicy() policy.Action {
	r := t.r
	if r.PolicyHash == t.policy.Hash() && r.Gate.Action != policy.Deny && r.Attempts == 0 {
		return r.Gate.Action
	}
	// An undo stays under the rule that wrote it, whatever others say of its tool.
	gate := t.keptGate()
	if r.Undoes == nil {
		gate = t.match(r.CurrentArgs())
	}
	action := gate.Action
	if action != policy.Ask && !r.AskedAt.IsZero() {
		gate = t.keptGateFor(gate)
	}
	rules := r.Gate.Rules()
	t.adopt(gate)
	if !slices.EqualFunc(rules, gate.Rules(), func(a, b policy.Gate) bool { return a.Rule == b.Rule }) {
		t.record("regated", byPolicy, audit.Row{PolicyHash: r.PolicyHash, Approvers: names(r.Approvers())})
	}
	if action == policy.Deny && r.Status == Pending {
		t.withdraw(byPolicy, deniedNote)
	}
	t.cancelIfTooFew()
	return action
}

const deniedNote = "The policy has changed, and now denies this call."

// adopt gives the request another gate, and takes it to that gate's channel and approvers.
func (t *transition) adopt(gate policy.Gate) {
	r := t.r
	old, called := r.Gate, r.Approvers()
	// What one rule masked stays masked under the next.
	for _, path := range old.Redact {
		if !slices.Contains(gate.Redact, path) {
			gate.Redact = append(slices.Clip(gate.Redact), path)
		}
	}
	r.Gate, r.PolicyHash = gate, t.policy.Hash()
	r.Stage, r.Level = min(r.Stage, len(gate.Stages)-1), min(r.Level, len(gate.Escalate))
	if !r.Open() {
		return
	}
	card, hasCard := r.Card()
	newcomers := slices.ContainsFunc(r.Approvers(), func(m policy.Member) bool { return !slices.Contains(called, m) })
	elsewhere := gate.Channel != old.Channel && gate.Channel != card.Channel && card.ThreadTS == ""
	// A batch stays together while the config changes its one rule for all of its calls.
	leavesBatch := len(r.Mates) > 0 && gate.Rule != old.Rule && !slices.Equal(r.Approvers(), called)
	switch {
	case (elsewhere && (hasCard || gate.Rule != old.Rule)) || leavesBatch:
		for i := range r.Cards {
			r.Cards[i].Moved = true
		}
		r.Mates = nil
	case newcomers && hasCard:
		t.callNewcomers()
	}
}

func names(members []policy.Member) []string {
	list := make([]string, len(members))
	for i, member := range members {
		list[i] = string(member)
	}
	return list
}
