package agent

import (
	"cmp"
	"context"
	"errors"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/record/jobs"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// Heard is a person's message to an agent in Slack.
type Heard struct {
	Agent string
	// Thread is the thread's root, which may be this very message.
	Thread request.Message
	// TS is the message's own timestamp, and From its author's user id.
	TS, From, Text string
	// Aside marks a message that does not address the agent. The model reads it, but it lifts no rejection.
	Aside bool
}

// Hear starts the thread's run or continues it, once for each TS. The caller
// has checked that From may talk to the agent. A thread stays with its first
// agent, and a message for another is Forbidden. A stopped run hears nothing.
func (h *Host) Hear(ctx context.Context, heard Heard) (*Run, error) {
	if heard.Thread.Channel == "" || heard.Thread.TS == "" || heard.TS == "" || heard.From == "" {
		return nil, request.InvalidField("message", "needs its thread, its timestamp and its author")
	}
	_, err := h.hosted(heard.Agent)
	if err = cmp.Or(checkText("message", heard.Text), err); err != nil {
		return nil, err
	}
	id, err := h.bind(ctx, heard.Thread, store.NewID(runKind, partitionOf(heard.Thread)))
	if err != nil {
		return nil, err
	}
	err = h.continueThread(ctx, id, heard)
	if request.CodeOf(err) == request.NotFound {
		if err = h.startThread(ctx, id, heard); errors.Is(err, store.ErrConflict) {
			err = h.continueThread(ctx, id, heard)
		}
	}
	if err != nil {
		return nil, err
	}
	return h.Get(ctx, id)
}

func (h *Host) startThread(ctx context.Context, id string, heard Heard) error {
	c, err := h.create(id, heard.Agent)
	if err != nil {
		return err
	}
	c.talkIn(heard.Thread.Channel)
	c.Thread, c.Requester = heard.Thread, heard.From
	c.receive(heardPart(heard.TS), utterance{From: heard.From, Text: heard.Text, At: c.CreatedAt})
	return h.store.Commit(ctx, c.commit)
}

func (h *Host) continueThread(ctx context.Context, id string, heard Heard) error {
	return h.update(ctx, id, func(c *change) error {
		if c.Agent != heard.Agent {
			return request.Refuse(request.Forbidden, "This thread belongs to the agent %s. Start a new thread to talk to %s.", c.Agent, heard.Agent)
		}
		_, err := h.receiveOnce(ctx, c, heardPart(heard.TS), utterance{From: heard.From, Text: heard.Text, Aside: heard.Aside})
		return err
	})
}

// InThread returns the run that talks in a thread.
func (h *Host) InThread(ctx context.Context, thread request.Message) (*Run, error) {
	id, _, err := h.boundTo(ctx, thread)
	if errors.Is(err, store.ErrNotFound) {
		return nil, request.Refuse(request.NotFound, "No run talks in this thread.")
	}
	if err != nil {
		return nil, err
	}
	return h.Get(ctx, id)
}

// talkIn puts a new run in a channel, if there is one, and schedules its status message.
func (c *change) talkIn(channel string) {
	if c.Channel = channel; channel != "" {
		c.schedule(jobs.Reply)
	}
}

// StatusPosted records a run's status message, unless it has one. For a run
// without a thread, that message starts it.
func (h *Host) StatusPosted(ctx context.Context, runID string, posted request.Message) error {
	if posted.Channel == "" || posted.TS == "" {
		return request.InvalidField("message", "needs its channel and its timestamp")
	}
	return h.update(ctx, runID, func(c *change) error {
		if c.Channel == "" || c.StatusMessage.TS != "" {
			return nil
		}
		if c.StatusMessage = posted; c.Thread.TS != "" {
			return nil
		}
		c.Channel, c.Thread = posted.Channel, posted
		c.proceed()
		_, err := h.bind(ctx, posted, runID)
		return err
	})
}

// StatusLost forgets a status message that Slack no longer has, so that the run gets a new one.
func (h *Host) StatusLost(ctx context.Context, runID string, lost request.Message) error {
	return h.update(ctx, runID, func(c *change) error {
		if c.StatusMessage == lost {
			c.StatusMessage = request.Message{}
			c.schedule(jobs.Reply)
		}
		return nil
	})
}

// ReplySent records that Slack has a run's replies up to seq.
func (h *Host) ReplySent(ctx context.Context, runID string, seq int) error {
	return h.update(ctx, runID, func(c *change) error {
		c.Sent = max(c.Sent, min(seq, c.Replies))
		return nil
	})
}

// binding leads from a thread to its run. It is a record of its own because a
// run's partition may be chosen before its thread exists.
type binding struct {
	Run string `json:"run"`
}

func partitionOf(thread request.Message) store.Partition {
	return store.PartitionFor(thread.Channel, thread.TS)
}

func bindingID(thread request.Message) string {
	return store.DerivedID("thread", partitionOf(thread), thread.Channel, thread.TS)
}

// bind gives a thread to a run unless it has one, and returns the one it has.
func (h *Host) bind(ctx context.Context, thread request.Message, runID string) (string, error) {
	err := h.store.Commit(ctx, store.Commit{ID: bindingID(thread), Head: binding{Run: runID}})
	if errors.Is(err, store.ErrConflict) {
		runID, _, err = h.boundTo(ctx, thread)
	}
	return runID, err
}

func (h *Host) boundTo(ctx context.Context, thread request.Message) (runID string, stored store.Record, err error) {
	var bound binding
	stored, err = h.store.Load(ctx, bindingID(thread))
	err = cmp.Or(err, stored.Decode(&bound))
	return bound.Run, stored, err
}
