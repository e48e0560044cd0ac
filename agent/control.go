package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/jobs"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// Commander is who gives a run a command: a Person in Slack, who must be among
// the agent's users, or else the holder of the API key of an Agent.
type Commander struct {
	Person request.Person
	Agent  string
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
		return c.audit("paused", actor, "")
	})
}

// Resume ends a pause, or gives the turn back to an agent that handed it over.
func (h *Host) Resume(ctx context.Context, runID string, by Commander) (*Run, error) {
	return h.control(ctx, runID, by, "resume", func(c *change, actor audit.Actor) error {
		if c.Pause == nil {
			return nil
		}
		c.Pause, c.Status = nil, Running
		return c.audit("resumed", actor, "")
	})
}

// Stop ends a run and its sub-agents for good, and withdraws their requests.
// A tool that is already running finishes.
func (h *Host) Stop(ctx context.Context, runID string, by Commander) (*Run, error) {
	run, err := h.control(ctx, runID, by, "stop", (*change).stop)
	if err != nil {
		return nil, err
	}
	// The run's job does this too, but may be waiting for the model.
	if err := h.withdrawRequests(ctx, runID); err != nil {
		h.log.Warn("a stopped run's requests will be withdrawn later", "run", runID, "error", err)
	}
	return run, nil
}

func (c *change) stop(actor audit.Actor) error {
	c.Status, c.Pause, c.StoppedBy, c.commit.Witness = Stopped, nil, actor.ID, store.First
	c.proceed()
	return c.audit("stopped", actor, "")
}

// control applies a command to a run that has not ended.
func (h *Host) control(ctx context.Context, id string, by Commander, verb string, apply func(*change, audit.Actor) error) (*Run, error) {
	_, actor, err := h.authorize(ctx, id, by, verb)
	if err != nil {
		return nil, err
	}
	return h.command(ctx, id, func(c *change) error {
		switch {
		case c.Status == Stopped && verb == "stop":
			return nil
		case c.ended():
			return request.Refuse(request.WrongStatus, "The run has %s, so there is nothing to %s.", c.Status, verb)
		}
		c.proceed()
		c.commit.Witness = store.First
		return apply(c, actor)
	})
}

func (h *Host) command(ctx context.Context, id string, edit func(*change) error) (*Run, error) {
	if err := h.update(ctx, id, edit); err != nil {
		return nil, err
	}
	return h.Get(ctx, id)
}

// authorize loads a run for a commander, whom it checks against today's config. It audits a person who is refused.
func (h *Host) authorize(ctx context.Context, id string, by Commander, verb string) (r *record, actor audit.Actor, err error) {
	switch r, err = h.load(ctx, id); {
	case err != nil:
		return nil, actor, err
	case by.Person.ID == "" && by.Agent != r.Agent:
		return nil, actor, noSuchRun(id)
	case len(r.Callers) > 0:
		return nil, actor, request.Refuse(request.Forbidden, "This is a sub-agent's run. It is controlled through the run that called it.")
	case by.Person.ID == "":
		return r, audit.Actor{ID: "agent:" + by.Agent}, nil
	}
	admitted, err := h.service.Admits(ctx, by.Person, h.agents()[r.Agent].Users)
	if err != nil {
		return nil, actor, err
	}
	person := h.service.Identify(ctx, by.Person)
	actor = audit.Actor{ID: person.ID, Name: person.Name, Email: person.Email}
	if admitted {
		return r, actor, nil
	}
	refusal := request.Refuse(request.Forbidden, "Only the users of the agent %q may %s its runs. Whoever runs Gatepost can add you.", r.Agent, verb)
	return nil, actor, errors.Join(refusal, h.update(ctx, id, func(c *change) error { return c.audit("refused", actor, refusal.Message) }))
}

// audit adds a row to the run's audit record.
func (c *change) audit(kind string, actor audit.Actor, message string) error {
	c.commit.Index[audit.Index] = c.CreatedAt
	return c.Chain.Append(&c.commit, c.now, audit.Row{Type: kind, Actor: actor, Message: message})
}

// Events returns the audit rows of a run's controls, after checking their chain.
func (h *Host) Events(ctx context.Context, runID string) ([]audit.Row, error) {
	r, err := h.load(ctx, runID)
	if err != nil {
		return nil, err
	}
	return r.Chain.Load(ctx, h.store, runID)
}

// withdrawRequests withdraws what a run that has failed or was stopped still asks for.
// It goes by the service's list, since a step that was asking during the stop may not have stored its requests.
func (h *Host) withdrawRequests(ctx context.Context, id string) error {
	r, err := h.load(ctx, id)
	if err != nil || r.Status != Stopped && (r.Status != Failed || len(r.Queued) == 0) {
		return err
	}
	requests, err := h.requestsOf(ctx, r)
	for _, req := range requests {
		if req.Hosted && req.Status.Cancellable() {
			err = errors.Join(err, h.service.Withdraw(ctx, r.Agent, req.ID, fmt.Sprintf("Its run has %s.", r.Status)))
		}
	}
	if r.Turn != nil {
		for _, call := range r.Turn.Calls {
			if call.Child != "" {
				err = errors.Join(err, h.stopSubagent(ctx, call.Child))
			}
		}
	}
	return err
}

// requestsOf returns all of a run's requests, oldest first.
func (h *Host) requestsOf(ctx context.Context, r *record) (all []*request.Request, err error) {
	for filter := (approvals.Filter{Agent: r.Agent, Owner: r.Credential.Owner, RunID: r.id, Limit: 100}); ; {
		var page []*request.Request
		if page, filter.Cursor, err = h.service.List(ctx, filter); err != nil {
			return nil, err
		}
		if all = append(all, page...); filter.Cursor == "" {
			slices.Reverse(all)
			return all, nil
		}
	}
}

var byOperator = audit.Actor{ID: "operator"}

// Restore keeps a record of an old backup from doing again what it may have done
// in the time that is lost. It pauses a run, skips the scheduled runs that
// came due, and ignores other records. It reports whether it paused a run.
func (h *Host) Restore(ctx context.Context, id string) (paused bool, err error) {
	if id == calendarID {
		return false, store.Update(ctx, h.store, id, func(cal *calendar) []store.Job {
			for key := range cal.Served {
				cal.Served[key] = h.store.Now()
			}
			return nil
		})
	}
	if !store.IsKind(id, runKind) {
		return false, nil
	}
	var shown bool
	err = h.update(ctx, id, func(c *change) error {
		unfinished := !c.ended() && len(c.Callers) == 0 // a sub-agent follows the outermost run
		shown = unfinished && c.StatusMessage.TS != ""
		if paused = unfinished && (c.Pause == nil || c.Pause.By != byOperator.ID); !paused {
			return nil
		}
		c.Pause = &pauseMark{By: byOperator.ID}
		c.queueReply(Reply{Text: "Gatepost was restored from a backup, and the agent has forgotten what came after that. " +
			"Check what it has already done, then press Resume or Stop."})
		c.queueNews("restore:"+strconv.Itoa(c.Chain.Rows), "[Gatepost] This conversation was restored from a backup. "+
			"You may have done more than it shows, so check before you do anything that must not happen twice.")
		c.proceed()
		return c.audit("paused", byOperator, "Gatepost was restored from a backup.")
	})
	if err != nil || !shown {
		return paused, unlessPurged(err)
	}
	// Slack still shows what the run became after the backup.
	return paused, h.store.Schedule(ctx, store.Job{Kind: jobs.Status, Subject: id})
}
