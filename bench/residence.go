package main

import (
	"context"

	"github.com/gatepost-bot/gatepost/bench/internal/load"
	"github.com/gatepost-bot/gatepost/bench/internal/report"
	"github.com/gatepost-bot/gatepost/bench/internal/standin"
	"github.com/gatepost-bot/gatepost/bench/internal/subject"
)

// residence adds paused runs to a backlog, and reads the memory of the process
// that did all that work. It does so at once, and forces no collection.
func (l *lab) residence(ctx context.Context, g *subject.Gatepost, backlog string) error {
	runs := l.scaled(10_000)
	name := backlog + " and " + report.Number(float64(runs)) + " paused runs"
	l.say("  making %s", name)
	err := g.Profile(ctx, "runs", func() error {
		return load.Times(ctx, runs, subject.AtOnce, func(ctx context.Context, _ int) error {
			id, err := g.StartRun(ctx, standin.Errand(standin.GatedTool, 1))
			if err != nil {
				return err
			}
			return g.AwaitRun(ctx, id, "waiting")
		})
	})
	if err != nil {
		return err
	}
	memory, err := g.Replicas[0].Memory()
	if err != nil {
		return err
	}
	table := l.report.Table("The service's memory")
	table.Add(name, "Resident (`VmRSS`), MiB", memory.Resident)
	table.Add(name, "… without the binary's pages (`RssAnon`)", memory.Anonymous)
	table.Add(name, "… at its peak (`VmHWM`)", memory.Peak)
	l.report.Target("Resident MiB with "+name, []float64{memory.Resident}, report.AtMost, 100)
	return nil
}
