package main

import (
	"context"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/bench/internal/load"
	"github.com/gatepost-bot/gatepost/bench/internal/report"
	"github.com/gatepost-bot/gatepost/bench/internal/rig"
	"github.com/gatepost-bot/gatepost/bench/internal/subject"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// The measures that are looked up by name.
const (
	rate        = "A second, 32 at once"
	cpuEach     = "CPU time each, ms"
	scriptsEach = "Redis scripts each"
)

// repeater does one kind of work to a plan.
type repeater func(context.Context, load.Plan) (load.Outcome, error)

// profiled has the service's profile taken, if one is wanted, each time that repeat runs.
func profiled(g *subject.Gatepost, name string, repeat repeater) repeater {
	return func(ctx context.Context, plan load.Plan) (outcome load.Outcome, err error) {
		err = g.Profile(ctx, name, func() error {
			outcome, err = repeat(ctx, plan)
			return err
		})
		return outcome, err
	}
}

// warmUp is how long to work before a measurement of this length. After it Gatepost archives
// as fast as it finishes, so that the measurement pays for that too. A mere trial does not wait for that.
func (l *lab) warmUp(length time.Duration) time.Duration {
	if l.length < time.Second {
		return length / 2
	}
	return store.ArchiveAfter + 2*time.Second
}

// measureRate warms a subject up, and then records how much work it does at what cost.
func (l *lab) measureRate(ctx context.Context, table *report.Table, name string, r *rig.Rig, length time.Duration, repeat repeater) error {
	warmUp := length / 2
	if len(r.Redis) > 0 && !strings.HasPrefix(name, floor) {
		warmUp = l.warmUp(length)
	}
	outcome, err := repeat(ctx, load.Plan{Workers: subject.AtOnce, For: warmUp})
	if err != nil {
		return err
	}
	used, err := r.Meter(ctx, func() error {
		outcome, err = repeat(ctx, load.Plan{Workers: subject.AtOnce, For: length})
		return err
	})
	if err != nil {
		return err
	}
	if outcome.Retries > 0 {
		l.warn("%s had to retry %d tasks in a round, so its rate is too low; use a quieter machine", name, outcome.Retries)
	}
	count := float64(len(outcome.Latencies))
	l.say("  %s: %s a second", name, report.Number(count/outcome.Elapsed.Seconds()))
	table.Add(name, rate, count/outcome.Elapsed.Seconds())
	table.Add(name, cpuEach, report.Milliseconds(used.CPU[rig.Service]+used.CPU[rig.Store]+used.CPU[rig.Driver])/count)
	for _, role := range []rig.Role{rig.Service, rig.Store, rig.Driver} {
		if spent, ok := used.CPU[role]; ok {
			table.Add(name, "… in the "+string(role), report.Milliseconds(spent)/count)
		}
	}
	if len(r.Redis) > 0 {
		table.Add(name, scriptsEach, used.Scripts/count)
		table.Add(name, "Redis commands each, with those in scripts", used.Commands/count)
		table.Add(name, "Redis socket reads each", used.Reads/count)
		table.Add(name, "Redis traffic each, bytes", used.Traffic/count)
	}
	return nil
}
