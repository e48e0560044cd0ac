// Gatepost holds an AI agent's risky tool calls until a person approves them in Slack.
package main

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/cmd/internal/startup"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/base/terminal"
	"github.com/gatepost-bot/gatepost/internal/base/version"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/door/hook"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	err := commandFor(os.Args[1:]).ExecuteContext(ctx)
	if status, chosen := errors.AsType[exitStatus](err); chosen {
		os.Exit(int(status))
	} else if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// commandFor spares a hook the other commands and their help, as an agent waits for it at each tool call.
func commandFor(args []string) *cobra.Command {
	if len(args) < 2 || args[0] != "hook" || hook.FindAgent(args[1]) == nil || slices.Contains(args, "--help") {
		startup.Done()
		return rootCommand()
	}
	time.AfterFunc(time.Second, startup.Done) // a hook that nobody keeps waiting has ended by then
	root := &cobra.Command{Use: "gatepost", SilenceUsage: true, SilenceErrors: true}
	root.AddCommand(hookCommand())
	return root
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{Use: "gatepost", SilenceUsage: true, SilenceErrors: true}
	root.AddCommand(
		demoCommand(),
		serveCommand(),
		initCommand(),
		doctorCommand(),
		policyCommand(),
		loginCommand(),
		logoutCommand(),
		execCommand(),
		hookCommand(),
		mcpCommand(),
		replyCommand(),
		commandGroup("servers", serversLoginCommand()),
		commandGroup("requests", requestsListCommand(), requestsShowCommand(), requestsExportCommand(), requestsCancelCommand()),
		commandGroup("audit", auditExportCommand(), auditVerifyCommand()),
		reportCommand(),
		eraseCommand(),
		commandGroup("keys", keysResealCommand()),
		commandGroup("database", databaseBackupCommand(), databaseCopyCommand()),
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

// describe gives a command, and all below it, their help, their flags' completion and their usage in errors.
func describe(cmd *cobra.Command, help map[string]helpText) {
	text := help[cmd.CommandPath()]
	cmd.Short, cmd.Long, cmd.Example = text.Short, text.Long, text.Example
	completeFlags(cmd)
	explainArguments(cmd)
	for _, below := range cmd.Commands() {
		describe(below, help)
	}
}

// explainArguments has a command answer too many or too few arguments with its usage, which cobra's errors lack.
func explainArguments(cmd *cobra.Command) {
	check := cmd.Args
	if check == nil || cmd.HasSubCommands() {
		return
	}
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if err := check(cmd, args); err != nil {
			return fmt.Errorf("%w\nUsage: %s", err, cmd.UseLine())
		}
		return nil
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

const (
	// completeWithin is how long a press of Tab may wait for Redis.
	completeWithin = 2 * time.Second
	// completeFrom is how many open requests, and how many of any status, are offered.
	completeFrom = 100
)

// completeFlags gives each flag with a well-known name its completion. A flag that has its own keeps that.
func completeFlags(cmd *cobra.Command) {
	ages := cobra.FixedCompletions([]string{"1h", "24h", "7d", "30d"}, cobra.ShellCompDirectiveNoFileComp|cobra.ShellCompDirectiveKeepOrder)
	for flag, complete := range map[string]cobra.CompletionFunc{
		"status": completeStatuses, "since": ages, "until": ages, "limit": cobra.NoFileCompletions,
		"config": cobra.FixedCompletions([]string{"yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt),
		"agent": completeNames(func(f *config.File) []string { return slices.Collect(maps.Keys(f.Agents)) },
			func(r *request.Request) string { return r.Agent }),
		"server": completeNames(func(f *config.File) []string { return slices.Collect(maps.Keys(f.Servers)) },
			func(r *request.Request) string { return r.Server }),
		"rule": completeNames(ruleNames, func(r *request.Request) string { return r.Gate.Rule }),
		"tool": completeNames(nil, func(r *request.Request) string { return r.Tool }),
		"run":  completeNames(nil, func(r *request.Request) string { return r.RunID }),
	} {
		_ = cmd.RegisterFlagCompletionFunc(flag, complete) // fails where there is no such flag, or it has one
	}
}

func ruleNames(file *config.File) []string {
	return lists.Map(file.Policy.Gates(), func(gate policy.Gate) string { return gate.Rule })
}

// completeStatuses completes the last of a list with commas.
func completeStatuses(_ *cobra.Command, _ []string, typed string) (offers []cobra.Completion, _ cobra.ShellCompDirective) {
	chosen := typed[:strings.LastIndexByte(typed, ',')+1]
	for _, status := range request.Statuses() {
		if offer := chosen + string(status); strings.HasPrefix(offer, typed) && !slices.Contains(strings.Split(chosen, ","), string(status)) {
			offers = append(offers, offer)
		}
	}
	return offers, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
}

// completeNames offers the names in the config, if configured is set, and in recent requests.
func completeNames(configured func(*config.File) []string, used func(*request.Request) string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
		if file, _, err := loadPolicyFile("", config.Inspect); err == nil && configured != nil {
			names = configured(file)
		}
		for _, r := range recentRequests(cmd.Context()) {
			if name := used(r); !strings.ContainsFunc(name, isShellSyntax) {
				names = append(names, name)
			}
		}
		names = slices.DeleteFunc(names, func(name string) bool { return name == "" || !strings.HasPrefix(name, typed) })
		slices.Sort(names)
		return slices.Compact(names), cobra.ShellCompDirectiveNoFileComp
	}
}

// isShellSyntax errs towards yes. Agents choose these names, and a completion script may expand what it is given.
func isShellSyntax(r rune) bool {
	return !strings.ContainsRune("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.:/@", r)
}

// completeRequestIDs offers the recent requests whose status fits.
func completeRequestIDs(fits func(request.Status) bool) cobra.CompletionFunc {
	return func(cmd *cobra.Command, chosen []string, typed string) (offers []cobra.Completion, _ cobra.ShellCompDirective) {
		for _, r := range recentRequests(cmd.Context()) {
			if !strings.HasPrefix(r.ID, typed) || !fits(r.Status) || slices.Contains(chosen, r.ID) {
				continue
			}
			about := string(r.Status)
			if !strings.ContainsFunc(r.Tool, isShellSyntax) {
				about += " " + terminal.Clip(r.Tool, 40)
			}
			chosen, offers = append(chosen, r.ID), append(offers, cobra.CompletionWithDesc(r.ID, about))
		}
		return offers, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	}
}

// recentRequests returns the newest open requests, and then the newest of all.
// A completion has nowhere to report a failure, so it returns whatever it could read.
func recentRequests(ctx context.Context) (requests []*request.Request) {
	ctx, cancel := context.WithTimeout(ctx, completeWithin)
	defer cancel()
	op, err := openOperator(ctx)
	if err != nil {
		return nil
	}
	defer op.Close()
	open := slices.DeleteFunc(request.Statuses(), func(status request.Status) bool { return !status.WaitsForPerson() })
	for _, statuses := range [][]request.Status{open, nil} {
		room := completeFrom
		for r, err := range op.gate.Browse(ctx, approvals.Selection{Statuses: statuses}) {
			if err == nil {
				requests = append(requests, r.Request)
			}
			if room--; room == 0 {
				break
			}
		}
	}
	return requests
}
