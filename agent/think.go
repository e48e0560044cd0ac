package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/agent/llm"
	"github.com/gatepost-bot/gatepost/internal/config"
)

// think asks the model for its next turn, and commits it.
func (h *Host) think(ctx context.Context, r *record) error {
	agent, err := h.hosted(r.Agent)
	switch {
	case err != nil:
		return h.fail(ctx, r, err.Error())
	case agent.Model.Provider != r.Provider:
		return h.fail(ctx, r, fmt.Sprintf("This conversation is with %s, and the agent now uses %s. Start a new one.", r.Provider, agent.Model.Provider))
	case r.Steps >= agent.MaxSteps:
		return h.fail(ctx, r, fmt.Sprintf("The agent stopped at its limit of %d steps (max_steps).", agent.MaxSteps))
	case r.Worked >= agent.MaxTime:
		return h.fail(ctx, r, outOfTime(agent))
	case !r.Equipped:
		return h.equip(ctx, r, agent)
	}
	provider, err := llm.Named(r.Provider)
	if err != nil {
		return err
	}
	prompt, box, err := h.prompt(ctx, r)
	if err != nil {
		return err
	}

	began := time.Now()
	limited, cancel := context.WithTimeout(ctx, agent.MaxTime-r.Worked)
	defer cancel()
	answer, err := provider.Next(limited, llm.Endpoint{BaseURL: agent.Model.BaseURL, APIKey: agent.Model.APIKey}, prompt)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil && limited.Err() != nil:
		return h.fail(ctx, r, outOfTime(agent))
	case err != nil:
		return h.fail(ctx, r, fmt.Sprintf("The model gave no answer: %v.", err))
	case strings.TrimSpace(answer.Text) == "" && len(answer.Calls) == 0:
		// Providers refuse a transcript that holds such a turn, so it is not kept.
		return h.fail(ctx, r, "The model gave an empty answer.")
	}
	planned := h.plan(r, agent, box, answer)
	return h.step(ctx, r, func(c *change) {
		c.Steps++
		c.Worked += time.Since(began)
		c.takeTurn(answer, planned, agent.ReviewOutput)
	})
}

// takeTurn stores a turn. Of an agent whose output is reviewed, the thread
// hears nothing but approved answers.
func (c *change) takeTurn(answer llm.Turn, planned plan, reviewed bool) {
	c.bookmark(planned)
	c.transcribe(answer.Message)
	c.Frozen = false
	final := len(planned.Calls) == 0 && !answer.Truncated
	if !final && !reviewed {
		c.say(reply{Text: strings.TrimSpace(answer.Text), FromModel: true})
	}
	switch {
	case len(planned.Calls) > 0:
		c.openTurn(planned)
	case !final:
		c.fail("The model's answer was cut off before its end.")
	case !reviewed:
		c.succeed(answer.Text)
	case len(c.Queued) > 0:
		c.succeed("") // the answer to review comes after their results
	default:
		c.holdForReview(answer.Text)
	}
}

func (c *change) openTurn(planned plan) {
	c.put(planPart(c.Messages), planned)
	c.Turn = &turn{Calls: make([]progress, len(planned.Calls)), Readings: c.Readings}
	for i, call := range planned.Calls {
		switch {
		case call.Flaw != "":
			c.answer(i, notRun(call.Flaw))
		case call.Subagent != "":
			c.Turn.Calls[i].Child = c.nameChild(i)
		}
	}
	c.proceed()
}

func (h *Host) prompt(ctx context.Context, r *record) (llm.Prompt, toolbox, error) {
	frozen, err := readPart[brief](ctx, h.store, r.id, briefPart)
	if err != nil {
		return llm.Prompt{}, nil, err
	}
	box, err := readPart[toolbox](ctx, h.store, r.id, toolsPart)
	if err != nil {
		return llm.Prompt{}, nil, err
	}
	transcript, err := readParts[json.RawMessage](ctx, h.store, r.id, numbered(messagePart, 0, r.Messages)...)
	return llm.Prompt{Model: frozen.Model, Tuning: frozen.Tuning, Instructions: frozen.Instructions, Tools: box.offer(), Transcript: transcript}, box, err
}

// fail ends a run. why goes to the log, the thread and the API's caller.
func (h *Host) fail(ctx context.Context, r *record, why string) error {
	h.log.Warn("a run failed", "run", r.id, "agent", r.Agent, "why", why)
	return h.step(ctx, r, func(c *change) { c.fail(why) })
}

func outOfTime(agent config.Agent) string {
	return fmt.Sprintf("The agent stopped at its limit of %s of work (max_time).", agent.MaxTime)
}
