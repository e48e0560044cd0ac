package config

import (
	"slices"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
)

var approversFromKeys = []string{"server", "tool", "args", "pick", "among", "read_only"}

// approvers is members where somebody must be named, and one of them may be the requester.
func (v value) approvers() []policy.Member {
	items := v.nonEmptyList("name the groups or people who may decide")
	return lists.Distinct(slices.Concat(lists.Map(items, func(item value) []policy.Member {
		if _, isGroup := v.parser.groups[item.node.Value]; !isGroup && item.node.Value == string(policy.Requester) {
			return []policy.Member{policy.Requester}
		}
		return item.member()
	})...))
}

// readSelfApproval lets a rule that itself asks the requester have them decide, whatever it would
// inherit. That holds only for a verified requester, so SelfApproval stays as it is for any other.
func readSelfApproval(m mapping, gate *policy.Gate) {
	inherits := gate.Risk != policy.HighStakes
	gate.SelfApproval = m.get("self_approval").boolean(gate.SelfApproval && inherits)

	var own policy.Gate
	if m.has("approvers") {
		own.Stages = gate.Stages[:1]
	}
	if m.has("then") {
		own.Stages = slices.Concat(own.Stages, gate.Stages[1:])
	}
	if !m.has("self_approval") {
		gate.RequesterDecides = own.NamesRequester() || gate.RequesterDecides && inherits && gate.NamesRequester()
		return
	}
	if gate.RequesterDecides = false; own.NamesRequester() && !gate.SelfApproval {
		m.get("self_approval").fail("false forbids the requester to decide, yet they are named as an approver; remove one of the two")
	}
}

// checkEscalationToRequester refuses a level that could never do what it says.
func checkEscalationToRequester(m mapping, gate policy.Gate) {
	if m.has("escalate") && (policy.Gate{Escalate: gate.Escalate}).NamesRequester() && !gate.SelfApproval && !gate.RequesterDecides {
		m.get("escalate").fail("it names the requester, who may not decide under this rule; say self_approval: true, or name someone else")
	}
}

func readApproversFrom(v value, action policy.Action) *policy.ApproversFrom {
	if v.absent() {
		return nil
	}
	before := len(v.parser.problems)
	m := v.fields(approversFromKeys)
	m.need("pick", "say where the result names people, like result.email")
	from := &policy.ApproversFrom{Query: readQuery(m, "look-up", "pick")}
	if among := m.get("among"); !among.absent() {
		among.nonEmptyList("name the groups or people whom the look-up may name")
		from.Among = among.members()
	}
	if err := from.Check(); err != nil && len(v.parser.problems) == before {
		v.fail("%s", err)
	}
	if action == policy.Allow || action == policy.Deny {
		v.warn("is only made for a call that people decide, and this rule's action is %s; remove it, or say action: ask", action)
	}
	return from
}
