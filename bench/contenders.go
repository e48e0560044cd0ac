package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/gatepost-bot/gatepost/bench/internal/rig"
	"github.com/gatepost-bot/gatepost/bench/internal/subject"
)

// The subjects, as the tables name them.
const (
	gatepost  = "Gatepost"
	redisOnly = "Redis-only"
	floor     = "Floor"
	langGraph = "LangGraph"
	temporal  = "Temporal"
)

type contender struct {
	name  string
	start func(*subject.Setup, context.Context, *rig.Rig) (subject.Subject, error)
	// installed, if set, says what is missing.
	installed func() error
}

var contenders = []contender{
	{name: gatepost, start: func(s *subject.Setup, ctx context.Context, r *rig.Rig) (subject.Subject, error) {
		return s.Gatepost(ctx, r, subject.Layout{})
	}},
	{name: redisOnly, start: func(s *subject.Setup, ctx context.Context, r *rig.Rig) (subject.Subject, error) {
		return s.Gatepost(ctx, r, subject.Layout{NoDatabase: true})
	}},
	{name: floor, start: (*subject.Setup).Floor},
	{name: langGraph, start: (*subject.Setup).LangGraph, installed: subject.LangGraphInstalled},
	{name: temporal, start: (*subject.Setup).Temporal, installed: subject.TemporalInstalled},
}

// inTurn starts each chosen subject afresh, with nothing else running, and gives it to use.
func (l *lab) inTurn(ctx context.Context, use func(ctx context.Context, name string, r *rig.Rig, s subject.Subject) error) error {
	for _, c := range contenders {
		if !slices.Contains(l.subjects, c.name) {
			continue
		}
		err := rig.With(ctx, func(ctx context.Context, r *rig.Rig) error {
			s, err := c.start(&l.setup, ctx, r)
			if err != nil {
				return err
			}
			return use(ctx, c.name, r, s)
		})
		if err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
	}
	return nil
}
