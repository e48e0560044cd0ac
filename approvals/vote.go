package approvals

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
)

// Click is a person's use of a control in Slack.
type Click struct {
	// By is the person as Slack's own payload names them.
	By        Person
	RequestID string
	// Revision and Attempt are the request's Revision and Attempts as the control showed them.
	Revision, Attempt int
	// Text is what they typed: a reason, or a response.
	Text string
	// On is the card that holds the control, if it is on one.
	On Card
}

// applyClick is apply for a click. Its card may be one that the request does
// not know, and is recorded in the same commit, so that it shows the outcome.
func (s *Service) applyClick(ctx context.Context, click Click, command func(*transition) error) (*Request, error) {
	return s.apply(ctx, click.RequestID, func(t *transition) error {
		t.noticeCard(click.On)
		return command(t)
	})
}

// Open reports whether the request waits for a person.
func (r *Request) Open() bool { return r.Status == Pending || r.Status == Unknown }

// Approve counts a person's vote. Like the other decisions, it returns the
// request as it stands with most refusals too.
func (s *Service) Approve(ctx context.Context, click Click) (*Request, error) {
	return s.applyClick(ctx, click, func(t *transition) error { return t.approve(click, false) })
}

// ApproveInBulk is Approve for one of several calls that a single click covers.
func (s *Service) ApproveInBulk(ctx context.Context, click Click) (*Request, error) {
	return s.applyClick(ctx, click, func(t *transition) error {
		if _, err := t.admit(click, Pending); err != nil {
			return err
		}
		if t.r.Gate.Risk == policy.HighStakes {
			return refuse(Forbidden, "A high-stakes call must be approved on its own.")
		}
		return t.approve(click, false)
	})
}

// Reject ends a pending request. One rejection outweighs any number of votes.
func (s *Service) Reject(ctx context.Context, click Click) (*Request, error) {
	r, err := s.applyClick(ctx, click, func(t *transition) error {
		person, err := t.authorize(click, policy.Reject)
		if err != nil {
			return err
		}
		t.decide(Rejected, person.actor(), Decision{Type: DecisionReject, By: []Person{person}, Message: click.Text})
		if t.r.Gate.GrantFor > 0 {
			t.oweGrantWork()
		}
		return nil
	})
	if err == nil && r.Gate.GrantFor > 0 {
		s.hastenGrantWork(ctx, r)
	}
	return r, err
}

// Respond ends a pending request with a person's words in place of the tool's result.
func (s *Service) Respond(ctx context.Context, click Click) (*Request, error) {
	return s.applyClick(ctx, click, func(t *transition) error {
		person, err := t.authorize(click, policy.Respond)
		if err == nil {
			t.decide(Responded, person.actor(), Decision{Type: DecisionRespond, By: []Person{person}, Message: click.Text})
		}
		return err
	})
}

// Check refuses, and audits, a click as a decision would, but decides nothing.
// It guards the modals.
func (s *Service) Check(ctx context.Context, click Click) (*Request, error) {
	return s.applyClick(ctx, click, func(t *transition) error {
		status := Pending
		if click.Attempt > 0 {
			status = Unknown
		}
		_, err := t.admit(click, status)
		return err
	})
}

func (t *transition) approve(click Click, grant bool) error {
	person, err := t.authorize(click, policy.Approve)
	if err != nil {
		return err
	}
	if grant && !t.r.Gate.Grantable() {
		return refuse(Forbidden, "The rule %q does not let you allow the like. Approve this call alone.", t.r.Gate.Rule)
	}
	if complete, err := t.vote(person, click.Text); err != nil || !complete {
		return err
	}
	var grantsUntil time.Time
	if grant {
		grantsUntil = t.now.Add(t.r.Gate.GrantFor)
		t.oweGrantWork()
	}
	t.pass(person, grantsUntil)
	return nil
}

// pass approves a request whose last stage is complete.
func (t *transition) pass(last Person, grantsUntil time.Time) {
	decision := Decision{Type: DecisionApprove, GrantsUntil: grantsUntil}
	if t.r.Revision > 1 {
		decision.Type = DecisionEdit
	}
	var reasons []string
	for _, vote := range t.r.Votes {
		decision.By = append(decision.By, vote.By)
		if vote.Reason != "" {
			reasons = append(reasons, vote.Reason)
		}
	}
	decision.Message = strings.Join(reasons, "\n")
	t.decide(Approved, last.actor(), decision)
}

// authorize checks that a person may make this kind of decision on a pending request.
func (t *transition) authorize(click Click, decision policy.Decision) (Person, error) {
	person, err := t.admit(click, Pending)
	if err != nil {
		return person, err
	}
	gate := t.r.Gate
	if !gate.Offers(decision) {
		return person, t.turnAway(person, refuse(Forbidden, "The rule %q does not offer %s.", gate.Rule, decision))
	}
	if err := t.r.checkWords(decision, click.Text); err != nil {
		return person, err
	}
	return person, t.checkReason(click)
}

func (t *transition) checkReason(click Click) error {
	if t.r.Gate.RequireReason && strings.TrimSpace(click.Text) == "" {
		return &Error{Code: Invalid, Field: "reason", Message: "This rule needs a reason with each decision."}
	}
	return nil
}

// admit checks a click against the request's status, today's policy and the
// revision that was shown. Every decision of every kind passes through here.
func (t *transition) admit(click Click, status Status) (Person, error) {
	r := t.r
	if r.Status == status {
		t.consultPolicy()
	}
	if r.Status != status {
		return click.By, wrongStatus(r, "your click changed nothing")
	}
	person := t.roster.identify(click.By)
	t.tally()
	if refusal := t.objection(person); refusal != nil {
		return person, t.turnAway(person, refusal)
	}
	if click.Revision != r.Revision {
		return person, refuse(Stale, "The arguments were edited after you saw them, so your click changed nothing. Read the card again.")
	}
	if click.Attempt != r.Attempts {
		return person, refuse(Stale, "The call has run again since you saw this, so your click changed nothing. Read the card again.")
	}
	return person, nil
}

// objection says why a person has no say in the request now.
func (t *transition) objection(person Person) *Error {
	r := t.r
	switch {
	case !r.Gate.SelfApproval && t.roster.asked(person, r.Call):
		return refuse(Forbidden, "The agent asked on your behalf, and the rule %q needs someone else to decide.", r.Gate.Rule)
	case r.votedBy(person) || t.roster.admits(person, r.Approvers()):
		return nil
	case !t.roster.admits(person, r.everyApprover()):
		return refuse(Forbidden, "You are not an approver under the rule %q%s. Ask one of the people on the card.",
			r.Gate.Rule, standingClause[person.Standing])
	case r.Status == Pending && len(r.Gate.Also) > 0:
		return refuse(Forbidden, "This request needs no decision from you now. It waits for the people on the card.")
	case r.Status == Pending:
		return refuse(Forbidden, "You approve at another stage of this request. It is now at stage %d of %d.", r.Stage+1, len(r.Gate.Stages))
	default:
		return nil // an approver of any stage may know whether the call ran
	}
}

var standingClause = map[Standing]string{
	Outsider:    ", which admits people from another workspace only by their id",
	Guest:       ", which admits guests only by their id",
	Bot:         ", which admits bots only by their id",
	Deactivated: ", which admits deactivated accounts only by their id",
}

func (t *transition) turnAway(person Person, refusal *Error) error {
	t.record("refused", person.actor(), audit.Row{Message: refusal.Message})
	return refusal
}

func (r *Request) votedBy(person Person) bool {
	return slices.ContainsFunc(r.Votes, func(vote Vote) bool { return vote.By.ID == person.ID })
}
