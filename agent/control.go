package agent

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
)

// Commander is who gives a run a command: a Person in Slack, who must be among
// the agent's users, or else the holder of the API key of an Agent.
type Commander struct {
	Person approvals.Person
	Agent  string
}

func (by Commander) actor() audit.Actor {
	if by.Person.ID == "" {
		return audit.Actor{ID: "agent:" + by.Agent}
	}
	return audit.Actor{ID: by.Person.ID, Name: by.Person.Name, Email: by.Person.Email}
}

type pauseMark struct {
	// By is the id of an audit actor.
	By string `json:"by,omitempty"`
}

// handover reports whether the agent paused by itself, to give a person the turn.
func (p *pauseMark) handover() bool { return p.By == "" }

// Pause lets the model's turn and the running tools finish, and starts nothing
// more until Resume. Cards stay open. Like Resume and Stop, it is safe to repeat.
func (h *Host) Pause(ctx context.Context, runID string, by Commander) (*Run, error) {
	return h.control(ctx, runID, by, "pause", func(c *change, actor audit.Actor) error {
		if c.Pause != nil && !c.Pause.handover() {
			return nil
		}
		c.Pause = &pauseMark{By: actor.ID}
		return c.audit(h.store.Now(), "paused", actor, "")
	})
}

// Resume ends a pause, or gives the turn back to an agent that handed it over.
func (h *Host) Resume(ctx context.Context, runID string, by Commander) (*Run, error) {
	return h.control(ctx, runID, by, "resume", func(c *change, actor audit.Actor) error {
		if c.Pause == nil {
			return nil
		}
		c.Pause, c.Status = nil, Running
		return c.audit(h.store.Now(), "resumed", actor, "")
	})
}

// Stop ends a run and its sub-agents for good, and withdraws their requests.
// A tool that is already running finishes.
func (h *Host) Stop(ctx context.Context, runID string, by Commander) (*Run, error) {
	run, err := h.control(ctx, runID, by, "stop", func(c *change, actor audit.Actor) error {
		return c.stop(h.store.Now(), actor)
	})
	if err != nil {
		return nil, err
	}
	// The run's job does this too, but may be waiting for the model.
	if err := h.windDownNow(ctx, runID); err != nil {
		h.log.Warn("a stopped run's requests will be withdrawn later", "run", runID, "error", err)
	}
	return run, nil
}

func (c *change) stop(now time.Time, actor audit.Actor) error {
	c.Status, c.Pause, c.StoppedBy = Stopped, nil, actor.ID
	c.proceed()
	return c.audit(now, "stopped", actor, "")
}

// control applies a command to a run that has not ended.
func (h *Host) control(ctx context.Context, id string, by Commander, verb string, apply func(*change, audit.Actor) error) (*Run, error) {
	actor, err := h.authorize(ctx, id, by, verb)
	if err != nil {
		return nil, err
	}
	return h.command(ctx, id, func(c *change) error {
		switch {
		case c.Status == Stopped && verb == "stop":
			return nil
		case c.ended():
			return &approvals.Error{Code: approvals.WrongStatus, Message: fmt.Sprintf("The run has %s, so there is nothing to %s.", c.Status, verb)}
		}
		c.proceed()
		return apply(c, actor)
	})
}

func (h *Host) command(ctx context.Context, id string, edit func(*change) error) (*Run, error) {
	if err := h.update(ctx, id, edit); err != nil {
		return nil, err
	}
	return h.Get(ctx, id)
}

// authorize checks a commander against today's config, and audits a person who is refused.
func (h *Host) authorize(ctx context.Context, id string, by Commander, verb string) (actor audit.Actor, err error) {
	r, err := h.load(ctx, id)
	switch {
	case err != nil:
		return actor, err
	case by.Person.ID == "" && by.Agent != r.Agent:
		return actor, noSuchRun(id)
	case len(r.Callers) > 0:
		return actor, &approvals.Error{Code: approvals.Forbidden, Message: "This is a sub-agent's run. It is controlled through the run that called it."}
	case by.Person.ID == "":
		return by.actor(), nil
	}
	admitted, err := h.gate.Admits(ctx, by.Person, h.agents()[r.Agent].Users)
	if err != nil {
		return actor, err
	}
	by.Person = h.gate.Identify(ctx, by.Person)
	if admitted {
		return by.actor(), nil
	}
	refusal := &approvals.Error{
		Code:    approvals.Forbidden,
		Message: fmt.Sprintf("Only the users of the agent %q may %s its runs. Whoever runs Gatepost can add you.", r.Agent, verb),
	}
	return actor, errors.Join(refusal, h.update(ctx, id, func(c *change) error {
		return c.audit(h.store.Now(), "refused", by.actor(), refusal.Message)
	}))
}

// audit adds a row to the run's audit record.
func (c *change) audit(now time.Time, kind string, actor audit.Actor, message string) error {
	if c.commit.Index == nil {
		c.commit.Index = map[string]time.Time{}
	}
	c.commit.Index[audit.Index] = c.CreatedAt
	return c.Chain.Append(&c.commit, now, audit.Row{Type: kind, Actor: actor, Message: message})
}

// Events returns the audit rows of a run's controls, after checking their chain.
func (h *Host) Events(ctx context.Context, runID string) ([]audit.Row, error) {
	r, err := h.load(ctx, runID)
	if err != nil {
		return nil, err
	}
	stored, err := h.store.Load(ctx, runID, r.Chain.Parts()...)
	if err != nil {
		return nil, err
	}
	return r.Chain.Read(stored)
}
