package approvals

import (
	"context"
	"errors"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/execution"
	"github.com/gatepost-bot/gatepost/approvals/outcome"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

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
		if answer.Status == request.Unknown {
			_, err = s.Abandon(ctx, e, answer.Text)
		} else {
			_, err = s.Report(ctx, e, answer.Status == request.Succeeded, jsonarg.String(outcome.Cut(answer.Text, maxAnswerText)))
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
