// Gatepost holds an AI agent's risky tool calls until a person approves them in Slack.
package main

import (
	"context"
	_ "embed"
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
	"go.yaml.in/yaml/v3"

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
	root := &cobra.Command{Use: "gatepost", SilenceUsage: true, SilenceErrors: true}
	root.AddCommand(
		demoCommand(),
		serveCommand(),
		initCommand(),
		doctorCommand(),
		policyCommand(),
		execCommand(),
		hookCommand(),
		mcpCommand(),
		commandGroup("requests", requestsListCommand(), requestsShowCommand(), requestsCancelCommand()),
		commandGroup("audit", auditExportCommand(), auditVerifyCommand()),
		reportCommand(),
		commandGroup("keys", keysResealCommand()),
		restoreCommand(),
		versionCommand(),
	)
	var help map[string]helpText
	_ = yaml.Unmarshal(helpYAML, &help) // it is part of this program, and a test reads it
	describe(root, help)
	return root
}

//go:embed help.yaml
var helpYAML []byte

type helpText struct{ Short, Long, Example string }

// describe gives a command, and all below it, their help and their flags' completion.
func describe(cmd *cobra.Command, help map[string]helpText) {
	text := help[cmd.CommandPath()]
	cmd.Short, cmd.Long, cmd.Example = text.Short, text.Long, text.Example
	completeFlags(cmd)
	for _, below := range cmd.Commands() {
		describe(below, help)
	}
}

// commandGroup is a command that only holds others.
func commandGroup(name string, commands ...*cobra.Command) *cobra.Command {
	group := &cobra.Command{
		Use: name,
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
		Use:  "version",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "gatepost %s %s %s/%s\n", version.String(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
			return err
		},
	}
}
