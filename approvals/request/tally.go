package request

import (
	"slices"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
)

// Tally is how far the votes have come under one of the rules that a request must satisfy.
type Tally struct {
	Rule   string
	Stages []StageTally
	// Open is the first stage that lacks a vote, or else the last.
	Open int
	// Done is set once the rule has its votes, while another still waits.
	Done bool
}

// StageTally is a stage, with everyone whom escalation has added, and the people whose votes count in it.
type StageTally struct {
	policy.Stage
	Voters []Person
}

func (s StageTally) short() bool { return len(s.Voters) < s.Quorum }

func (t Tally) short() bool { return t.Stages[t.Open].short() }

// Tallies has one tally for each of the gate's rules.
func (r *Request) Tallies() []Tally {
	rules := r.Gate.Rules()
	if r.Attempts > 0 && r.Gate.Idempotent && r.Decision != nil {
		// To repeat what is safe to repeat takes one approver who cannot be the requester.
		anyone := policy.Stage{Approvers: allApprovers(r.Gate, r.Level), Quorum: 1}
		if r.Gate.TwoPeople {
			anyone.Quorum = 2
		}
		rules = []policy.Gate{{Rule: r.Gate.Rule, Stages: []policy.Stage{anyone}}}
	}
	tallies := make([]Tally, len(rules))
	for i, rule := range rules {
		stages := make([]StageTally, len(rule.Stages))
		for j, stage := range rule.Stages {
			stages[j].Stage = policy.Stage{Approvers: rule.Approvers(j, r.Level), Quorum: stage.Quorum}
			for _, vote := range r.Votes {
				if countsIn := append([]int{vote.Stage}, vote.Also...); i < len(countsIn) && countsIn[i] == j {
					stages[j].Voters = append(stages[j].Voters, vote.By)
				}
			}
		}
		open := slices.IndexFunc(stages, StageTally.short)
		if open < 0 {
			open = len(stages) - 1
		}
		tallies[i] = Tally{Rule: rule.Rule, Stages: stages, Open: open}
	}
	for i := range tallies {
		tallies[i].Done = !tallies[i].short() && slices.ContainsFunc(tallies, Tally.short)
	}
	return tallies
}

// WaitingStages yields each rule that still needs a vote, with its open stage.
func (r *Request) WaitingStages(yield func(rule policy.Gate, stage int) bool) {
	if len(r.Gate.Also) == 0 {
		yield(r.Gate, r.Stage)
		return
	}
	tallies := r.Tallies()
	for i, rule := range r.Gate.Rules() {
		tally := tallies[min(i, len(tallies)-1)] // an idempotent retry has one for all
		if !tally.Done && !yield(rule, tally.Open) {
			return
		}
	}
}

// Approvers lists who may vote now, deputies included.
func (r *Request) Approvers() []policy.Member { return append(r.ownApprovers(), r.Deputies()...) }

// ownApprovers lists who may vote now in their own right.
func (r *Request) ownApprovers() (members []policy.Member) {
	for rule, stage := range r.WaitingStages {
		members = append(members, rule.Approvers(stage, r.Level)...)
	}
	return lists.Distinct(members)
}

// Newcomers lists the people whom the latest escalation added.
func (r *Request) Newcomers() (members []policy.Member) {
	if r.Level == 0 {
		return r.Approvers()
	}
	for rule := range r.WaitingStages {
		if r.Level <= len(rule.Escalate) {
			members = append(members, rule.Escalate[r.Level-1].Approvers...)
		}
	}
	return lists.Distinct(members)
}

// Called lists whom a card or a reminder calls on: the person that a question
// is put to, or else, and once it has escalated, all who may decide. It leaves
// out those who are away, unless nobody else is left.
func (r *Request) Called() []policy.Member {
	if r.Gate.Addressee != "" && r.Level == 0 {
		return []policy.Member{r.Gate.Addressee}
	}
	if r.AllAway {
		return r.Approvers()
	}
	return slices.DeleteFunc(r.Approvers(), r.isAway)
}

func allApprovers(gate policy.Gate, level int) (members []policy.Member) {
	for _, rule := range gate.Rules() {
		members = append(members, rule.Everyone(level)...)
	}
	return lists.Distinct(members)
}

// eligible reports whether the person may vote as one of members. A deputy has the rights of the absent person, and no more.
func (t *Transition) eligible(person Person, members []policy.Member) bool {
	if person.For.ID != "" {
		if !t.eligible(person.For.Person(), members) {
			return false
		}
		members = t.r.Gate.Deputies
	}
	return t.people.admits(person, members) && (t.r.Gate.SelfApproval || !t.people.asked(person, t.r.Call))
}

// tally counts each vote, under each rule, in the first stage that admits its voter
// today and still needs a vote. So a person counts once under a rule, and may count
// under several. It drops the votes that count nowhere, sets the open stage, and
// reports whether every stage is complete.
func (t *Transition) tally() (complete bool) {
	r := t.r
	votes := r.Votes
	r.Votes = nil
	for _, vote := range votes {
		var countsIn []int
		for _, tally := range r.Tallies() {
			countsIn = append(countsIn, slices.IndexFunc(tally.Stages, func(stage StageTally) bool {
				return stage.short() && t.eligible(vote.By, stage.Approvers)
			}))
		}
		if vote.Stage, vote.Also = countsIn[0], append([]int(nil), countsIn[1:]...); slices.Max(countsIn) >= 0 {
			r.Votes = append(r.Votes, vote)
		}
	}
	tallies := r.Tallies()
	r.Stage = tallies[0].Open
	return !slices.ContainsFunc(tallies, Tally.short)
}

// vote counts an admitted person's approval, and reports whether it was the last one needed.
func (t *Transition) vote(person Person, reason string) (complete bool, err error) {
	r := t.r
	if r.AwaitsPreviews() {
		return false, errPreviewsDue
	}
	if r.votedBy(person) {
		// A lowered quorum completes no request by itself, but the next click does.
		if t.tally() {
			return true, nil
		}
		if !slices.ContainsFunc(r.Votes, func(vote Vote) bool { return vote.By.ID == person.ID }) {
			return false, Refuse(Stale, "Your deputy has approved for you, and you share one vote. The request needs someone else's too.")
		}
		return false, Refuse(Stale, "Your approval already counts. The request needs someone else's too.")
	}
	before := r.Tallies()
	if !slices.ContainsFunc(before, func(tally Tally) bool { return t.awaits(tally, person) }) {
		return false, t.refuseAndAudit(person, Refuse(Forbidden, "You approve at another stage of this request."))
	}
	if t.neededLater(person) {
		return false, Refuse(Stale, "A later stage cannot do without you, and a person counts once. Leave this stage to the others.")
	}
	r.Votes = append(r.Votes, Vote{By: person, At: t.now, Reason: reason})
	complete = t.tally()
	if !complete || len(r.Votes) > 1 {
		t.record("voted", person, Event{Message: reason})
	}
	if !complete && !slices.EqualFunc(before, r.Tallies(), func(a, b Tally) bool { return a.Open == b.Open }) {
		t.notifyNewcomers()
	}
	return complete, nil
}

// awaits reports whether a rule's open stage could use the person's vote.
func (t *Transition) awaits(tally Tally, person Person) bool {
	return !tally.Done && t.eligible(person, tally.Stages[tally.Open].Approvers)
}

// neededLater reports whether the person's vote in an open stage would leave a later one short.
func (t *Transition) neededLater(person Person) bool {
	return slices.ContainsFunc(t.r.Tallies(), func(tally Tally) bool {
		return tally.Open < len(tally.Stages)-1 && t.awaits(tally, person) && t.neededLaterIn(tally, person)
	})
}

func (t *Transition) neededLaterIn(tally Tally, person Person) bool {
	r := t.r
	var remaining []policy.Stage
	for _, stage := range tally.Stages[tally.Open:] {
		remaining = append(remaining, policy.Stage{Approvers: stage.Approvers, Quorum: stage.Quorum - len(stage.Voters)})
	}
	excluded := slices.Concat(lists.Map(r.voters(), Person.withAbsent)...)
	if !r.Gate.SelfApproval {
		for _, asker := range r.Askers() {
			excluded = append(excluded, Person{ID: asker, Email: asker})
		}
	}
	fillable := func() bool {
		for i := range remaining {
			remaining[i].Approvers = slices.DeleteFunc(t.people.expand(remaining[i].Approvers), func(member policy.Member) bool {
				return slices.ContainsFunc(excluded, func(p Person) bool { return p.is(string(member)) })
			})
		}
		return policy.ShortStage(remaining) < 0
	}
	if !fillable() {
		return false // only an escalation or a new config can complete it, whoever votes now
	}
	excluded = append(excluded, person.withAbsent()...)
	remaining[0].Quorum--
	return !fillable()
}
