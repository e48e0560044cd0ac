package main

import (
	"context"
	"time"

	"github.com/gatepost-bot/gatepost/bench/internal/load"
	"github.com/gatepost-bot/gatepost/bench/internal/report"
	"github.com/gatepost-bot/gatepost/bench/internal/rig"
	"github.com/gatepost-bot/gatepost/bench/internal/subject"
)

// think lets the waiting side come to rest before the decision, as it would while a person reads.
const think = 10 * time.Millisecond

// cycle compares the whole path of a call that needs approval.
func (l *lab) cycle(ctx context.Context) error {
	const resume = "Decision to resume, one at a time, p50, ms"
	table := l.report.Table("Cycles")
	for range l.rounds {
		err := l.inTurn(ctx, func(ctx context.Context, name string, r *rig.Rig, s subject.Subject) error {
			busy := repeater(s.Cycles)
			if g, ours := s.(*subject.Gatepost); ours && name == gatepost {
				busy = profiled(g, "cycle", busy)
			}
			if err := l.measureRate(ctx, table, name, r, l.length, busy); err != nil {
				return err
			}
			alone, err := s.Cycles(ctx, load.Plan{Workers: 1, For: l.length / 2, Think: think})
			if err == nil {
				table.Add(name, resume, report.Percentile(alone.Latencies, 50))
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	table.Add(gatepost, "Rate ÷ the floor's", table.Ratio(rate, gatepost, floor)...)
	l.report.Target("Cycles a second ÷ LangGraph's", table.Ratio(rate, gatepost, langGraph), report.AtLeast, 1.5)
	l.report.Target("Cycles a second without a database ÷ LangGraph's", table.Ratio(rate, redisOnly, langGraph), report.AtLeast, 1.5)
	return nil
}
