// Package rig starts the processes of one measurement on loopback, reads what
// they use, and ends them. It needs Linux's /proc.
package rig

import (
	"context"
	"fmt"
	"net"
	"os"
	"slices"
	"time"
)

// Rig owns a temporary folder, and everything that was started in it.
type Rig struct {
	Dir string
	// Redis holds the nodes that StartRedis or StartCluster started.
	Redis []*Redis

	processes []*Process
	cleanups  []func()
	abort     context.CancelCauseFunc
}

// With gives use a fresh rig, and takes it down afterwards. If one of its
// processes exits meanwhile, use's context ends and the error quotes the process.
func With(ctx context.Context, use func(context.Context, *Rig) error) error {
	dir, err := os.MkdirTemp("", "gatepost-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	ctx, abort := context.WithCancelCause(ctx)
	r := &Rig{Dir: dir, abort: abort}
	if err = use(ctx, r); err != nil {
		if ctx.Err() != nil {
			err = fmt.Errorf("%w: %w", context.Cause(ctx), err)
		}
		for _, p := range r.processes {
			err = fmt.Errorf("%w\n--- the end of the log of %s:\n%s", err, p.name, p.lastWords())
		}
	}
	abort(nil)
	for _, cleanup := range slices.Backward(r.cleanups) {
		cleanup()
	}
	return err
}

// Cleanup has f called when the rig is taken down, before those that were added earlier.
func (r *Rig) Cleanup(f func()) { r.cleanups = append(r.cleanups, f) }

// FreeAddr returns a loopback address that nothing listens on.
func FreeAddr() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer listener.Close()
	return listener.Addr().String(), nil
}

// Until waits until done reports true.
func Until(ctx context.Context, what string, done func() bool) error {
	for !done() {
		select {
		case <-time.After(20 * time.Millisecond):
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w", what, ctx.Err())
		}
	}
	return nil
}

// Listening waits until something accepts connections at addr.
func Listening(ctx context.Context, addr string) error {
	return Until(ctx, addr+" to listen", func() bool {
		connection, err := net.Dial("tcp", addr)
		return err == nil && connection.Close() == nil
	})
}
