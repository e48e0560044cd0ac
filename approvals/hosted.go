package approvals

import (
	"context"

	"github.com/gatepost-bot/gatepost/approvals/policy"
)

// GateFor returns the gate that a call would meet today, without asking anyone.
func (s *Service) GateFor(call Call) policy.Gate {
	p := s.settings().Policy
	_ = call.findAliases(context.Background(), s.directory, p) // a failure is doubt
	return match(p, call, call.Args)
}

// Withdraw is Cancel with a reason for the card, which must hold no argument.
// It leaves a request alone that has started to run, or has ended.
func (s *Service) Withdraw(ctx context.Context, agent, id, why string) error {
	_, err := s.applyOwn(ctx, agent, id, func(t *transition) error {
		if t.r.Status == Pending || t.r.Status == Approved {
			t.withdraw(t.agent(), why)
		}
		return nil
	})
	return err
}

// Identify completes what Slack's payload said of a person, as far as the directory can.
func (s *Service) Identify(ctx context.Context, person Person) Person {
	return newRoster(ctx, s.directory).identify(person)
}
