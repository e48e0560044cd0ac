package approvals

import (
	"context"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
)

// Settle records a person's word on whether a call with an unknown outcome ran.
func (s *Service) Settle(ctx context.Context, click Click, ran bool) (*Request, error) {
	return s.applyClick(ctx, click, func(t *transition) error {
		person, err := t.admit(click, Unknown)
		if err != nil {
			return err
		}
		t.r.Votes = nil
		if t.r.Decision == nil { // it was pending in a restored backup
			t.decide(outcome(ran), person.actor(), Decision{Type: DecisionSettle, By: []Person{person}})
		}
		t.end(Result{OK: ran, SettledBy: &person})
		t.record("settled", person.actor(), audit.Row{Decision: string(t.r.Status), Message: click.Text})
		return nil
	})
}

// Retry counts a vote to run a call with an unknown outcome again. That takes
// the rule's whole quorum, or one vote if the call was approved before and the
// rule says idempotent.
func (s *Service) Retry(ctx context.Context, click Click) (*Request, error) {
	return s.applyClick(ctx, click, func(t *transition) error { return t.retry(click) })
}

func (t *transition) retry(click Click) error {
	r := t.r
	person, err := t.admit(click, Unknown)
	if err != nil {
		return err
	}
	if t.consultPolicy() == policy.Deny {
		return t.turnAway(person, refuse(Forbidden, "The policy now denies this call, so it cannot run again. Say whether it ran."))
	}
	if problem := t.tooFew(r.Gate); problem != "" {
		return t.turnAway(person, refuse(Forbidden, "%s", problem))
	}
	if err := t.checkFirstApproval(person); err != nil {
		return err
	}
	if err := t.checkReason(click); err != nil {
		return err
	}
	if complete, err := t.vote(person, click.Text); err != nil || !complete {
		return err
	}
	if r.Decision == nil { // it was pending in a restored backup, so these votes are its approval
		t.pass(person, time.Time{})
	} else {
		t.become(Approved)
	}
	r.ValidUntil = t.now.Add(r.Gate.ValidFor)
	row := audit.Row{Decision: "retry", Message: click.Text}
	for _, vote := range r.Votes {
		row.By = append(row.By, vote.By.actor())
	}
	t.record("settled", person.actor(), row)
	return nil
}
