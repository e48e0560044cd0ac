package main

import (
	"context"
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
)

func keysResealCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "reseal",
		Short: "Seal every record with the first encryption key",
		Long: `Seal every record with the first key in GATEPOST_ENCRYPTION_KEYS, while the
service runs. It is safe to interrupt and to repeat.

To rotate the key, finish each step on every replica before the next:
  1. Set GATEPOST_ENCRYPTION_KEYS=OLD,NEW and restart.
  2. Set GATEPOST_ENCRYPTION_KEYS=NEW,OLD and restart.
  3. Run this command once, with NEW,OLD.
  4. When it says so, set GATEPOST_ENCRYPTION_KEYS=NEW and restart.`,
		Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			db, err := openStore(cmd.Context())
			if err != nil {
				return err
			}
			defer db.Close()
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
		},
	}
}

func restoreCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "restore",
		Short: "Make a restored backup safe to serve",
		Long: `Run this after Redis has loaded a backup, and before any replica starts.

A backup does not know what was approved, run or revoked after it was taken. So
this freezes every agent, marks each unfinished request unknown, pauses each run
and revokes each grant. It is audited, and safe to interrupt and to repeat.`,
		Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: withOperator(func(cmd *cobra.Command, _ []string, op operator) error {
			host := agent.NewHost(op.store, op.gate, nil, func() map[string]config.Agent { return op.config.Agents }, slog.Default())
			meter := progress.Start(cmd.ErrOrStderr(), "Restoring")
			done, err := recovery.Restore(cmd.Context(), op.store, op.gate, host, meter)
			meter.Stop()
			if err != nil {
				return incomplete(err, "The restore is not complete, so do not start the service.")
			}
			printRestored(cmd.OutOrStdout(), done, len(op.config.Admins) > 0)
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
}

func printRestored(out io.Writer, done recovery.Restored, hasAdmins bool) {
	fmt.Fprintf(out, `Every agent is frozen. This run also:
  marked %s unknown
  cancelled %s for an answer (questions, tasks, plans and outputs)
  paused %s
  revoked %s

Next:
  1. Start the service. It redraws the cards.
  2. See what waits: gatepost requests list --status unknown
     Check in each tool's own records whether the call ran, and say so on its card.
  3. Resume or stop each paused run.
  4. Requests made after the backup are gone, and so are their idempotency keys.
     Make sure that no agent sends one of them again.
  5. Have an admin type /gatepost unfreeze in Slack.
`, figures.Count(done.Unknown, "request"), figures.Count(done.Cancelled, "request"), figures.Count(done.Paused, "run"), figures.Count(done.Revoked, "grant"))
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
