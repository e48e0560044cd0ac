package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/bench/internal/report"
	"github.com/gatepost-bot/gatepost/bench/internal/rig"
	"github.com/gatepost-bot/gatepost/bench/internal/subject"
)

const (
	redisBytes = "Redis's bytes, once archived"
	reportTime = "`report` on the newest calls, ms"
)

// readers are the commands that read the whole record.
var readers = []string{"requests list --limit 0 --json", "requests export", "audit export"}

// history keeps a short and a long history side by side, and reads them in turn.
func (l *lab) history(ctx context.Context) error {
	return l.withGatepost(ctx, subject.Layout{}, func(ctx context.Context, _ *rig.Rig, large *subject.Gatepost) error {
		return l.withGatepost(ctx, subject.Layout{}, func(ctx context.Context, smallRig *rig.Rig, small *subject.Gatepost) error {
			few, many := l.scaled(10_000), l.scaled(100_000)
			sides := []side{{report.Number(float64(few)) + " finished calls", few, small}, {report.Number(float64(many)) + " finished calls", many, large}}
			table := l.report.Table("A history")
			if err := l.fill(ctx, table, sides[0]); err != nil {
				return err
			}
			// The small one is idle while the large one fills.
			began := time.Now()
			idle, err := smallRig.Meter(ctx, func() error { return l.fill(ctx, table, sides[1]) })
			if err != nil {
				return err
			}
			l.report.Target("Redis commands a second, idle", []float64{idle.Commands / time.Since(began).Seconds()}, report.AtMost, 20)
			return l.readInTurn(ctx, table, sides)
		})
	})
}

func (l *lab) fill(ctx context.Context, table *report.Table, s side) error {
	l.say("  making %s", s.name)
	if err := s.Profile(ctx, "history", func() error { return s.Finish(ctx, s.size) }); err != nil {
		return err
	}
	archived, err := s.Archived(ctx)
	if err != nil {
		return err
	}
	stored, err := s.Stored(ctx)
	table.Add(s.name, redisBytes, stored)
	table.Add(s.name, "Database bytes a call", archived/float64(s.size))
	return err
}

func (l *lab) readInTurn(ctx context.Context, table *report.Table, sides []side) error {
	compare := func(what, measure string) {
		l.report.Target(fmt.Sprintf("%s with %s ÷ with %s", what, sides[1].name, sides[0].name), table.Ratio(measure, sides[1].name, sides[0].name), report.AtMost, 1.2)
	}
	compare("Redis's memory", redisBytes)
	for _, reader := range readers {
		l.say("  %s", reader)
		peakMemory := "`" + reader + "`, peak MiB"
		for _, s := range sides {
			took, peak, err := s.Operate(ctx, strings.Fields(reader)...)
			if err != nil {
				return err
			}
			table.Add(s.name, peakMemory, peak)
			table.Add(s.name, "`"+reader+"`, seconds", took.Seconds())
		}
		compare("The peak memory of `"+reader+"`", peakMemory)
	}

	// Both get the same new calls, which stand for the last week.
	time.Sleep(time.Second)
	since := time.Now().UTC().Format(time.RFC3339)
	for _, s := range sides {
		if err := s.Finish(ctx, l.scaled(2000)); err != nil {
			return err
		}
	}
	if err := errors.Join(sides[0].AwaitArchive(ctx), sides[1].AwaitArchive(ctx)); err != nil {
		return err
	}
	for range l.rounds {
		for _, s := range sides {
			took, _, err := s.Operate(ctx, "report", "--since", since)
			if err != nil {
				return err
			}
			table.Add(s.name, reportTime, report.Milliseconds(took))
		}
	}
	compare("`report` on the newest calls", reportTime)
	return nil
}
