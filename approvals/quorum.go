package approvals

import (
	"slices"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/approvals/policy/seating"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
)

func (t *transition) eligible(person Person, members []policy.Member) bool {
	return t.roster.admits(person, members) && (t.r.Gate.SelfApproval || !t.roster.asked(person, t.r.Call))
}

// tally seats each vote, under each rule, in the first stage that admits its voter
// today and still needs a vote. So a person counts once under a rule, and may count
// under several. It drops the votes that count nowhere, sets the open stage, and
// reports whether every stage is complete.
func (t *transition) tally() (complete bool) {
	r := t.r
	votes := r.Votes
	r.Votes = nil
	for _, vote := range votes {
		var seats []int
		for _, tally := range r.Tallies() {
			seats = append(seats, slices.IndexFunc(tally.Stages, func(stage StageTally) bool {
				return stage.short() && t.eligible(vote.By, stage.Approvers)
			}))
		}
		if vote.Stage, vote.Also = seats[0], append([]int(nil), seats[1:]...); slices.Max(seats) >= 0 {
			r.Votes = append(r.Votes, vote)
		}
	}
	tallies := r.Tallies()
	r.Stage = tallies[0].Open
	return !slices.ContainsFunc(tallies, Tally.short)
}

// vote counts an admitted person's approval, and reports whether it was the last one needed.
func (t *transition) vote(person Person, reason string) (complete bool, err error) {
	r := t.r
	if r.votedBy(person) {
		// A lowered quorum completes no request by itself, but the next click does.
		if t.tally() {
			return true, nil
		}
		return false, refuse(Stale, "Your approval already counts. The request needs someone else's too.")
	}
	before := r.Tallies()
	if !slices.ContainsFunc(before, func(tally Tally) bool { return t.awaits(tally, person) }) {
		return false, t.turnAway(person, refuse(Forbidden, "You approve at another stage of this request."))
	}
	if t.neededLater(person) {
		return false, refuse(Stale, "A later stage cannot do without you, and a person counts once. Leave this stage to the others.")
	}
	r.Votes = append(r.Votes, Vote{By: person, At: t.now, Reason: reason})
	complete = t.tally()
	if !complete || len(r.Votes) > 1 {
		t.record("voted", person.actor(), audit.Row{Message: reason})
	}
	if !complete && !slices.EqualFunc(before, r.Tallies(), func(a, b Tally) bool { return a.Open == b.Open }) {
		t.callNewcomers()
	}
	return complete, nil
}

// awaits reports whether a rule's open stage could use the person's vote.
func (t *transition) awaits(tally Tally, person Person) bool {
	return !tally.Done && t.eligible(person, tally.Stages[tally.Open].Approvers)
}

// neededLater reports whether the person's vote in an open stage would leave a later one short.
func (t *transition) neededLater(person Person) bool {
	return slices.ContainsFunc(t.r.Tallies(), func(tally Tally) bool {
		return tally.Open < len(tally.Stages)-1 && t.awaits(tally, person) && t.neededLaterIn(tally, person)
	})
}

func (t *transition) neededLaterIn(tally Tally, person Person) bool {
	r := t.r
	var remaining []policy.Stage
	for _, stage := range tally.Stages[tally.Open:] {
		remaining = append(remaining, policy.Stage{Approvers: stage.Approvers, Quorum: stage.Quorum - len(stage.Voters)})
	}
	var spent []Person
	for _, vote := range r.Votes {
		spent = append(spent, vote.By)
	}
	if !r.Gate.SelfApproval {
		for _, asker := range r.Askers() {
			spent = append(spent, Person{ID: asker, Email: asker})
		}
	}
	fillable := func() bool {
		for i := range remaining {
			remaining[i].Approvers = slices.DeleteFunc(t.roster.expand(remaining[i].Approvers), func(member policy.Member) bool {
				return slices.ContainsFunc(spent, func(p Person) bool { return p.is(string(member)) })
			})
		}
		return seating.ShortStage(remaining) < 0
	}
	if !fillable() {
		return false // only an escalation or a new config can complete it, whoever votes now
	}
	spent = append(spent, person)
	remaining[0].Quorum--
	return !fillable()
}
