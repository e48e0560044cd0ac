package agent

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
)

type reviewArgs struct {
	Output string `json:"output"`
}

// holdForReview makes a turn of a final answer, with one call that the model knows nothing of.
func (c *change) holdForReview(output string) {
	c.openTurn(plan{Calls: []plannedCall{{Tool: approvals.ReviewOutput, Args: mustJSON(reviewArgs{output})}}})
	c.Turn.Review = true
}

// closeReview releases an answer that was approved, and has the model try again
// at one that was sent back. Any other end of the review withholds it.
func (h *Host) closeReview(ctx context.Context, r *record) error {
	end := func(edit func(*change)) error {
		return h.step(ctx, r, func(c *change) {
			c.Turn = nil
			edit(c)
		})
	}
	withhold := func(why string) error {
		return end(func(c *change) {
			c.post(fmt.Sprint("review:", c.Messages), "[Gatepost] Your last answer was not approved, so it was not passed on.")
			c.fail("The agent's answer is withheld: " + why)
		})
	}
	if r.Turn.Calls[0].Request == "" {
		return withhold("it could not be put up for review. It may be too long, or too many requests are pending.")
	}
	review, err := h.gate.Get(ctx, r.Turn.Calls[0].Request)
	if err != nil {
		return err
	}
	var approved reviewArgs
	sentBack := (review.Status == approvals.Rejected || review.Status == approvals.Responded) && len(review.Decision.By) > 0
	switch limit := h.agents()[r.Agent].MaxRevisions; {
	case review.Status == approvals.Succeeded && json.Unmarshal(review.CurrentArgs(), &approved) == nil:
		return end(func(c *change) {
			if !jsonarg.Equal(review.Args, review.CurrentArgs()) {
				c.post(review.ID, "[Gatepost] A person edited your last answer. What was passed on reads:\n"+approved.Output)
			}
			c.succeed(approved.Output)
		})
	case !sentBack:
		return withhold(fmt.Sprintf("its review ended as %s.", review.Status))
	case r.Revisions >= limit:
		return withhold(fmt.Sprintf("it was sent back %d times (max_revisions is %d).", r.Revisions+1, limit))
	default:
		return end(func(c *change) {
			c.Revisions++
			c.post(review.ID, "[Gatepost] A reviewer sent your answer back, and nobody else has seen it. Write it again, in full."+
				inTheirWords("feedback", review))
			c.proceed()
		})
	}
}
