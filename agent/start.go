package agent

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/agent/llm"
	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/internal/record/retention"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

const (
	maxKey   = 255
	maxInput = 256 << 10
	// runsIndex holds every run by creation. Nothing else can enumerate them.
	runsIndex = retention.RunsIndex
)

var channelPattern = regexp.MustCompile(`^([CGD][A-Z0-9_]{2,30}|#[^\s#@<>|,]{1,80})$`)

// Start is a program's wish to start a run.
type Start struct {
	Agent string
	// Key makes starting safe to repeat: the same key finds the same run.
	Key   string
	Input string
	// Channel, an id or "#name", is where the run opens a thread. It is optional.
	Channel string
}

// Start starts a run, or finds the one that its key started before. Like the
// host's other methods, it refuses with an [approvals.Error].
func (h *Host) Start(ctx context.Context, start Start) (run *Run, created bool, err error) {
	return h.start(ctx, store.Name("run", start.Agent, start.Key), start)
}

func (h *Host) start(ctx context.Context, name string, start Start) (run *Run, created bool, err error) {
	c, err := h.create(store.NewID(runKind, store.PartitionFor(name)), start.Agent)
	if err == nil {
		err = start.check()
	}
	if err != nil {
		return nil, false, err
	}
	c.talkIn(start.Channel)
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
		id, err = taken.ID, h.checkRepeat(ctx, taken.ID, c.Digest)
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
	c := begin(&record{id: id, Agent: name, Provider: agent.Model.Provider, Status: Running, CreatedAt: h.store.Now(), Directors: []string{}})
	tuning := llm.Tuning{MaxTokens: agent.Model.MaxTokens, Thinking: agent.Model.Thinking, ThinkingBudget: agent.Model.ThinkingBudget}
	c.put(briefPart, brief{Model: agent.Model.Name, Tuning: tuning, Instructions: agent.Instructions})
	c.commit.Index = map[string]time.Time{runsIndex: c.CreatedAt}
	return c, nil
}

func (h *Host) checkRepeat(ctx context.Context, id, digest string) error {
	first, err := h.load(ctx, id)
	if approvals.CodeOf(err) == approvals.NotFound {
		return keyReused(id + ", which ended long ago and has been purged")
	}
	if err != nil || first.Digest == digest {
		return err
	}
	return keyReused(id + ", which was started differently")
}

func keyReused(what string) error {
	return &approvals.Error{
		Code: approvals.KeyReused, Field: "Idempotency-Key",
		Message: fmt.Sprintf("This Idempotency-Key already names %s. Use a new key for a new one.", what),
	}
}

func (s Start) check() error {
	if s.Channel != "" && !channelPattern.MatchString(s.Channel) {
		return invalid("channel", `must be a Slack channel id, such as C012ABCDEF, or "#name"`)
	}
	return checkMessage(s.Key, s.Input)
}

func checkMessage(key, input string) error {
	if strings.TrimSpace(key) == "" || len(key) > maxKey {
		return invalid("Idempotency-Key", fmt.Sprintf("must be a non-empty string of at most %d bytes", maxKey))
	}
	return checkText("input", input)
}

func checkText(field, text string) error {
	switch {
	case strings.TrimSpace(text) == "":
		return invalid(field, "is empty; say what the agent is to do")
	case len(text) > maxInput:
		refusal := invalid(field, fmt.Sprintf("is larger than %d KiB; send less, or a reference to the data", maxInput>>10))
		refusal.Code = approvals.TooLarge
		return refusal
	default:
		return nil
	}
}

func invalid(field, problem string) *approvals.Error {
	return &approvals.Error{Code: approvals.Invalid, Field: field, Message: field + " " + problem + "."}
}
