package main

import (
	"context"
	"time"

	"github.com/gatepost-bot/gatepost/bench/internal/load"
	"github.com/gatepost-bot/gatepost/bench/internal/report"
	"github.com/gatepost-bot/gatepost/bench/internal/rig"
	"github.com/gatepost-bot/gatepost/bench/internal/subject"
)

const wholeTime = "Time, one at a time, p50, ms"

// allowed compares a call that policy allows with the floor's whole cycle.
func (l *lab) allowed(ctx context.Context) error {
	const floorCycle, bySDK, byGateway, ungated, net = "Floor's cycle", "SDK", "MCP gateway", "MCP, direct", "MCP gateway, net"
	table := l.report.Table("Allowed calls")
	measure := func(ctx context.Context, r *rig.Rig, name string, busy, alone repeater) error {
		if err := l.measureRate(ctx, table, name, r, l.length/2, busy); err != nil {
			return err
		}
		outcome, err := alone(ctx, load.Plan{Workers: 1, For: l.length / 8})
		if err == nil {
			table.Add(name, wholeTime, report.Percentile(outcome.Latencies, 50))
		}
		return err
	}
	for range l.rounds {
		err := rig.With(ctx, func(ctx context.Context, r *rig.Rig) error {
			s, err := l.setup.Floor(ctx, r)
			if err != nil {
				return err
			}
			return measure(ctx, r, floorCycle, s.Cycles, singly(s.Cycles))
		})
		if err != nil {
			return err
		}
		// Each has an installation of its own, so that none pays for another's audit jobs.
		for _, way := range []struct {
			name, profile string
			calls         func(*subject.Gatepost, context.Context, load.Plan) (load.Outcome, error)
		}{
			{bySDK, "allowed-sdk", (*subject.Gatepost).AllowedBySDK},
			{byGateway, "allowed-mcp", (*subject.Gatepost).AllowedByGateway},
			{ungated, "ungated", (*subject.Gatepost).Ungated},
		} {
			err := l.withGatepost(ctx, subject.Layout{}, func(ctx context.Context, r *rig.Rig, g *subject.Gatepost) error {
				calls := func(ctx context.Context, plan load.Plan) (load.Outcome, error) { return way.calls(g, ctx, plan) }
				return measure(ctx, r, way.name, profiled(g, way.profile, calls), calls)
			})
			if err != nil {
				return err
			}
		}
	}
	for _, m := range []struct{ measure, words string }{{cpuEach, "CPU time"}, {wholeTime, "p50"}} {
		table.Add(net, m.measure, table.Difference(m.measure, byGateway, ungated)...)
		for _, way := range []string{bySDK, net} {
			table.Add(way, m.words+" ÷ the floor's cycle", table.Ratio(m.measure, way, floorCycle)...)
		}
	}
	return nil
}

// release compares an allowed read_only call with the last release's.
func (l *lab) release(ctx context.Context) error {
	table := l.report.Table("An allowed call, beside the last release")
	for range l.rounds {
		for _, name := range []string{gatepost, subject.Release} {
			err := l.withGatepost(ctx, subject.Layout{Released: name == subject.Release}, func(ctx context.Context, r *rig.Rig, g *subject.Gatepost) error {
				if err := l.measureRate(ctx, table, name, r, l.length, profiled(g, "allowed-"+name, g.AllowedBySDK)); err != nil {
					return err
				}
				// The calls of the busy part are folded and archived first, or a few lone calls would pay for them all.
				if _, err := g.Stored(ctx); err != nil {
					return err
				}
				if name == gatepost {
					if err := g.AwaitArchive(ctx); err != nil {
						return err
					}
				}
				alone, err := g.AllowedBySDK(ctx, load.Plan{Workers: 1, For: l.length / 2})
				if err == nil {
					table.Add(name, wholeTime, report.Percentile(alone.Latencies, 50))
				}
				return err
			})
			if err != nil {
				return err
			}
		}
	}
	table.Add(gatepost, "CPU time ÷ "+subject.Release+"'s", table.Ratio(cpuEach, gatepost, subject.Release)...)
	l.report.Target("An allowed `read_only` call, p50 ÷ "+subject.Release+"'s", table.Ratio(wholeTime, gatepost, subject.Release), report.AtMost, 1.1)
	return nil
}

// singly makes the latencies those of whole cycles, by asking for one cycle at a time.
func singly(cycles repeater) repeater {
	return func(ctx context.Context, plan load.Plan) (load.Outcome, error) {
		return load.Repeat(ctx, plan, func(ctx context.Context, _ int) (time.Duration, error) {
			one, err := cycles(ctx, load.Plan{Workers: 1})
			return one.Elapsed, err
		})
	}
}
