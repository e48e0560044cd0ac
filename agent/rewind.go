package agent

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// Step is one turn of the model. It holds none of the model's words, which may be unreviewed.
type Step struct {
	// Number starts at 1.
	Number int
	// Tools are those that the turn called, if any.
	Tools []string
}

// Rewind is a wish to fork a run from just before one of its steps.
type Rewind struct {
	RunID string
	By    Commander
	// Key makes rewinding safe to repeat: the same key finds the same fork.
	Key  string
	Step int
	// Correction is what the fork is told to do differently.
	Correction string
}

// bookmark is how far a run had got before one of its steps.
type bookmark struct {
	Messages int      `json:"messages"`
	Readings int      `json:"readings,omitempty"`
	Tools    []string `json:"tools,omitempty"`
}

// fork is where a run came from.
type fork struct {
	// Lineage lists the runs that were rewound to make this one, oldest first.
	Lineage []string    `json:"lineage"`
	Step    int         `json:"step"`
	By      audit.Actor `json:"by"`
	// Briefed is set once the model has been told what those runs did.
	Briefed bool `json:"briefed,omitempty"`
}

func (f *fork) source() string { return f.Lineage[len(f.Lineage)-1] }

// bookmark marks the place before a turn.
func (c *change) bookmark(next plan) {
	c.Turns++
	c.put(stepPart(c.Turns), bookmark{Messages: c.Messages, Readings: c.Readings, Tools: next.tools()})
}

// Steps lists the steps of a run, for someone who may rewind it.
func (h *Host) Steps(ctx context.Context, runID string, by Commander) ([]Step, error) {
	if _, err := h.authorize(ctx, runID, by, "rewind"); err != nil {
		return nil, err
	}
	r, err := h.load(ctx, runID)
	if err != nil {
		return nil, err
	}
	marks, err := readParts[bookmark](ctx, h.store, runID, numbered(stepPart, 0, r.Turns)...)
	steps := make([]Step, len(marks))
	for i, mark := range marks {
		steps[i] = Step{Number: i + 1, Tools: mark.Tools}
	}
	return steps, err
}

// Rewind starts a fork, or finds the one that its key started before. The fork
// has a thread of its own. It stops the original, is told what that has done,
// and inherits none of its approvals. Its rejections hold unless a person rewinds.
func (h *Host) Rewind(ctx context.Context, wish Rewind) (run *Run, created bool, err error) {
	actor, err := h.authorize(ctx, wish.RunID, wish.By, "rewind")
	if err != nil {
		return nil, false, err
	}
	source, err := h.load(ctx, wish.RunID)
	if err == nil {
		err = wish.check(source.Turns)
	}
	if err != nil {
		return nil, false, err
	}
	name := store.Name("fork", source.id, actor.ID, wish.Key)
	c, err := h.create(store.NewID(runKind, store.PartitionFor(name)), source.Agent)
	if err == nil {
		err = h.copyPast(ctx, source, wish.Step, c)
	}
	if err != nil {
		return nil, false, err
	}
	c.Fork = &fork{Lineage: []string{source.id}, Step: wish.Step, By: actor}
	if source.Fork != nil {
		c.Fork.Lineage = append(slices.Clone(source.Fork.Lineage), source.id)
	}
	c.Digest = store.Name(strconv.Itoa(wish.Step), wish.Correction)
	c.Requester, c.Directors, c.Rejected = source.Requester, source.Directors, source.Rejected
	c.noteMasked(source.Masked...)
	c.talkIn(source.Channel)
	c.receive(inputPart, utterance{From: wish.By.Person.ID, Text: wish.Correction, At: c.CreatedAt})
	if err := c.audit(c.CreatedAt, "forked", actor, fmt.Sprintf("From step %d of %s.", wish.Step, source.id)); err != nil {
		return nil, false, err
	}
	return h.commitOnce(ctx, name, c)
}

func (w Rewind) check(steps int) error {
	switch {
	case steps == 0:
		return invalid("step", "must be one that the run has taken, and it has taken none")
	case w.Step < 1 || w.Step > steps:
		return invalid("step", fmt.Sprintf("must be from 1 to %d, the steps that the run has taken", steps))
	default:
		return checkMessage(w.Key, w.Correction)
	}
}

// copyPast gives a new run all that the model had been shown before a step,
// byte for byte, since a provider may have signed it.
func (h *Host) copyPast(ctx context.Context, source *record, step int, c *change) error {
	mark, err := readPart[bookmark](ctx, h.store, source.id, stepPart(step))
	if err != nil {
		return err
	}
	c.Provider, c.Equipped, c.Messages, c.Readings, c.Turns = source.Provider, true, mark.Messages, mark.Readings, step-1
	names := slices.Concat(
		[]string{briefPart, toolsPart}, numbered(messagePart, 0, c.Messages), numbered(stepPart, 0, c.Turns), numbered(readingPart, 0, c.Readings),
	)
	stored, err := h.store.Load(ctx, source.id, names...)
	for i := 0; i < len(names) && err == nil; i++ {
		c.commit.Parts[names[i]], err = stored.Part(names[i])
	}
	return err
}
