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
	table, names := l.report.Table("An allowed call, beside the last release"), []string{gatepost, subject.Release}
	for range l.rounds {
		for _, name := range names {
			err := l.withGatepost(ctx, subject.Layout{Released: name == subject.Release}, func(ctx context.Context, r *rig.Rig, g *subject.Gatepost) error {
				return l.measureRate(ctx, table, name, r, l.length, profiled(g, "allowed-"+name, g.AllowedBySDK))
			})
			if err != nil {
				return err
			}
		}
		err := l.besideRelease(ctx, subject.Layout{}, func(ctx context.Context, sides ...*subject.Gatepost) error {
			_, err := allowedInTurn(ctx, l.warmUp(l.length), sides)
			if err != nil {
				return err
			}
			times, err := allowedInTurn(ctx, l.length, sides)
			for i := 0; err == nil && i < len(names); i++ {
				table.Add(names[i], wholeTime, report.Percentile(times[i], 50))
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	table.Add(gatepost, "CPU time ÷ "+subject.Release+"'s", table.Ratio(cpuEach, gatepost, subject.Release)...)
	l.report.Target("An allowed `read_only` call, p50 ÷ "+subject.Release+"'s", table.Ratio(wholeTime, gatepost, subject.Release), report.AtMost, 1.1)
	return nil
}

// turn is how long one side makes calls before the other does. It is short, so that a busy machine slows both alike.
const turn = 20 * time.Millisecond

// allowedInTurn has each side make allowed calls, one at a time, and returns each side's times.
func allowedInTurn(ctx context.Context, length time.Duration, sides []*subject.Gatepost) ([][]time.Duration, error) {
	times := make([][]time.Duration, len(sides))
	for start := time.Now(); len(times[0]) == 0 || time.Since(start) < length; {
		for i, g := range sides {
			outcome, err := g.AllowedBySDK(ctx, load.Plan{Workers: 1, For: turn})
			if err != nil {
				return nil, err
			}
			times[i] = append(times[i], outcome.Latencies...)
		}
	}
	return times, nil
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
