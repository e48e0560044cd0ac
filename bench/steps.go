package main

import (
	"context"
	"fmt"
	"time"

	"github.com/gatepost-bot/gatepost/bench/internal/load"
	"github.com/gatepost-bot/gatepost/bench/internal/report"
	"github.com/gatepost-bot/gatepost/bench/internal/rig"
	"github.com/gatepost-bot/gatepost/bench/internal/standin"
	"github.com/gatepost-bot/gatepost/bench/internal/subject"
)

// checkpointWithin is when an audit row is in a checkpoint, on a replica that keeps up.
const checkpointWithin = 6 * time.Second

// steps takes the same number of steps in short runs and in long ones. A step is
// a turn of the model and one allowed call. These are counts, so it has one round.
func (l *lab) steps(ctx context.Context) error {
	const short, long = 20, 200
	const storage, traffic = "Redis bytes a step", "Redis traffic a step, bytes"
	name := func(length int) string { return fmt.Sprintf("Runs of %d steps", length) }
	table, atOnce := l.report.Table("Hosted runs"), l.scaled(8)
	total := atOnce * long
	for _, length := range []int{short, long} {
		err := l.withGatepost(ctx, subject.Layout{}, func(ctx context.Context, r *rig.Rig, g *subject.Gatepost) error {
			var used rig.Usage
			grown, err := growth(ctx, g, func() (err error) {
				used, err = r.Meter(ctx, func() error {
					defer time.Sleep(checkpointWithin) // or only the slower runs would pay for most of theirs
					return g.Profile(ctx, fmt.Sprint("steps-", length), func() error { return runInWaves(ctx, g, total/length/atOnce, atOnce, length) })
				})
				return err
			})
			if err != nil {
				return err
			}
			table.Add(name(length), storage, grown/float64(total))
			table.Add(name(length), traffic, used.Traffic/float64(total))
			table.Add(name(length), "Redis commands a step", used.Commands/float64(total))
			table.Add(name(length), "The service's CPU time a step, ms", report.Milliseconds(used.CPU[rig.Service])/float64(total))
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// runInWaves follows the runs by the tool's count, since reading a run is Redis traffic too.
func runInWaves(ctx context.Context, g *subject.Gatepost, waves, atOnce, length int) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	for wave := range waves {
		calls := int64((wave + 1) * atOnce * length)
		err := load.Times(ctx, atOnce, atOnce, func(ctx context.Context, _ int) error {
			id, err := g.StartRun(ctx, standin.Errand(standin.AllowedTool, length))
			if err == nil {
				err = rig.Until(ctx, "the runs' calls", func() bool { return g.Shop.Calls.Load() >= calls })
			}
			if err != nil {
				return err
			}
			return g.AwaitRun(ctx, id, "succeeded")
		})
		if err != nil {
			return err
		}
		if made := g.Shop.Calls.Load(); made != calls {
			return fmt.Errorf("the tool ran %d times, not %d", made, calls)
		}
	}
	return nil
}
