package approvals

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/execution"
	"github.com/gatepost-bot/gatepost/approvals/outcome"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// Execution is one attempt to run a request.
type Execution struct {
	RequestID string
	// Agent must be the request's, and Hosted and Gateway must match how it was made.
	Agent   string
	Hosted  bool
	Gateway bool
	// Claimant is random for each execution.
	Claimant string
	// Attachments are the request's pinned attachments as they are now.
	Attachments []request.Attachment
	// Recheck, if set, is called after the preconditions and previews, which take time. Its error refuses the claim.
	Recheck func() error

	// undo marks Gatepost's own execution of an undo, which no other package can make.
	undo bool
}

// Claim takes an approved request for one execution, or renews that
// execution's lease. Only after it succeeds may the tool run, with the
// request's CurrentArgs. With release there is no lease. Taking a request
// checks its preconditions and pinned evidence, and is Unavailable while their server is.
func (s *Service) Claim(ctx context.Context, e Execution, release bool) (*request.Request, error) {
	if err := request.CheckAttachments(e.Attachments); err != nil {
		return nil, err
	}
	var checked request.Verdict
	claim := func(t *request.Transition) error {
		if err := s.prepareClaim(ctx, t); err != nil {
			return err
		}
		return t.Claim(e.Claimant, release, checked)
	}
	r, err := s.execute(ctx, e, claim)
	for errors.Is(err, request.ErrUnchecked) {
		if checked, err = s.checkBeforeRun(ctx, r, e.Attachments); err == nil && e.Recheck != nil {
			err = e.Recheck()
		}
		if err != nil {
			return nil, err
		}
		r, err = s.execute(ctx, e, claim)
	}
	if guarded, ok := errors.AsType[store.GuardedError](err); ok {
		if guarded.Guard != freezeGuard("") && guarded.Guard != freezeGuard(e.Agent) {
			return s.execute(ctx, e, (*request.Transition).GrantRevoked)
		}
		return nil, errFrozen
	}
	return r, err
}

var errFrozen = &request.Error{
	Code: request.Frozen, Status: request.Approved,
	Message: "An admin has frozen this agent, so nothing runs. Claim again after /gatepost unfreeze.",
}

// prepareClaim fetches, and applies, what an approved request's batch and grant have to say about it.
func (s *Service) prepareClaim(ctx context.Context, t *request.Transition) error {
	r := t.After()
	if r.Status == request.Approved && r.ValidUntil.IsZero() {
		last, err := s.lastDecision(ctx, r.BatchID)
		if err != nil {
			return err
		}
		t.StartValidity(last)
	}
	if r.Status == request.Approved && r.Decision.Grant != "" && r.Attempts == 0 {
		grant, _, err := s.loadGrant(ctx, r.Decision.Grant)
		if err != nil {
			return err
		}
		if grant.Revoked {
			return t.GrantRevoked()
		}
		relyOnGrant(t, t.Now())
	}
	return nil
}

// execute is apply for the one who may run the request.
func (s *Service) execute(ctx context.Context, e Execution, do command) (*request.Request, error) {
	if err := request.CheckName("claimant", e.Claimant); err != nil {
		return nil, err
	}
	return s.apply(ctx, e.RequestID, func(t *request.Transition) error {
		r := t.After()
		if !s.belongsTo(r, e.Agent) {
			return notFound("request", e.RequestID)
		}
		if (r.Undoes != nil) != e.undo {
			return request.Refuse(request.Forbidden, "This request is an undo, which Gatepost runs itself.")
		}
		if r.Hosted != e.Hosted || r.Gateway != e.Gateway {
			return request.Refuse(request.Forbidden,
				"Only whoever made this request can run it. Gatepost runs a hosted agent's calls, and those made through /mcp, itself.")
		}
		return do(t)
	})
}

// Report records how an execution ended. output may be nil.
func (s *Service) Report(ctx context.Context, e Execution, ok bool, output json.RawMessage) (*request.Request, error) {
	output, err := request.CleanOutput(output)
	if err != nil {
		return nil, err
	}
	return s.execute(ctx, e, func(t *request.Transition) error { return t.Report(e.Claimant, ok, output) })
}

// Abandon says that an execution cannot tell whether the tool ran, so that a
// person is asked at once and not when the lease ends. why must hold no argument.
func (s *Service) Abandon(ctx context.Context, e Execution, why string) (*request.Request, error) {
	return s.execute(ctx, e, func(t *request.Transition) error { return t.Abandon(e.Claimant, why) })
}

// applyForAgent is apply for the agent that made the request.
func (s *Service) applyForAgent(ctx context.Context, agent, id string, do command) (*request.Request, error) {
	return s.apply(ctx, id, func(t *request.Transition) error {
		if !s.belongsTo(t.After(), agent) {
			return notFound("request", id)
		}
		if t.After().Undoes != nil {
			return request.Refuse(request.Forbidden, "This request is an undo. It is for the reviewers to decide, and for Gatepost to run.")
		}
		return do(t)
	})
}

// Cancel withdraws an agent's request that has not started to run.
func (s *Service) Cancel(ctx context.Context, agent, id string) (*request.Request, error) {
	return s.applyForAgent(ctx, agent, id, func(t *request.Transition) error { return t.Cancel("") })
}

// Withdraw is Cancel with a reason for the card, which must hold no argument.
// It leaves a request alone that has started to run, or has ended.
func (s *Service) Withdraw(ctx context.Context, agent, id, why string) error {
	_, err := s.applyForAgent(ctx, agent, id, func(t *request.Transition) error { return t.Cancel(why) })
	return unlessOvertaken(err)
}

// SetWaiting records whether an agent is still there for its request's answer.
// It informs the approvers, and changes nothing about what may run.
func (s *Service) SetWaiting(ctx context.Context, agent, id string, waiting bool) (*request.Request, error) {
	return s.applyForAgent(ctx, agent, id, func(t *request.Transition) error { return t.SetWaiting(waiting) })
}

// Ack says that the agent has had a rejoined request's answer, so that the same
// call makes a new request from now on. A person's rejection starts its hold.
func (s *Service) Ack(ctx context.Context, agent, id string) (*request.Request, error) {
	return s.applyForAgent(ctx, agent, id, always((*request.Transition).Ack))
}

// LiftRejection is Ack without the hold, for when a person has spoken to the agent since.
func (s *Service) LiftRejection(ctx context.Context, agent, id string) (*request.Request, error) {
	return s.applyForAgent(ctx, agent, id, always((*request.Transition).FreeName))
}

const (
	// storeTimeout is how long a claim or a result waits for Redis to come back.
	storeTimeout = 30 * time.Second
	// maxAnswerText is the most of a server's answer that is stored.
	maxAnswerText = 64 << 10
)

// Execute runs an approved request in this process: it claims the request, renews
// the lease while tool runs, and records the answer. If the claim is refused, tool
// is not called. A request that is no longer approved is no error.
func (s *Service) Execute(ctx context.Context, e Execution, tool func(claimed *request.Request) Answer) error {
	var claimed *request.Request
	trying, stop := context.WithTimeout(ctx, storeTimeout)
	defer stop()
	err := execution.Retry(trying, storeIsAway, func() (err error) {
		claimed, err = s.Claim(ctx, e, false)
		return err
	})
	if err != nil {
		return unlessOvertaken(err)
	}
	release := execution.Hold(ctx, claimed.Gate.Lease, func(ctx context.Context) {
		if _, err := s.Claim(ctx, e, false); err != nil && !errors.Is(ctx.Err(), context.Canceled) {
			s.log.Warn("cannot renew a claim", "request", e.RequestID, "error", err)
		}
	})
	answer := tool(claimed)
	release()
	return s.RecordAnswer(ctx, e, answer)
}

// RecordAnswer reports or abandons an execution. It does so even at shutdown, since nobody else knows the answer.
func (s *Service) RecordAnswer(ctx context.Context, e Execution, answer Answer) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
	defer cancel()
	if answer.Status == request.Cancelled {
		answer.Text += " The tool never ran."
	}
	return unlessOvertaken(execution.Retry(ctx, storeIsAway, func() (err error) {
		switch output := jsonarg.String(outcome.Cut(answer.Text, maxAnswerText)); answer.Status {
		case request.Unknown:
			_, err = s.Abandon(ctx, e, answer.Text)
		case request.Cancelled:
			_, err = s.execute(ctx, e, func(t *request.Transition) error { return t.ReportNeverRan(e.Claimant, output) })
		default:
			_, err = s.Report(ctx, e, answer.Status == request.Succeeded, output)
		}
		return err
	}))
}

func storeIsAway(err error) bool { return errors.Is(err, store.ErrUnavailable) }

// unlessOvertaken drops the refusal of a request that has moved on: it was withdrawn before
// the claim, or a person settled it before the result, which the audit record then has.
func unlessOvertaken(err error) error {
	if request.CodeOf(err) == request.WrongStatus {
		return nil
	}
	return err
}
