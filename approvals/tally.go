package approvals

import (
	"slices"

	"github.com/gatepost-bot/gatepost/approvals/policy"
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
func (t Tally) short() bool      { return t.Stages[t.Open].short() }

// Tallies has one tally for each of the gate's rules.
func (r *Request) Tallies() []Tally {
	rules := r.Gate.Rules()
	if r.Attempts > 0 && r.Gate.Idempotent && r.Decision != nil {
		// To repeat what is safe to repeat takes one approver who cannot be the requester.
		anyone := policy.Stage{Approvers: r.everyApprover(), Quorum: 1}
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
				if seats := append([]int{vote.Stage}, vote.Also...); i < len(seats) && seats[i] == j {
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

// waitingStages yields each rule that still needs a vote, with its open stage.
func (r *Request) waitingStages(yield func(rule policy.Gate, stage int) bool) {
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

// Approvers lists who may vote now.
func (r *Request) Approvers() (members []policy.Member) {
	for rule, stage := range r.waitingStages {
		members = addNew(members, rule.Approvers(stage, r.Level))
	}
	return members
}

// Newcomers lists the people whom the latest escalation added.
func (r *Request) Newcomers() (members []policy.Member) {
	if r.Level == 0 {
		return r.Approvers()
	}
	for rule := range r.waitingStages {
		if r.Level <= len(rule.Escalate) {
			members = addNew(members, rule.Escalate[r.Level-1].Approvers)
		}
	}
	return members
}

func (r *Request) waitingIndexes() (indexes []string) {
	for rule, stage := range r.waitingStages {
		indexes = append(indexes, waitingIndex(rule.Rule, stage, min(r.Level, len(rule.Escalate))))
	}
	return indexes
}

func (r *Request) everyApprover() (members []policy.Member) {
	for _, rule := range r.Gate.Rules() {
		members = addNew(members, rule.Everyone(r.Level))
	}
	return members
}

func addNew(members, more []policy.Member) []policy.Member {
	for _, member := range more {
		if !slices.Contains(members, member) {
			members = append(members, member)
		}
	}
	return members
}
