package main

import (
	"errors"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/gatepost-bot/gatepost/internal/door/hook"
)

// hookCommand takes claude-code as an argument. As a subcommand, a misspelling
// of it would print help and exit with 0, which lets the tool run.
func hookCommand() *cobra.Command {
	// The default answers within 60 seconds, the shortest timeout that Claude Code has given hooks by default.
	wait := 50 * time.Second
	block := func(cmd *cobra.Command, err error) error {
		return exitWith(hook.Block(err, cmd.OutOrStdout(), cmd.ErrOrStderr()))
	}
	command := &cobra.Command{
		Use:   "hook claude-code",
		Short: "Gate Claude Code's tools, as its hook",
		Long: `Gate Claude Code's tools, as its PreToolUse, PostToolUse and PostToolUseFailure hook.

It needs GATEPOST_URL and GATEPOST_API_KEY in the environment, and reads no .env.
Every failure denies the call. docs/claude-code.md has the settings to paste.`,
		ValidArgs: []string{"claude-code"},
		Args:      cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			if !slices.Equal(args, cmd.ValidArgs) {
				return block(cmd, errors.New("the hook's command must be `gatepost hook claude-code`"))
			}
			if wait < 0 {
				return block(cmd, errors.New("--wait is negative; give a duration such as 50s"))
			}
			return exitWith(hook.Run(cmd.Context(), hook.Options{
				Wait: wait, Lookup: os.LookupEnv, Stdin: cmd.InOrStdin(), Stdout: cmd.OutOrStdout(), Stderr: cmd.ErrOrStderr(),
			}))
		},
	}
	command.SetFlagErrorFunc(block)
	command.Flags().DurationVar(&wait, "wait", wait, "how long to wait for a person; keep it 10s or more below the hook's timeout")
	return command
}
