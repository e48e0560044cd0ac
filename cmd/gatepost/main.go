// Gatepost holds an AI agent's risky tool calls until a person approves them in Slack.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/gatepost-bot/gatepost/internal/base/version"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	err := rootCommand().ExecuteContext(ctx)
	if status, chosen := errors.AsType[exitStatus](err); chosen {
		os.Exit(int(status))
	} else if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:          "gatepost",
		Short:        "Hold an AI agent's risky tool calls until a person approves them in Slack",
		SilenceUsage: true, SilenceErrors: true,
	}
	root.AddCommand(
		demoCommand(),
		serveCommand(),
		initCommand(),
		doctorCommand(),
		policyCommand(),
		execCommand(),
		hookCommand(),
		mcpCommand(),
		commandGroup("requests", "List, show or cancel requests", requestsListCommand(), requestsShowCommand(), requestsCancelCommand()),
		commandGroup("audit", "Export or verify the audit record", auditExportCommand(), auditVerifyCommand()),
		reportCommand(),
		commandGroup("keys", "Rotate the encryption key", keysResealCommand()),
		restoreCommand(),
		versionCommand(),
	)
	completeFlags(root)
	return root
}

// commandGroup is a command that only holds others.
func commandGroup(name, short string, commands ...*cobra.Command) *cobra.Command {
	group := &cobra.Command{
		Use: name, Short: short,
		// Without a RunE, cobra answers a misspelt subcommand with help and status 0.
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	group.AddCommand(commands...)
	return group
}

func printJSON(out io.Writer, v any) error {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(v)
}

// exitStatus ends the process with this status and no further message.
type exitStatus int

func (s exitStatus) Error() string { return "exit status " + strconv.Itoa(int(s)) }

// exitWith ends a command with a status, which may be success.
func exitWith(status int) error {
	if status == 0 {
		return nil
	}
	return exitStatus(status)
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "gatepost %s %s %s/%s\n", version.String(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
			return err
		},
	}
}
