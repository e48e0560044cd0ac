package main

import (
	"errors"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/gatepost-bot/gatepost/internal/config/environ"
	"github.com/gatepost-bot/gatepost/internal/door/execgate"
	"github.com/gatepost-bot/gatepost/internal/door/mcpgate"
)

func execCommand() *cobra.Command {
	var options execgate.Options
	fail := func(cmd *cobra.Command, status int, err error) error {
		cmd.PrintErrln(err)
		return exitWith(status)
	}
	command := &cobra.Command{
		Use:                   "exec [--key K] [--reason R] [--show CMD] [--unpinned FILE] -- CMD...",
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, words []string) error {
			if err := errors.Join(checkExec(words, options.Key, cmd.Flags().Changed("key")), execgate.CheckShows(options.Show)); err != nil {
				return fail(cmd, execgate.Usage, err)
			}
			var err error
			if options.Client, err = environ.LoadClientWithDotenv(cmd.ErrOrStderr()); err != nil {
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
	command.Flags().StringArrayVar(&options.Show, "show", nil, "show approvers what this `command` prints (repeatable)")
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

func mcpCommand() *cobra.Command {
	var gateway mcpgate.Stdio
	command := &cobra.Command{
		Use: "mcp [flags] -- CMD...",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("name the server's command after --, as in: gatepost mcp -- npx -y some-server")
			}
			if gateway.Wait < 0 {
				return errors.New("--wait cannot be negative; use 0s to answer pending at once")
			}
			var err error
			if gateway.Client, err = environ.LoadClientWithDotenv(cmd.ErrOrStderr()); err != nil {
				return err
			}
			// A client that has gone must not kill us before a result is reported.
			signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
			gateway.Command, gateway.In, gateway.Out, gateway.Err = args, cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr()
			return gateway.Run(cmd.Context())
		},
	}
	flags := command.Flags()
	flags.SetInterspersed(false)
	flags.StringVar(&gateway.Server, "server", "", "the server's `name` for rules and on cards (default: the name that it gives itself)")
	flags.DurationVar(&gateway.Wait, "wait", mcpgate.DefaultWait, "how long a call waits for a decision before it is answered as pending")
	return command
}
