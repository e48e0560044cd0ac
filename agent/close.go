package agent

import (
	"context"
	"slices"
	"strings"

	"github.com/gatepost-bot/gatepost/agent/llm"
)

// closeTurn appends the results to the transcript, all together, as providers require.
func (h *Host) closeTurn(ctx context.Context, r *record) error {
	if r.Turn.Review {
		return h.closeReview(ctx, r)
	}
	provider, err := llm.Named(r.Provider)
	if err != nil {
		return err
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
	takingTurns := h.agents()[r.Agent].TurnTaking && len(r.Callers) == 0
	return h.step(ctx, r, func(c *change) {
		c.commit.Unkeep = append([]string{planPart(c.Messages)}, names...) // the transcript has them from now on
		c.transcribe(provider.Answered(results)...)
		c.Turn = nil
		if takingTurns {
			c.handOver(planned)
		}
		c.proceed()
	})
}

// handOver pauses for a person after a step, unless it was theirs anyway.
func (c *change) handOver(step plan) {
	worked := slices.ContainsFunc(step.Calls, func(call plannedCall) bool { return call.Server != "" || call.Subagent != "" })
	if worked && c.Pause == nil && len(c.Inbox) == 0 {
		c.Pause, c.Status = &pauseMark{}, Paused
		c.say(reply{Text: "Your turn. The agent's last step: " + strings.Join(step.tools(), ", ") + ". Reply to steer it, or press Resume."})
	}
}

// tools names the tools of a turn's sound calls, once each.
func (p plan) tools() (names []string) {
	for _, call := range p.Calls {
		if call.Flaw == "" && !slices.Contains(names, call.Tool) {
			names = append(names, call.Tool)
		}
	}
	return names
}
