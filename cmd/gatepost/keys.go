package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/gatepost-bot/gatepost/internal/base/figures"
	"github.com/gatepost-bot/gatepost/internal/base/progress"
	"github.com/gatepost-bot/gatepost/internal/ops/recovery"
)

func keysCommand() *cobra.Command {
	return commandGroup("keys", "Rotate the encryption key", keysResealCommand())
}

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
				return fmt.Errorf("%w\nThe reseal is not complete, so keep every key.", interrupted(err)) //nolint:revive,staticcheck // a sentence for a terminal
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
