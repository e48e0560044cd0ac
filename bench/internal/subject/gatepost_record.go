package subject

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/gatepost-bot/gatepost/bench/internal/rig"
)

// AwaitArchive waits until all that has finished has left the first Redis.
func (g *Gatepost) AwaitArchive(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, waitLimit)
	defer cancel()
	node := g.rig.Redis[0]
	waiting, err := node.Names(ctx, "*:jobs:archive")
	if err != nil || len(waiting) == 0 {
		return err
	}
	return rig.Until(ctx, "the archive", func() bool { return node.Exists(ctx, waiting...).Val() == 0 })
}

// Archived is the bytes in the database, once it has all that has finished.
func (g *Gatepost) Archived(ctx context.Context) (float64, error) {
	if err := g.AwaitArchive(ctx); err != nil {
		return 0, err
	}
	return databaseSize(filepath.Join(g.rig.Dir, databaseFile))
}

// Operate runs an operator's command, and returns how long it took and the most MiB that it had resident.
func (g *Gatepost) Operate(ctx context.Context, args ...string) (took time.Duration, peak float64, err error) {
	var complaint bytes.Buffer
	command := exec.CommandContext(ctx, g.binary, args...)
	command.Dir, command.Env, command.Stdout, command.Stderr = g.rig.Dir, append([]string{"STAND_INS=" + g.standIns}, g.env...), io.Discard, &complaint
	start := time.Now()
	if peak, err = rig.RunForPeak(command); err != nil {
		return 0, 0, fmt.Errorf("gatepost %v: %w\n%s", args, err, &complaint)
	}
	return time.Since(start), peak, nil
}
