package approvals

import (
	"context"
	"encoding/json"

	"github.com/gatepost-bot/gatepost/approvals/request"
)

// applyClick is apply for a click. Its card may be one that the request does
// not know, and is recorded in the same commit, so that it shows the outcome.
func (s *Service) applyClick(ctx context.Context, click request.Click, do func(*request.Transition, request.Click) error) (*request.Request, error) {
	return s.apply(ctx, click.RequestID, func(t *request.Transition) error {
		t.RecordClickedCard(click.On)
		return do(t, click)
	})
}

// Approve counts a person's vote. Like the other decisions, it returns the
// request as it stands with most refusals too.
func (s *Service) Approve(ctx context.Context, click request.Click) (*request.Request, error) {
	return s.applyClick(ctx, click, (*request.Transition).Approve)
}

// ApproveInBulk is Approve for one of several calls that a single click covers.
func (s *Service) ApproveInBulk(ctx context.Context, click request.Click) (*request.Request, error) {
	return s.applyClick(ctx, click, (*request.Transition).ApproveInBulk)
}

// ApproveAlike approves a request, and allows similar calls for as long as its rule says.
func (s *Service) ApproveAlike(ctx context.Context, click request.Click) (*request.Request, error) {
	return s.decideWithGrants(ctx, click, (*request.Transition).ApproveAlike)
}

// Reject ends a pending request, and revokes the grants for similar calls.
func (s *Service) Reject(ctx context.Context, click request.Click) (*request.Request, error) {
	return s.decideWithGrants(ctx, click, (*request.Transition).Reject)
}

// decideWithGrants does at once what the grant job would do in a moment, so that the
// agent's very next call meets the result. If that fails, the job still stands.
func (s *Service) decideWithGrants(ctx context.Context, click request.Click, do func(*request.Transition, request.Click) error) (*request.Request, error) {
	r, err := s.applyClick(ctx, click, do)
	if err == nil && r.ChangesGrants() {
		_ = s.updateGrants(ctx, r)
	}
	return r, err
}

// Respond ends a pending request with a person's words in place of the tool's result.
func (s *Service) Respond(ctx context.Context, click request.Click) (*request.Request, error) {
	return s.applyClick(ctx, click, (*request.Transition).Respond)
}

// Edit replaces a pending request's arguments. sawAll says that the editor was shown all of them.
func (s *Service) Edit(ctx context.Context, click request.Click, args json.RawMessage, sawAll bool) (*request.Request, error) {
	args, err := request.CleanEdit(args)
	if err != nil {
		return nil, err
	}
	return s.applyClick(ctx, click, func(t *request.Transition, click request.Click) error { return t.Edit(click, args, sawAll) })
}

// Settle records a person's word on whether a call with an unknown outcome ran.
func (s *Service) Settle(ctx context.Context, click request.Click, ran bool) (*request.Request, error) {
	return s.applyClick(ctx, click, func(t *request.Transition, click request.Click) error { return t.Settle(click, ran) })
}

// Retry counts a vote to run a call with an unknown outcome again.
func (s *Service) Retry(ctx context.Context, click request.Click) (*request.Request, error) {
	return s.applyClick(ctx, click, (*request.Transition).Retry)
}

// Check refuses, and audits, a click as a decision would, but decides nothing. It guards the modals.
func (s *Service) Check(ctx context.Context, click request.Click) (*request.Request, error) {
	return s.applyClick(ctx, click, (*request.Transition).Check)
}
