package main

import (
	"errors"
	"io"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/internal/base/progress"
	"github.com/gatepost-bot/gatepost/internal/base/terminal"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/report/history"
	"github.com/gatepost-bot/gatepost/internal/report/replay"
)

// The exit statuses of a replay that ran to its end, beside 0.
const (
	replayLetsThrough = 2
	replayIncomplete  = 3
)

func policyReplayCommand() *cobra.Command {
	var (
		period periodFlags
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "replay FILE",
		Short: "Try a new policy on past requests",
		Long: "Run past requests through the policy in FILE, and compare with what happened. It changes nothing.\n\n" +
			"The exit status is 2 if the policy lets through a call that a person rejected or edited,\n" +
			"and otherwise 3 if a damaged record could not be checked. An error gives 1.",
		Example: "  gatepost policy replay new.yaml --since 90d",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			result, err := replayFile(cmd, args[0], period)
			if err != nil {
				return err
			}
			if asJSON {
				err = printJSON(cmd.OutOrStdout(), result)
			} else {
				_, err = io.WriteString(cmd.OutOrStdout(), result.Text(terminal.Width(cmd.OutOrStdout())))
			}
			switch {
			case err != nil:
				return err
			case len(result.LetThrough) > 0:
				return exitWith(replayLetsThrough)
			case result.Damaged > 0:
				return exitWith(replayIncomplete)
			}
			return nil
		},
	}
	period.register(cmd, "")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func replayFile(cmd *cobra.Command, path string, flags periodFlags) (*replay.Result, error) {
	if path == "" {
		return nil, errors.New("FILE is empty; name the config whose policy you want to try")
	}
	candidate, _, err := loadPolicyFile(path, config.Inspect)
	if err != nil {
		return nil, err
	}
	// Today's config only adds its masks, so a CI job need not have it.
	var masking []*policy.Policy
	if today, _, err := loadPolicyFile("", config.Inspect); err == nil {
		masking = append(masking, today.Policy)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	db, err := openStore(cmd.Context())
	if err != nil {
		return nil, err
	}
	defer db.Close()
	period, err := flags.parse(db.Now())
	if err != nil {
		return nil, err
	}
	meter := progress.Start(cmd.ErrOrStderr(), "Replaying requests")
	defer meter.Stop()
	return replay.Run(cmd.Context(), history.Source{Store: db, Meter: meter}, period, candidate.Policy, withAliases(cmd, candidate.Policy), masking...)
}
