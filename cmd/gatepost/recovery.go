package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/gatepost-bot/gatepost/agent"
	"github.com/gatepost-bot/gatepost/internal/base/figures"
	"github.com/gatepost-bot/gatepost/internal/base/progress"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/ops/recovery"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/server"
)

func keysResealCommand() *cobra.Command {
	return &cobra.Command{
		Use:  "reseal",
		Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: using(openStore, func(cmd *cobra.Command, _ []string, db *store.Store) error {
			done, err := recovery.Reseal(cmd.Context(), db, func(label string) *progress.Meter { return progress.Start(cmd.ErrOrStderr(), label) })
			if err != nil {
				return incomplete(err, "The reseal is not complete, so keep every key.")
			}
			out := cmd.OutOrStdout()
			fmt.Fprintf(out, "Resealed %s of %s with the key %s.\n", figures.Number(done.Changed), figures.Count(done.Records, "record"), db.SealingKey())
			if len(done.Unreadable) > 0 {
				return reportUnreadable(cmd.ErrOrStderr(), done.Unreadable,
					"Keep the other keys, unless you give these up: nothing else needs them.")
			}
			fmt.Fprintln(out, "Only the first key in GATEPOST_ENCRYPTION_KEYS is needed now, and it must stay. If it is your new key, the others can leave.")
			fmt.Fprintln(out, "Keep a copy of them for as long as you keep a backup from before now.")
			return nil
		}),
	}
}

func restoreCommand() *cobra.Command {
	var keepBudgets, newDatabase bool
	open := func(ctx context.Context) (operator, error) {
		if newDatabase { // or a mistyped path would cut the archive off
			return operatorOn(ctx, server.OpenStoreToRestore)
		}
		return openOperator(ctx)
	}
	cmd := &cobra.Command{
		Use:  "restore",
		Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: using(open, func(cmd *cobra.Command, _ []string, op operator) error {
			host := agent.NewHost(op.store, op.gate, nil, func() map[string]config.Agent { return op.config.Agents }, slog.Default())
			// This comes first, so that no replica can serve from the restored database without it.
			if err := op.gate.RestoreBudgets(cmd.Context(), op.config.Policy, keepBudgets); err != nil {
				return incomplete(err, "The restore is not complete, so do not start the service.")
			}
			meter := progress.Start(cmd.ErrOrStderr(), "Restoring")
			done, err := recovery.Restore(cmd.Context(), op.store, op.gate, host, meter)
			meter.Stop()
			if err != nil {
				return incomplete(err, "The restore is not complete, so do not start the service.")
			}
			printRestored(cmd.OutOrStdout(), done, len(op.config.Admins) > 0)
			if op.config.Policy.Budgets() != nil && !keepBudgets {
				fmt.Fprintln(cmd.OutOrStdout(), "\nEach budget counts as spent for one window, since a backup lacks what was spent after it.\n"+
					"If the database has lost nothing, or you accept that, run this again with --keep-budgets.")
			}
			if done.Peers > 0 {
				fmt.Fprintln(cmd.ErrOrStderr(), "\nWarning: another Gatepost process was connected. If it is a replica, it may already\n"+
					"have run a call again, or marked one expired or lapsed that did run.")
			}
			if len(done.Unreadable) > 0 {
				return reportUnreadable(cmd.ErrOrStderr(), done.Unreadable,
					"A damaged one can never run. If a key is missing, add it and run this again before you serve.")
			}
			return nil
		}),
	}
	cmd.Flags().BoolVar(&newDatabase, "new-database", false, "take an empty database in place of one that is lost for good")
	cmd.Flags().BoolVar(&keepBudgets, "keep-budgets", false, "trust what the database says of the budgets, and do not count them as spent")
	return cmd
}

//go:embed after-restore.txt
var afterRestore string

func printRestored(out io.Writer, done recovery.Restored, hasAdmins bool) {
	fmt.Fprintf(out, `Every agent is frozen. This run also:
  marked %s unknown
  cancelled %s for an answer (questions, tasks, plans and outputs)
  paused %s
  revoked %s
  revoked %s, whose people must log in again

%s`, figures.Count(done.Unknown, "request"), figures.Count(done.Cancelled, "request"), figures.Count(done.Paused, "run"), figures.Count(done.Revoked, "grant"),
		figures.Count(done.Keys, "personal key"), afterRestore)
	if !hasAdmins {
		fmt.Fprintln(out, "     The config names none, so list one under `admins` first.")
	}
}

// incomplete says why a command stopped part of the way, and what to do about it.
func incomplete(err error, advice string) error {
	if errors.Is(err, context.Canceled) {
		err = errors.New("interrupted; run the command again to finish")
	}
	return fmt.Errorf("%w\n%s", err, advice)
}
