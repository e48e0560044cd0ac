package agent

import (
	"context"
	"time"

	"github.com/gatepost-bot/gatepost/approvals"
)

// Status is where a run stands. A person's message sets a run that has
// succeeded or failed going again, but not one that was stopped.
type Status string

// The statuses of a run.
const (
	Running   Status = "running"
	Waiting   Status = "waiting" // for a person to decide or settle a request
	Paused    Status = "paused"
	Succeeded Status = "succeeded"
	Failed    Status = "failed"
	Stopped   Status = "stopped"
)

// Run is one conversation with a hosted agent.
type Run struct {
	ID     string
	Agent  string
	Status Status
	// Requester is the person who started it, if one did.
	Requester string
	// Output is the model's last answer, while the run has succeeded.
	Output string
	// Error says why, while the run has failed.
	Error     string
	CreatedAt time.Time
	// Steps counts the model's turns.
	Steps int
	// Queued counts the calls that wait while the model goes on.
	Queued int
	// Pausing is set while a pause waits for the model or a tool to finish.
	Pausing bool
	// HaltedBy is who paused or stopped the run: a Slack user id, or "agent:NAME"
	// for the API. It is empty when the agent handed the turn to a person.
	HaltedBy string
	// ForkedFrom is the run from which this one was rewound.
	ForkedFrom string

	// Channel is where the run talks. It is empty for a run that is not in Slack.
	Channel string
	// Thread is zero until the run has one.
	Thread approvals.Message
	// StatusMessage is zero until one is posted in Thread, or else in Channel, and
	// passed to [Host.StatusPosted].
	StatusMessage approvals.Message
	// Replies are the messages that Slack is still owed, oldest first.
	Replies []Reply
}

// Reply is a message for a run's thread. Its text is plain, never markup.
type Reply struct {
	Seq  int
	Text string
	// FromModel marks the model's words. All others are Gatepost's.
	FromModel bool
}

// Get returns a run.
func (h *Host) Get(ctx context.Context, id string) (*Run, error) {
	r, err := h.load(ctx, id)
	if err != nil {
		return nil, err
	}
	run := r.view()
	owed, err := readParts[reply](ctx, h.store, id, numbered(replyPart, r.Sent, r.Replies)...)
	if err != nil {
		return nil, err
	}
	for i, reply := range owed {
		run.Replies = append(run.Replies, Reply{Seq: r.Sent + i + 1, Text: reply.Text, FromModel: reply.FromModel})
	}
	if r.Status == Succeeded {
		if run.Output, err = readPart[string](ctx, h.store, id, outputPart(r.Messages)); err != nil {
			return nil, err
		}
	}
	return run, nil
}

// view is the run as far as its head tells.
func (r *record) view() *Run {
	run := &Run{
		ID: r.id, Agent: r.Agent, Status: r.Status, Error: r.Error, CreatedAt: r.CreatedAt, Steps: r.Turns, HaltedBy: r.StoppedBy,
		Requester: r.Requester, Channel: r.Channel, Thread: r.Thread, StatusMessage: r.StatusMessage,
	}
	if !r.ended() {
		run.Queued = len(r.Queued)
	}
	if r.Pause != nil {
		run.Pausing, run.HaltedBy = r.Status != Paused, r.Pause.By
	}
	if r.Fork != nil {
		run.ForkedFrom = r.Fork.source()
	}
	return run
}
