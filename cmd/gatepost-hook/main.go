// Gatepost-hook is "gatepost hook AGENT" without the rest of Gatepost, whose
// libraries take longer to start than the hook takes to run. An agent waits for it
// twice at each tool call. "gatepost hook install" uses it where it lies beside gatepost.
package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/gatepost-bot/gatepost/cmd/internal/hookcmd"
	"github.com/gatepost-bot/gatepost/internal/door/hook"
)

func main() { os.Exit(run(os.Args[1:])) }

func run(args []string) (status int) {
	if len(args) == 0 || args[0] != "hook" {
		return hook.Block(errors.New("gatepost-hook takes only `hook AGENT`; use gatepost for all else"), os.Stdout, os.Stderr)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	command := hookcmd.New(func(chosen int) error {
		status = chosen
		return nil
	})
	command.SetArgs(args[1:])
	if err := command.ExecuteContext(ctx); err != nil {
		return hook.Block(err, os.Stdout, os.Stderr)
	}
	return status
}
