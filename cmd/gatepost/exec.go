package main

import (
	"errors"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/door/execgate"
)

func execCommand() *cobra.Command {
	var options execgate.Options
	fail := func(cmd *cobra.Command, status int, err error) error {
		cmd.PrintErrln(err)
		return exitWith(status)
	}
	command := &cobra.Command{
		Use:   "exec [--key K] [--reason R] [--unpinned FILE] -- CMD...",
		Short: "Run a command once it is approved",
		Long: `Run a command once it is approved in Slack, with any edit, and exit with its status.
If a file that it names changes while it waits, it is cancelled.

It needs GATEPOST_URL and GATEPOST_API_KEY. If the command does not run, the status is
77 rejected or cancelled, 75 expired, 69 Gatepost unreachable, 70 outcome unknown, 78 bad settings or 64 bad usage.`,
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, words []string) error {
			if err := checkExec(words, options.Key, cmd.Flags().Changed("key")); err != nil {
				return fail(cmd, execgate.Usage, err)
			}
			var err error
			if options.Client, err = config.LoadClientWithDotenv(cmd.ErrOrStderr()); err != nil {
				return fail(cmd, execgate.Misconfigured, err)
			}
			options.Words, options.Stderr = words, cmd.ErrOrStderr()
			return exitWith(execgate.Run(cmd.Context(), options))
		},
	}
	command.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { return fail(cmd, execgate.Usage, err) })
	command.Flags().SetInterspersed(false) // what follows the program is the program's
	command.Flags().StringVar(&options.Key, "key", "", "run at most once for this key, however often it is started")
	command.Flags().StringVar(&options.Reason, "reason", "", "tell the approvers why")
	command.Flags().StringArrayVar(&options.Unpinned, "unpinned", nil, "let this `file` change while the call waits (repeatable)")
	return command
}

func checkExec(words []string, key string, hasKey bool) error {
	switch {
	case len(words) == 0:
		return errors.New("name a command, as in: gatepost exec -- terraform apply")
	case hasKey && key == "":
		// An unset variable must not turn "once" into "every time".
		return errors.New("--key is empty; give it a value, or leave it out")
	case key != strings.TrimSpace(key) || strings.ContainsFunc(key, unicode.IsControl):
		return errors.New("--key has a control character or a space at one end; remove it")
	default:
		return nil
	}
}
