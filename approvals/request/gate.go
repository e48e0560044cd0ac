package request

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
)

// Match finds the gate that a policy gives the call when no budget has room.
func (c Call) Match(p *policy.Policy) policy.Gate { return c.MatchWithin(p, nil) }

// MatchWithin finds the gate that a policy gives the call, with this room in its budgets.
func (c Call) MatchWithin(p *policy.Policy, room policy.Room) policy.Gate {
	return c.match(p, c.Args, room, false)
}

func (c Call) match(p *policy.Policy, args []byte, room policy.Room, asked bool) policy.Gate {
	call := c.ForPolicy(args)
	call.Mask = func(object json.RawMessage, redact []string) json.RawMessage {
		return (&mask.Call{Redact: redact}).Arguments(object)
	}
	if call.Room, call.Asked = room, asked; c.Reserved() != "" { // it runs nothing, and so spends nothing
		call.Room, call.Asked = policy.Unspent, false
	}
	return maskCauses(fit(p, p.Match(call), c), args)
}

// maskCauses drops each quote that has a word which the masked arguments do not show. A secret is
// known by its place, which a quote has lost, so the quote itself cannot be masked.
func maskCauses(gate policy.Gate, args json.RawMessage) policy.Gate {
	if len(gate.Causes) == 0 {
		return gate
	}
	shown := lists.Join(jsonarg.Fields(args), " ", func(f jsonarg.Field) (text string) {
		_ = json.Unmarshal(mask.Argument(f.Name, f.Value, gate.Redact).JSON, &text) // only text is quoted
		return text
	})
	gate.Causes = slices.Clone(gate.Causes)
	for i, cause := range gate.Causes {
		if slices.ContainsFunc(strings.Fields(cause.Part), func(word string) bool { return word != "…" && !strings.Contains(shown, word) }) {
			gate.Causes[i].Part, gate.Causes[i].Masked = "", true
		}
	}
	return gate
}

// AddAliases gives the call its Aliases and UserGroups, if the policy needs them.
func (c *Call) AddAliases(facts *Facts, p *policy.Policy) (err error) {
	call := c.ForPolicy(nil)
	if p.NeedsAliases(call) {
		c.Aliases, err = facts.Aliases(call)
	}
	c.UserGroups = nil
	for _, group := range p.UserGroups(call) {
		fact := facts.get(Lookup{Group: string(group)})
		if err = errors.Join(err, fact.Err); fact.Err == nil {
			if c.UserGroups == nil {
				c.UserGroups = map[policy.Member][]string{}
			}
			c.UserGroups[group] = fact.Members
		}
	}
	return err
}

// match is the gate that today's policy gives the request with these arguments.
func (t *Transition) match(args []byte) policy.Gate {
	// A failed look-up must not put in doubt, or cancel, what was not in doubt before.
	if err := t.r.AddAliases(t.people.facts, t.policy); err != nil && t.r.Gate.Doubt == "" {
		t.people.err = err
	}
	r := t.r
	asked := !r.AskedAt.IsZero()
	gate := r.match(t.policy, args, t.used, asked)
	if asked && gate.Rule == r.Gate.Rule && gate.NoRoom == nil {
		gate.NoRoom = r.Gate.NoRoom // that is still why people were asked
	}
	return gate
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

// ownRuleGate is today's version of the request's own rule. Policy never approves
// what people have been asked about, so this stands in for a rule that allows.
func (t *Transition) ownRuleGate() policy.Gate {
	gate, ok := t.policy.Named(t.r.Gate.Rule)
	if !ok {
		gate = t.policy.Default()
	}
	gate.Action, gate.Undo = policy.Ask, nil
	return fit(t.policy, t.policy.ForRequester(gate, t.r.ForPolicy(nil)), t.r.Call)
}

// ownRuleGateFor is ownRuleGate in place of a gate that asks nobody, whose preconditions still apply.
func (t *Transition) ownRuleGateFor(met policy.Gate) policy.Gate {
	gate := t.ownRuleGate()
	if met.Rule != gate.Rule {
		gate.Preconditions = slices.Concat(gate.Preconditions, met.Preconditions)
	}
	return gate
}

// Regate brings an open request into line with a policy that has changed.
func (t *Transition) Regate() {
	if t.r.Open() && t.r.PolicyHash != t.policy.Hash() {
		if t.applyPolicy(); t.r.Open() {
			t.tally()
		}
	}
}

// applyPolicy puts the request under today's policy, and returns what that
// does with the call.
func (t *Transition) applyPolicy() policy.Action {
	r := t.r
	if r.PolicyHash == t.policy.Hash() && r.Gate.Action != policy.Deny && r.Attempts == 0 {
		return r.Gate.Action
	}
	return t.matchAgain()
}

// matchAgain is applyPolicy, even if the policy has not changed.
func (t *Transition) matchAgain() policy.Action {
	r := t.r
	// An undo stays under the rule that wrote it, whatever others say of its tool. So does a call without its arguments.
	gate := t.ownRuleGate()
	if r.Undoes == nil && !r.Erased() {
		gate = t.match(r.CurrentArgs())
	}
	action := gate.Action
	if action != policy.Ask && !r.AskedAt.IsZero() {
		gate = t.ownRuleGateFor(gate)
	}
	old := r.Gate
	t.adopt(t.lookUpApprovers(gate, r.CurrentArgs(), r.Revision))
	t.recordLookUps(old)
	if !slices.EqualFunc(old.Rules(), gate.Rules(), func(a, b policy.Gate) bool { return a.Rule == b.Rule }) {
		t.record("regated", byPolicy, Event{PolicyHash: r.PolicyHash, Approvers: names(r.Approvers())})
	}
	if action == policy.Deny && r.Status == Pending {
		t.withdraw(byPolicy, deniedNote)
	}
	t.cancelIfTooFew()
	return action
}

const deniedNote = "The policy has changed, and now denies this call."

// adopt gives the request another gate, and takes it to that gate's channel and approvers.
func (t *Transition) adopt(gate policy.Gate) {
	r := t.r
	old, asked := r.Gate, r.ownApprovers()
	// What one rule masked stays masked under the next.
	for _, path := range old.Redact {
		if !slices.Contains(gate.Redact, path) {
			gate.Redact = append(slices.Clip(gate.Redact), path)
		}
	}
	r.Gate, r.PolicyHash = maskCauses(gate, r.CurrentArgs()), t.policy.Hash()
	r.Stage, r.Level = min(r.Stage, len(gate.Stages)-1), min(r.Level, len(gate.Escalate))
	if !r.Open() {
		return
	}
	card, hasCard := r.Card()
	newcomers := slices.ContainsFunc(r.ownApprovers(), func(m policy.Member) bool { return !slices.Contains(asked, m) })
	elsewhere := gate.Channel != old.Channel && gate.Channel != card.Channel && card.ThreadTS == ""
	// A batch stays together while the config changes its one rule for all of its calls.
	leavesBatch := len(r.SharedCardIDs) > 0 && gate.Rule != old.Rule && !slices.Equal(r.ownApprovers(), asked)
	switch {
	case (elsewhere && (hasCard || gate.Rule != old.Rule)) || leavesBatch:
		for i := range r.Cards {
			r.Cards[i].Moved = true
		}
		r.SharedCardIDs = nil
	case newcomers && hasCard:
		t.notifyNewcomers()
	}
}

func names(members []policy.Member) []string {
	return lists.Map(members, func(member policy.Member) string { return string(member) })
}

const tooFewNote = "This call names no requester, so two different people must approve it, but "

// tooFew says, with the fix, that a gate needs more people of a rule than it has. Otherwise it returns "".
func (t *Transition) tooFew(gate policy.Gate) string {
	for _, rule := range gate.Rules() {
		if (policy.Gate{Stages: rule.Stages}).NamesRequester() {
			return fmt.Sprintf("The rule %q asks the requester, but this call has no verified requester who may decide it, and `defaults` name nobody else. "+
				"Use a key from `gatepost login`, or add an approver to `defaults`.", rule.Rule)
		}
	}
	if !gate.TwoPeople || !gate.Offers(policy.Approve) && !gate.Offers(policy.Edit) {
		return ""
	}
	for _, rule := range gate.Rules() {
		p := people{facts: t.people.facts} // its failure is not the transition's: where Slack cannot say, the request waits
		if rule.TwoPeople && !p.several(rule.Everyone(len(gate.Escalate))) && p.err == nil {
			return tooFewNote + fmt.Sprintf("the rule %q has only one approver. Send a requester, add an approver, "+
				"or set `unattended: true` for the agent if it acts for no person.", rule.Rule)
		}
	}
	return ""
}

// cancelIfTooFew ends a request that could only wait for its timeout.
func (t *Transition) cancelIfTooFew() {
	if t.r.Status == Pending {
		if problem := t.tooFew(t.r.Gate); problem != "" {
			t.withdraw(byPolicy, problem)
		}
	}
}

func (r *Request) cancelledForTooFew() bool {
	return r.Status == Cancelled && strings.HasPrefix(r.Note, tooFewNote)
}
