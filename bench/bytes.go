package main

import (
	"context"

	"github.com/gatepost-bot/gatepost/bench/internal/load"
	"github.com/gatepost-bot/gatepost/bench/internal/report"
	"github.com/gatepost-bot/gatepost/bench/internal/rig"
	"github.com/gatepost-bot/gatepost/bench/internal/subject"
)

const bytesEach = "Bytes a pending request"

// bytes compares what a pending request takes in each store. It hardly varies, so it has one round.
func (l *lab) bytes(ctx context.Context) error {
	// Redis packs small indexes, which fewer requests would flatter. SQLite does not, and its subjects are slower.
	counts := map[string]int{gatepost: 5000, redisOnly: 5000, floor: 5000, langGraph: 1000, temporal: 500}
	table := l.report.Table("Storage")
	err := l.inTurn(ctx, func(ctx context.Context, name string, _ *rig.Rig, s subject.Subject) error {
		count := l.scaled(counts[name])
		// The first requests also pay for loading scripts, and for each command's statistics.
		if err := s.Pend(ctx, subject.AtOnce); err != nil {
			return err
		}
		grown, err := growth(ctx, s, func() error { return s.Pend(ctx, count) })
		if err != nil {
			return err
		}
		table.Add(name, bytesEach, grown/float64(count))
		table.Add(name, "… measured over so many", float64(count))
		if g, ours := s.(*subject.Gatepost); ours && name == gatepost {
			return l.finishedBytes(ctx, table, g)
		}
		return nil
	})
	return err
}

// finishedBytes measures what stays until its retention ends, which is what sizes a database.
func (l *lab) finishedBytes(ctx context.Context, table *report.Table, g *subject.Gatepost) error {
	for _, kind := range []struct {
		measure string
		repeat  repeater
	}{{"Database bytes a finished cycle", g.Cycles}, {"Database bytes an allowed call", g.AllowedBySDK}} {
		before, err := g.Archived(ctx)
		if err != nil {
			return err
		}
		outcome, err := kind.repeat(ctx, load.Plan{Workers: subject.AtOnce, For: l.length})
		if err != nil {
			return err
		}
		after, err := g.Archived(ctx)
		if err != nil {
			return err
		}
		table.Add(gatepost, kind.measure, (after-before)/float64(len(outcome.Latencies)))
	}
	return nil
}

// growth is the bytes that work adds to a subject's store.
func growth(ctx context.Context, s subject.Subject, work func() error) (float64, error) {
	before, err := s.Stored(ctx)
	if err != nil {
		return 0, err
	}
	if err := work(); err != nil {
		return 0, err
	}
	after, err := s.Stored(ctx)
	return after - before, err
}
