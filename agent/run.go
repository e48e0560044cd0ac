package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/agent/llm"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/base/lazy"
	"github.com/gatepost-bot/gatepost/internal/record/retention"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/record/tokens"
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

// Overview is what a run both stores and shows.
type Overview struct {
	Agent  string `json:"agent"`
	Status Status `json:"status"`
	// Error says why, while the run has failed.
	Error     string    `json:"error,omitempty"`
	CreatedAt time.Time `json:"created_at"`
	// Requester started the run, or the one that it was forked from or called by.
	// It is empty if an API key or a schedule did, whoever speaks later.
	Requester string `json:"requester,omitempty"`
	// Credential is the personal key or the token that started it, if one did.
	Credential request.Credential `json:"credential,omitzero"`
	// Channel is where the run talks. It is empty for a run that is not in Slack.
	Channel string `json:"channel,omitempty"`
	// Thread is zero until the run has one.
	Thread request.Message `json:"thread,omitzero"`
	// StatusMessage shows the run, and bears its controls. It is zero until one is
	// posted in Thread, or else in Channel, and passed to [Host.StatusPosted].
	StatusMessage request.Message `json:"status_message,omitzero"`
}

// Run is one conversation with a hosted agent.
type Run struct {
	ID string
	Overview
	// Output is the model's last answer, while the run has succeeded.
	Output string
	// Steps counts the model's turns.
	Steps int
	// Tokens is what its model has read and written, without its sub-agents'.
	Tokens tokens.Count
	// StepTokens is the part of that which its latest step used.
	StepTokens int
	// Queued counts the calls that wait while the model goes on.
	Queued int
	// Calls are those, and the calls of its current step. [Host.Calls] reads them.
	Calls []Call
	// Pausing is set while a pause waits for the model or a tool to finish.
	Pausing bool
	// HaltedBy is who paused or stopped the run: a Slack user id, or "agent:NAME"
	// for the API. It is empty when the agent handed the turn to a person.
	HaltedBy string
	// ForkedFrom is the run from which this one was rewound.
	ForkedFrom string
	// Replies are the messages that have yet to be posted, oldest first.
	Replies []Reply
}

// Reply is a message for a run's thread. The model's text is Markdown, and any other is plain.
type Reply struct {
	Seq  int    `json:"-"`
	Text string `json:"text"`
	// FromModel marks the model's words. All others are Gatepost's.
	FromModel bool `json:"from_model,omitempty"`
}

// Get returns a run.
func (h *Host) Get(ctx context.Context, id string) (*Run, error) {
	r, err := h.load(ctx, id)
	if err != nil {
		return nil, err
	}
	run := r.view()
	run.Replies, err = readParts[Reply](ctx, h.store, id, numbered(replyPart, r.Sent, r.Replies)...)
	for i := range run.Replies {
		run.Replies[i].Seq = r.Sent + i + 1
	}
	if err == nil && r.Status == Succeeded {
		run.Output, err = readPart[string](ctx, h.store, id, outputPart(r.Messages))
	}
	return run, err
}

// view is the run as far as its head tells.
func (r *record) view() *Run {
	run := &Run{ID: r.id, Overview: r.Overview, Steps: r.Turns, Tokens: r.Tokens, StepTokens: r.StepTokens, HaltedBy: r.StoppedBy}
	if !r.ended() {
		run.Queued, run.Calls = len(r.Queued), r.calls()
	}
	if r.Pause != nil {
		run.Pausing, run.HaltedBy = r.Status != Paused, r.Pause.By
	}
	if r.Fork != nil {
		run.ForkedFrom = r.Fork.source()
	}
	return run
}

const (
	maxKey   = 255
	maxInput = 256 << 10
)

var channelPattern = lazy.Regexp(`^([CGD][A-Z0-9_]{2,30}|#[^\s#@<>|,]{1,80})$`)

// Start is a program's request to start a run.
type Start struct {
	Agent string
	// Requester and Credential are as in an [approvals.Principal].
	Requester  string
	Credential request.Credential
	// Key makes starting safe to repeat: the same key finds the same run.
	Key   string
	Input string
	// Channel, an id or "#name", is where the run opens a thread. It is optional.
	Channel string
}

// Start starts a run, or finds the one that its key started before. Like the
// host's other methods, it refuses with an [request.Error].
func (h *Host) Start(ctx context.Context, start Start) (run *Run, created bool, err error) {
	return h.start(ctx, store.Name(start.Credential.Scope("run", start.Agent, start.Key)...), start)
}

func (h *Host) start(ctx context.Context, name string, start Start) (run *Run, created bool, err error) {
	c, err := h.create(store.NewID(runKind, store.PartitionFor(name)), start.Agent)
	if start.Channel != "" && !channelPattern.MatchString(start.Channel) {
		err = cmp.Or[error](err, request.InvalidField("channel", `must be a Slack channel id, such as C012ABCDEF, or "#name"`))
	}
	if err = cmp.Or(err, checkMessage(start.Key, start.Input)); err != nil {
		return nil, false, err
	}
	c.talkIn(start.Channel)
	c.Requester, c.Credential = start.Requester, start.Credential.WithoutNames()
	c.Digest = store.Name(start.Input, start.Channel)
	c.receive(inputPart, utterance{Text: start.Input, At: c.CreatedAt})
	return h.commitOnce(ctx, name, c)
}

// commitOnce stores a new run under a name, or returns the one that has the name.
func (h *Host) commitOnce(ctx context.Context, name string, c *change) (run *Run, created bool, err error) {
	id := c.id
	c.commit.TakeName = name
	err = h.store.Commit(ctx, c.commit)
	if taken, ok := errors.AsType[store.TakenError](err); ok {
		var first *record
		id = taken.ID
		if first, err = h.load(ctx, id); request.CodeOf(err) == request.NotFound {
			err = keyReused(id + ", which ended long ago and has been purged")
		} else if err == nil && first.Digest != c.Digest {
			err = keyReused(id + ", which was started differently")
		}
	}
	if err != nil {
		return nil, false, err
	}
	run, err = h.Get(ctx, id)
	return run, err == nil && id == c.id, err
}

// create begins the first commit of a run.
func (h *Host) create(id, name string) (*change, error) {
	agent, err := h.hosted(name)
	if err != nil {
		return nil, err
	}
	now := h.store.Now()
	c := begin(&record{id: id, Overview: Overview{Agent: name, Status: Running, CreatedAt: now}, Provider: agent.Model.Provider, Directors: []string{}}, now)
	tuning := llm.Tuning{MaxTokens: agent.Model.MaxTokens, Thinking: agent.Model.Thinking, ThinkingBudget: agent.Model.ThinkingBudget, Effort: agent.Model.Effort}
	c.put(configPart, llm.Prompt{Model: agent.Model.Name, Tuning: tuning, Instructions: agent.Instructions})
	c.commit.Index[retention.RunsIndex] = c.CreatedAt
	c.commit.Witness = store.First // so that no call of the run can outlast its key or its schedule's slot
	return c, nil
}

func keyReused(what string) error {
	refusal := request.Refuse(request.KeyReused, "This Idempotency-Key already names %s. Use a new key for a new one.", what)
	refusal.Field = "Idempotency-Key"
	return refusal
}

func checkMessage(key, input string) error {
	if strings.TrimSpace(key) == "" || len(key) > maxKey {
		return request.InvalidField("Idempotency-Key", fmt.Sprintf("must be a non-empty string of at most %d bytes", maxKey))
	}
	return checkText("input", input)
}

func checkText(field, text string) error {
	switch {
	case strings.TrimSpace(text) == "":
		return request.InvalidField(field, "is empty; say what the agent is to do")
	case len(text) > maxInput:
		refusal := request.InvalidField(field, fmt.Sprintf("is larger than %d KiB; send less, or a reference to the data", maxInput>>10))
		refusal.Code = request.TooLarge
		return refusal
	default:
		return nil
	}
}
