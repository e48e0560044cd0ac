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
	"syscall"

	"github.com/spf13/cobra"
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
		requestsCommand(),
		auditCommand(),
		reportCommand(),
		keysCommand(),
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
