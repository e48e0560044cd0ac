package replay

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/internal/base/figures"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
	"github.com/gatepost-bot/gatepost/internal/base/terminal"
	"github.com/gatepost-bot/gatepost/internal/report/history"
)

// Weakened is the calls of a tool that the new policy guards less well, in the same way.
type Weakened struct {
	Tool string `json:"tool"`
	// WasRule is the rule that they had, and Rule that of the new policy.
	WasRule  string   `json:"was_rule"`
	Rule     string   `json:"rule"`
	How      []string `json:"how"`
	Requests []string `json:"requests"`
}

func (w Weakened) String() string {
	rules := fmt.Sprintf(`from the rule "%s" to "%s"`, w.WasRule, w.Rule)
	if w.Rule == w.WasRule {
		rules = fmt.Sprintf(`under the rule "%s"`, w.Rule)
	}
	return fmt.Sprintf("%s, %s: %s", w.Tool, rules, strings.Join(w.How, ", "))
}

// weakenings are kept by their String.
type weakenings map[string]*Weakened

func (all weakenings) add(e history.Entry, proposed policy.Call, candidate *policy.Policy) {
	if e.PolicyHash == candidate.Hash() && candidate.Budgets() != nil {
		return // any difference comes of what was spent before the period
	}
	w := compare(e, proposed, candidate)
	if w.How == nil || e.Erased() {
		return
	}
	if all[w.String()] == nil && len(all) >= maxChanges {
		w.Tool = otherTools
	}
	if all[w.String()] == nil {
		all[w.String()] = &w
	}
	known := all[w.String()]
	known.Requests = append(known.Requests, e.ID)
}

func (all weakenings) list() []Weakened {
	list := make([]Weakened, 0, len(all))
	for _, w := range all {
		list = append(list, *w)
	}
	slices.SortFunc(list, func(a, b Weakened) int {
		return cmp.Or(len(b.Requests)-len(a.Requests), cmp.Compare(a.String(), b.String()))
	})
	return list
}

// compare holds a request's last gate against the one that the candidate gives its last arguments.
func compare(e history.Entry, proposed policy.Call, candidate *policy.Policy) Weakened {
	call := e.Call
	call.Aliases, call.UserGroups = proposed.Aliases, proposed.UserGroups
	gate := call.MatchWithin(candidate, proposed.Room)
	redact := gate.Redact
	if e.Edited != nil {
		call.Args = e.Edited
		edited := call.MatchWithin(candidate, proposed.Room)
		if edited.Action.RunsAtOnce() && edited.Shares != nil { // no budget lets a call run in place of people who were asked
			edited = call.Match(candidate)
		}
		if redact = slices.Concat(redact, edited.Redact); !edited.Action.RunsAtOnce() { // otherwise it keeps its rule
			gate = edited
		}
	}
	w := Weakened{Tool: mask.Name(e.Tool), WasRule: mask.Name(e.Gate.Rule), Rule: mask.Name(gate.Rule)}
	note := func(weaker bool, how string) {
		if weaker {
			w.How = append(w.How, how)
		}
	}
	was := e.Gate
	note(was.Action == policy.Deny && gate.Action != policy.Deny, "no longer denied")
	note(was.Action == policy.Ask && gate.Action.RunsAtOnce(), "no longer asked")
	note(was.Action == policy.Review && gate.Action == policy.Allow, "no longer reviewed")
	note((gate.Action.RunsAtOnce() || gate.Action == was.Action && gate.NoRoom == nil) && slices.ContainsFunc(was.Shares, func(old policy.Share) bool {
		return !slices.ContainsFunc(gate.Shares, func(share policy.Share) bool { return share.Budget == old.Budget })
	}), "a lost budget")
	if was.Action == policy.Ask && gate.Action == policy.Ask {
		gate, sameLookUps := withLookedUp(gate, was)
		note(!sameLookUps, "a new or wider look-up of approvers")
		note(!subset(gate.Deputies, was.Deputies), "more deputies")
		fewer := votesOf(gate) < votesOf(was)
		note(fewer, "fewer votes")
		note(!subset(everyone(gate), everyone(was)) || !fewer && !keepsStages(gate, was), "other approvers")
		note(gate.SelfApproval && !was.SelfApproval, "self-approval")
		note(gate.Grantable() && (!was.Grantable() || gate.GrantFor > was.GrantFor), "longer grants")
		note(was.RequireReason && !gate.RequireReason, "no reason needed")
		note(was.Risk == policy.HighStakes && gate.Risk != policy.HighStakes, "no confirmation")
		note(gate.Offers(policy.Approve) && !was.Offers(policy.Approve) || editsMore(gate, was), "more decisions")
		note(gate.ValidFor > was.ValidFor, "longer approvals")
		note(slices.ContainsFunc(was.Previews, func(old policy.Preview) bool {
			return !slices.ContainsFunc(gate.Previews, func(p policy.Preview) bool { return p.Query.Equal(old.Query) && (old.Unpinned || !p.Unpinned) })
		}), "a lost preview")
		note(gate.Idempotent && !was.Idempotent && votesOf(gate) > 1, "one vote to run it again")
	}
	note(gate.Action != policy.Deny && slices.ContainsFunc(was.Preconditions, func(check policy.Precondition) bool {
		return !slices.ContainsFunc(gate.Preconditions, check.Equal)
	}), "a lost precondition")
	note(showsMore(e.Args, redact, was.Redact) || showsMore(e.Edited, redact, was.Redact) || showsMore(e.Meta, redact, was.Redact), "a lost mask")
	return w
}

// withLookedUp gives the gate the people whom its look-ups would name, since a replay makes
// none. It reports false if it has one that could name someone whom the old gate's could not.
func withLookedUp(gate, was policy.Gate) (_ policy.Gate, same bool) {
	rules, same := gate.Rules(), true
	for i, rule := range rules {
		from := rule.ApproversFrom
		if from == nil {
			continue
		}
		j := slices.IndexFunc(was.Rules(), func(old policy.Gate) bool {
			had := old.ApproversFrom
			return had != nil && had.Equal(from.Query) && (had.Among == nil || from.Among != nil && subset(from.Among, had.Among))
		})
		if j < 0 {
			same = false
		} else if old := was.Rules()[j]; old.Personal {
			rules[i].Stages = slices.Clone(rule.Stages)
			rules[i].Stages[0].Approvers = old.Stages[0].Approvers
		}
	}
	rules[0].Also = rules[1:]
	return rules[0], same
}

// editsMore reports whether people could edit an argument that they could not before.
func editsMore(gate, was policy.Gate) bool {
	if !gate.Offers(policy.Edit) {
		return false
	}
	if len(gate.Editable) == 0 { // every argument
		return !was.Offers(policy.Edit) || len(was.Editable) > 0
	}
	return slices.ContainsFunc(gate.Editable, func(name string) bool { return !was.MayEdit(name) })
}

func stagesOf(gate policy.Gate) (stages []policy.Stage) {
	for _, rule := range gate.Rules() {
		stages = append(stages, rule.Stages...)
	}
	return stages
}

func votesOf(gate policy.Gate) (votes int) {
	for _, stage := range stagesOf(gate) {
		votes += stage.Quorum
	}
	return votes
}

func everyone(gate policy.Gate) (members []policy.Member) {
	for _, rule := range gate.Rules() {
		members = append(members, rule.Everyone(len(rule.Escalate))...)
	}
	return members
}

func subset(some, all []policy.Member) bool {
	return !slices.ContainsFunc(some, func(member policy.Member) bool { return !slices.Contains(all, member) })
}

// keepsStages reports whether the people of each old stage must still give as many votes.
// Two from support or finance is weaker than one from support and then one from finance.
func keepsStages(gate, was policy.Gate) bool {
	return !slices.ContainsFunc(stagesOf(was), func(old policy.Stage) bool {
		for _, stage := range stagesOf(gate) {
			if subset(stage.Approvers, old.Approvers) {
				old.Quorum -= stage.Quorum
			}
		}
		return old.Quorum > 0
	})
}

// showsMore reports whether the old masks hid something of these values that the new ones leave to be seen.
func showsMore(values json.RawMessage, redact, old []string) bool {
	if values == nil || !slices.ContainsFunc(old, func(path string) bool { return !slices.Contains(redact, path) }) {
		return false
	}
	fields := jsonarg.Fields(values)
	return !slices.EqualFunc(mask.Arguments(fields, redact), mask.Arguments(fields, slices.Concat(redact, old)),
		func(a, b *mask.Value) bool { return bytes.Equal(a.JSON, b.JSON) })
}

const listedIDs = 50

func weakenedText(width int, list []Weakened) string {
	const heading = "Would be guarded less well: "
	if len(list) == 0 {
		return heading + "none\n"
	}
	var total int
	var out strings.Builder
	for _, w := range list {
		total += len(w.Requests)
		listed := strings.Join(w.Requests[:min(len(w.Requests), listedIDs)], " ")
		if left := len(w.Requests) - listedIDs; left > 0 {
			listed += fmt.Sprintf(" … and %s more, which --json lists", figures.Number(left))
		}
		_ = terminal.Fields(&out, width, []terminal.Field{{Name: "  change", Value: w.String()}, {Name: "  requests", Value: listed}}) // a Builder never fails
	}
	return heading + figures.Count(total, "call") + "\n" + out.String()
}
