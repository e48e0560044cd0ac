package agent

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// addDirector counts a person among those who asked for the run's later calls.
func (c *change) addDirector(person string) {
	if person != "" && !slices.Contains(c.Directors, person) {
		c.Directors = append(c.Directors, person)
	}
}

// recoverDirectors is the first step of a run that was stored without its
// directors. Such a run's Requester is whoever spoke last.
func (h *Host) recoverDirectors(ctx context.Context, r *record) error {
	outermost, err := h.outermost(ctx, r)
	if err != nil {
		return err
	}
	runs := []string{outermost.id}
	if outermost.Fork != nil {
		runs = slices.Concat(outermost.Fork.Lineage, runs)
	}
	outlines, err := h.store.Outlines(ctx, runs...)
	if err != nil {
		return err
	}
	var said []utterance
	for _, run := range outlines {
		if run.Err != nil && !errors.Is(run.Err, store.ErrNotFound) { // an original may have been purged
			return run.Err
		}
		names := slices.DeleteFunc(run.PartNames, func(name string) bool { return name != inputPart && !strings.HasPrefix(name, heardPart("")) })
		parts, err := readParts[utterance](ctx, h.store, run.ID, names...)
		if err != nil {
			return err
		}
		said = append(said, parts...)
	}
	slices.SortFunc(said, func(a, b utterance) int { return a.At.Compare(b.At) })
	return h.step(ctx, r, func(c *change) {
		c.Directors = []string{}
		for _, message := range said {
			c.addDirector(message.From)
		}
		if c.addDirector(c.Requester); len(said) > 0 {
			c.Requester = said[0].From
		}
		c.proceed()
	})
}
