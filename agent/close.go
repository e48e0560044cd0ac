package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/gatepost-bot/gatepost/agent/llm"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
)

// closeTurn appends the results to the transcript, all together, as providers require.
func (h *Host) closeTurn(ctx context.Context, r *record, provider llm.Provider) error {
	if r.Turn.Review {
		return h.closeReview(ctx, r)
	}
	planned, err := readPart[plan](ctx, h.store, r.id, planPart(r.Messages))
	if err != nil {
		return err
	}
	names := make([]string, len(planned.Calls))
	for i := range names {
		names[i] = resultPart(r.Messages, i)
	}
	texts, err := readParts[string](ctx, h.store, r.id, names...)
	if err != nil {
		return err
	}
	results := make([]llm.Result, len(texts))
	for i, text := range texts {
		results[i] = llm.Result{CallID: planned.Calls[i].ID, Text: text}
	}
	// Nobody can talk to a sub-agent, so it keeps the turn.
	turnTaking := h.agents()[r.Agent].TurnTaking && len(r.Callers) == 0
	return h.step(ctx, r, func(c *change) {
		c.commit.Evict = append([]string{planPart(c.Messages)}, names...) // the transcript has them from now on
		c.transcribe(provider.Answered(results)...)
		c.Turn = nil
		if turnTaking {
			c.handOver(planned)
		}
		c.proceed()
	})
}

// handOver pauses for a person after a step that used a tool or a sub-agent, unless one has already spoken or paused the run.
func (c *change) handOver(step plan) {
	worked := slices.ContainsFunc(step.Calls, func(call plannedCall) bool { return call.Server != "" || call.Subagent != "" })
	if worked && c.Pause == nil && len(c.Inbox) == 0 {
		c.Pause, c.Status = &pauseMark{}, Paused
		c.queueReply(Reply{Text: "Your turn. The agent's last step: " + strings.Join(step.tools(), ", ") + ". Reply to steer it, or press Resume."})
	}
}

// tools names the tools of a turn's valid calls, once each.
func (p plan) tools() (names []string) {
	for _, call := range p.Calls {
		if call.Problem == "" && !slices.Contains(names, call.Tool) {
			names = append(names, call.Tool)
		}
	}
	return names
}

type reviewArgs struct {
	Output string `json:"output"`
}

// holdForReview makes a turn of a final answer, with one call that the model knows nothing of.
func (c *change) holdForReview(output string) {
	c.openTurn(plan{Calls: []plannedCall{{Tool: request.ReviewOutput, Args: mustJSON(reviewArgs{output})}}})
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
			c.queueNews(fmt.Sprint("review:", c.Messages), "[Gatepost] Your last answer was not approved, so it was not passed on.")
			c.fail("The agent's answer is withheld: " + why)
		})
	}
	if r.Turn.Calls[0].Request == "" {
		return withhold("it could not be put up for review. It may be too long, or too many requests are pending.")
	}
	review, err := h.service.Get(ctx, r.Turn.Calls[0].Request)
	if err != nil {
		return err
	}
	var approved reviewArgs
	sentBack := (review.Status == request.Rejected || review.Status == request.Responded) && len(review.Decision.By) > 0
	switch limit := h.agents()[r.Agent].MaxRevisions; {
	case review.Status == request.Succeeded && json.Unmarshal(review.CurrentArgs(), &approved) == nil:
		return end(func(c *change) {
			if !jsonarg.Equal(review.Args, review.CurrentArgs()) {
				c.queueNews(review.ID, "[Gatepost] A person edited your last answer. What was passed on reads:\n"+approved.Output)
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
			c.queueNews(review.ID, "[Gatepost] A reviewer sent your answer back, and nobody else has seen it. Write it again, in full."+
				inTheirWords("feedback", review))
			c.proceed()
		})
	}
}
