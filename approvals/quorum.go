package approvals

import (
	"slices"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/approvals/policy/seating"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
)

// stages are the rounds of votes that the request needs now, with everyone whom
// escalation has added.
func (r *Request) stages() []policy.Stage {
	if r.Attempts > 0 && r.Gate.Idempotent && r.Decision != nil {
		return []policy.Stage{{Approvers: r.everyApprover(), Quorum: 1}}
	}
	stages := slices.Clone(r.Gate.Stages)
	for i := range stages {
		stages[i].Approvers = r.Gate.Approvers(i, r.Level)
	}
	return stages
}

func (t *transition) eligible(person Person, members []policy.Member) bool {
	return t.roster.admits(person, members) && (t.r.Gate.SelfApproval || !t.roster.asked(person, t.r.Call))
}

// tally seats each vote in the first stage that admits its voter today and
// still needs a vote, and drops the others. So a person counts once in all. It
// sets the open stage, and reports whether every stage is complete.
func (t *transition) tally() (complete bool) {
	r := t.r
	stages := r.stages()
	seated := make([]int, len(stages))
	var votes []Vote
	for _, vote := range r.Votes {
		for i, stage := range stages {
			if seated[i] < stage.Quorum && t.eligible(vote.By, stage.Approvers) {
				vote.Stage = i
				seated[i]++
				votes = append(votes, vote)
				break
			}
		}
	}
	r.Votes = votes
	for r.Stage = range stages {
		if seated[r.Stage] < stages[r.Stage].Quorum {
			return false
		}
	}
	return true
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
	stage := r.Stage
	if !t.eligible(person, r.stages()[stage].Approvers) {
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
	if !complete && r.Stage != stage {
		t.owe(NoticeStage)
	}
	return complete, nil
}

// neededLater reports whether the person's vote in the open stage would leave a later one short.
func (t *transition) neededLater(person Person) bool {
	r := t.r
	remaining := r.stages()[r.Stage:]
	if len(remaining) == 1 {
		return false
	}
	var spent []Person
	for _, vote := range r.Votes {
		if spent = append(spent, vote.By); vote.Stage >= r.Stage {
			remaining[vote.Stage-r.Stage].Quorum--
		}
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
