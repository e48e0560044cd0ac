package rig

import (
	"context"
	"os"
	"strings"
	"time"
)

// Usage is what a rig's processes have used.
type Usage struct {
	CPU map[Role]time.Duration
	// Commands counts those that scripts make too. Reads counts Redis's reads
	// from its sockets, which is about one for each round trip.
	Commands, Scripts, Reads float64
	// Traffic is the bytes to and from Redis.
	Traffic float64
}

// Meter returns what the rig, and this process, used while work ran.
func (r *Rig) Meter(ctx context.Context, work func() error) (Usage, error) {
	used := Usage{CPU: map[Role]time.Duration{}}
	if err := r.tally(ctx, &used, -1); err != nil {
		return used, err
	}
	if err := work(); err != nil {
		return used, err
	}
	err := r.tally(ctx, &used, +1)
	return used, err
}

// tally adds the counters to used, or subtracts them.
func (r *Rig) tally(ctx context.Context, used *Usage, sign float64) error {
	for _, p := range append([]*Process{{pid: os.Getpid(), role: Driver}}, r.processes...) {
		spent, err := cpuTime(p.pid)
		if err != nil {
			return err
		}
		used.CPU[p.role] += time.Duration(sign) * spent
	}
	for _, node := range r.Redis {
		text, err := node.Info(ctx, "stats", "commandstats").Result()
		if err != nil {
			return err
		}
		// A command's line reads "cmdstat_NAME:calls=N,usec=…".
		info := numbers(strings.NewReplacer("calls=", "", ",", "\n").Replace(text))
		used.Commands += sign * info["total_commands_processed"]
		used.Reads += sign * info["total_reads_processed"]
		used.Traffic += sign * (info["total_net_input_bytes"] + info["total_net_output_bytes"])
		for _, name := range []string{"eval", "evalsha", "eval_ro", "evalsha_ro", "fcall", "fcall_ro"} {
			used.Scripts += sign * info["cmdstat_"+name]
		}
	}
	return nil
}
