package main

import (
	"context"
	"errors"
	"time"

	"github.com/gatepost-bot/gatepost/bench/internal/report"
	"github.com/gatepost-bot/gatepost/bench/internal/subject"
)

// hook compares an allowed call through a coding agent's hook with the last
// release's. They take turns call by call, so that a busy machine slows both alike.
func (l *lab) hook(ctx context.Context) error {
	const before, after, both, cpu = "Before the tool, p50, ms", "After the tool, p50, ms", "Both runs, p50, ms", "The hook's CPU time, p50, ms"
	const small, whole = "`gatepost-hook`", "`gatepost hook`"
	table, names := l.report.Table("An allowed call through the hook"), []string{small, whole, subject.Release}
	round := func(ctx context.Context, sides ...*subject.Gatepost) error {
		times := make([]map[string][]time.Duration, len(sides))
		for i := range times {
			times[i] = map[string][]time.Duration{}
		}
		for start := time.Now(); len(times[0]) == 0 || time.Since(start) < l.length; {
			for i, g := range sides {
				runs, err := g.AllowedByHook(ctx, names[i] == small)
				if err != nil {
					return err
				}
				for measure, took := range map[string]time.Duration{before: runs.Before, after: runs.After, both: runs.Before + runs.After, cpu: runs.CPU} {
					times[i][measure] = append(times[i][measure], took)
				}
			}
		}
		for i, name := range names {
			for _, measure := range []string{before, after, both, cpu} {
				table.Add(name, measure, report.Percentile(times[i][measure], 50))
			}
		}
		return errors.Join(sides[0].CheckHookReported(ctx), sides[2].CheckHookReported(ctx))
	}
	err := l.besideRelease(ctx, subject.Layout{Rules: subject.HookRule}, func(ctx context.Context, sides ...*subject.Gatepost) (err error) {
		for i := 0; i < l.rounds && err == nil; i++ {
			err = round(ctx, sides[0], sides[0], sides[1])
		}
		return err
	})
	if err == nil {
		for _, name := range names[:2] {
			table.Add(name, "Both runs ÷ "+subject.Release+"'s", table.Ratio(both, name, subject.Release)...)
		}
		l.report.Target("An allowed call through "+small+", p50 ÷ "+subject.Release+"'s", table.Ratio(both, small, subject.Release), report.AtMost, 0.667)
	}
	return err
}
