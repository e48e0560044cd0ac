package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/big"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/bot"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/progress"
	"github.com/gatepost-bot/gatepost/internal/base/terminal"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/config/check"
	"github.com/gatepost-bot/gatepost/internal/config/environ"
	"github.com/gatepost-bot/gatepost/internal/ops/policycheck"
	"github.com/gatepost-bot/gatepost/internal/report/history"
	"github.com/gatepost-bot/gatepost/internal/report/replay"
)

func policyCommand() *cobra.Command {
	return commandGroup("policy", policyCheckCommand(), policyExplainCommand(), policyTestCommand(), policyReplayCommand())
}

// loadPolicyFile reads path, or else the service's config, with load. It returns the path that it read.
func loadPolicyFile(path string, load func(string, func(string) (string, bool)) (*config.File, error)) (*config.File, string, error) {
	lookup, err := environ.Environment()
	if err != nil {
		return nil, path, err
	}
	configured, _ := lookup("GATEPOST_CONFIG")
	path = cmp.Or(path, configured, environ.DefaultPath)
	file, err := load(path, lookup)
	return file, path, err
}

type policyReport struct {
	Valid    bool                `json:"valid"`
	Problems check.Problems      `json:"problems,omitempty"`
	Warnings []string            `json:"warnings,omitempty"`
	Hash     string              `json:"policy_hash,omitempty"`
	Budgets  map[string]string   `json:"budgets,omitempty"`
	Tools    []policycheck.Tool  `json:"tools,omitempty"`
	Defaults policycheck.Outcome `json:"defaults,omitzero"`
}

func policyCheckCommand() *cobra.Command {
	var asJSON, withServers bool
	cmd := &cobra.Command{
		Use:  "check [FILE]",
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			name, load := "", config.Inspect
			if len(args) > 0 {
				name = args[0]
			}
			if withServers {
				load = config.Load
			}
			file, name, err := loadPolicyFile(name, load)
			if problems, ok := errors.AsType[check.Problems](err); ok && asJSON {
				return errors.Join(err, printJSON(cmd.OutOrStdout(), policyReport{Problems: problems}))
			} else if err != nil {
				return err
			}
			var offered map[string][]string
			if withServers {
				if offered, err = offeredTools(cmd.Context(), file.Servers); err != nil {
					return err
				}
				if problems := policycheck.UnknownTools(name, file, offered); problems != nil && asJSON {
					return errors.Join(problems, printJSON(cmd.OutOrStdout(), policyReport{Problems: problems}))
				} else if problems != nil {
					return problems
				}
			}
			report := policyReport{
				Valid:    true,
				Budgets:  map[string]string{},
				Warnings: slices.Concat(file.Warnings, policycheck.Asserted(name, file), policycheck.LoneApprovers(file)),
				Hash:     file.Policy.Hash(),
				Tools:    policycheck.Tools(file, offered),
				Defaults: policycheck.OutcomeOf(file.Policy.Default()),
			}
			for _, budget := range file.Policy.Budgets() {
				report.Budgets[budget.Name] = budget.String()
			}
			if asJSON {
				return printJSON(cmd.OutOrStdout(), report)
			}
			fmt.Fprintf(cmd.OutOrStdout(), "%s is valid.\n\n", name)
			return report.print(cmd.OutOrStdout())
		},
	}
	cmd.Flags().BoolVar(&withServers, "servers", false, "connect to the MCP servers, and list their tools too")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func (r policyReport) print(out io.Writer) error {
	var rows [][]string
	unmatched := policycheck.Tool{Name: "(no rule)", Rules: []policycheck.Outcome{r.Defaults}}
	for _, tool := range append(r.Tools, unmatched) {
		name := tool.Name
		if tool.Server != "" {
			// A server chooses its tools' names, and must not steer the terminal with them.
			name = tool.Server + "/" + strings.Trim(strconv.Quote(name), `"`)
		}
		for _, outcome := range tool.Rules {
			if outcome.Only != "" {
				outcome.Rule += " (" + outcome.Only + ")"
			}
			rows = append(rows, []string{name, string(outcome.Action), outcome.Risk, outcome.Rule})
			name = "  else"
		}
	}
	err := terminal.Table(out, 0, []terminal.Column{{Title: "TOOL"}, {Title: "ACTION"}, {Title: "RISK"}, {Title: "RULE"}}, rows)
	if rows = nil; len(r.Budgets) > 0 {
		for _, name := range slices.Sorted(maps.Keys(r.Budgets)) {
			rows = append(rows, []string{name, r.Budgets[name]})
		}
		fmt.Fprintln(out)
		err = errors.Join(err, terminal.Table(out, 0, []terminal.Column{{Title: "BUDGET"}, {Title: "LIMIT"}}, rows))
	}
	for _, warning := range r.Warnings {
		fmt.Fprintf(out, "\nwarning: %s\n", warning)
	}
	return err
}

func policyExplainCommand() *cobra.Command {
	var (
		call                       policy.Call
		path, context, annotations string
		asJSON, spent, verified    bool
	)
	cmd := &cobra.Command{
		Use:  "explain TOOL [ARGS]",
		Args: cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			call.Tool, args = args[0], append(args, "{}")
			for _, object := range []struct {
				name, text string
				into       *json.RawMessage
			}{{"ARGS", args[1], &call.Args}, {"--context", context, &call.Context}, {"--annotations", annotations, &call.Annotations}} {
				var err error
				if *object.into, err = jsonarg.Clean([]byte(object.text)); err != nil {
					return fmt.Errorf("%s %w", object.name, err)
				}
			}
			file, _, err := loadPolicyFile(path, config.Inspect)
			if err != nil {
				return err
			}
			call.Requester = file.Policy.Options().Aliases.Resolve(call.Requester)
			if call.Room = policy.Unspent; spent {
				call.Room = func(policy.Share) (*big.Rat, error) { return nil, errors.New("is taken to be spent") }
			}
			if verified {
				call.VerifiedRequester = call.Requester
			}
			gate := file.Policy.Match(withAliases(cmd, file.Policy)(call))
			if asJSON {
				return printJSON(cmd.OutOrStdout(), gate)
			}
			return policycheck.Explain(cmd.OutOrStdout(), gate)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&path, "config", "", "the config `FILE` (default $GATEPOST_CONFIG, or gatepost.yaml)")
	flags.StringVar(&call.Agent, "agent", "", "the `NAME` of the agent that calls")
	flags.StringVar(&call.Server, "server", "", "the `NAME` of the tool's MCP server")
	flags.StringVar(&call.Requester, "requester", "", "the `PERSON` for whom it calls: a Slack user id or an email")
	flags.BoolVar(&verified, "verified", false, "take the requester to be verified, and not only the agent's claim")
	flags.StringVar(&call.RunID, "run-id", "", "the `ID` of the agent's run")
	flags.BoolVar(&spent, "spent", false, "take every budget to be spent, and not unspent")
	flags.StringVar(&context, "context", "{}", "the call's context, as `JSON`")
	flags.StringVar(&annotations, "annotations", "{}", "the tool's annotations, as `JSON`")
	flags.BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func policyTestCommand() *cobra.Command {
	var (
		path   string
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:  "test FILE",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			file, _, err := loadPolicyFile(path, config.Inspect)
			if err != nil {
				return err
			}
			calls, err := os.Open(args[0])
			if err != nil {
				return err
			}
			defer calls.Close()
			trial, err := policycheck.Try(file.Policy, calls)
			if err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			if asJSON {
				err = printJSON(cmd.OutOrStdout(), trial)
			} else {
				err = trial.Print(cmd.OutOrStdout())
			}
			if failed := len(trial.Failed()); err == nil && failed > 0 {
				return fmt.Errorf("%d of %d calls did not get what they expect", failed, len(trial.Calls))
			}
			return err
		},
	}
	cmd.Flags().StringVar(&path, "config", "", "the config `FILE` (default $GATEPOST_CONFIG, or gatepost.yaml)")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

// The exit statuses of a replay that ran to its end, beside 0.
const (
	replayLetsThrough = 2
	replayIncomplete  = 3
	replayWeakens     = 4
)

func policyReplayCommand() *cobra.Command {
	var (
		period         periodFlags
		asJSON, strict bool
	)
	cmd := &cobra.Command{
		Use:  "replay FILE",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			findings := &jsonList[replay.Finding]{out: cmd.OutOrStdout(), member: "let_through"}
			var found func(replay.Finding)
			if asJSON {
				found = func(f replay.Finding) { _ = findings.Add(f) } // closing the list reports a failure
			}
			result, err := replayFile(cmd, args[0], period, found)
			if err != nil {
				return err
			}
			if asJSON {
				err = findings.closeBefore(result)
			} else {
				_, err = io.WriteString(cmd.OutOrStdout(), result.Text(terminal.Width(cmd.OutOrStdout())))
			}
			switch {
			case err != nil:
				return err
			case result.Findings > 0:
				return exitStatus(replayLetsThrough)
			case result.Damaged > 0:
				return exitStatus(replayIncomplete)
			case strict && len(result.Weakened) > 0:
				return exitStatus(replayWeakens)
			}
			return nil
		},
	}
	period.register(cmd, "")
	cmd.Flags().BoolVar(&strict, "strict", false, "exit with 4 if a call would be guarded less well")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func replayFile(cmd *cobra.Command, path string, flags periodFlags, found func(replay.Finding)) (*replay.Result, error) {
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
	if found != nil && terminal.Is(cmd.OutOrStdout()) {
		meter.Stop()
	}
	return replay.Run(cmd.Context(), history.Source{Store: db, Meter: meter}, period, candidate.Policy, withAliases(cmd, candidate.Policy), found, masking...)
}

// withAliases returns a function that looks up a call's people in Slack, as the
// service would, if p needs that.
func withAliases(cmd *cobra.Command, p *policy.Policy) func(policy.Call) policy.Call {
	find := aliasFinder(cmd, "cannot look up requesters in Slack, so a condition that needs their other name is in doubt")
	env, _ := environ.LoadEnv() // only Slack's settings matter here
	slack, tried, userGroups := bot.NewSlack(env), map[policy.Member]bool{}, map[policy.Member][]string{}
	return func(call policy.Call) policy.Call {
		for _, group := range p.UserGroups(call) {
			if !tried[group] && env.SlackBotToken != "" { // without its members, the condition is in doubt and says why
				if members, err := slack.GroupMembers(cmd.Context(), string(group)); err == nil {
					userGroups[group] = members
				}
			}
			tried[group] = true
		}
		call.UserGroups = userGroups
		if (call.Requester != "" || call.Directors != nil) && p.NeedsAliases(call) {
			call.Aliases = find(call)
		}
		return call
	}
}

// aliasFinder returns a function that finds the other name, an id or an email, of each of a
// call's people. It remembers them, and prints warning the first time that Slack cannot be asked.
func aliasFinder(cmd *cobra.Command, warning string) func(policy.Call) map[string]string {
	env, _ := environ.LoadEnv() // only Slack's settings matter here
	slack := bot.NewSlack(env)
	known, warned := map[string]string{}, false
	return func(call policy.Call) map[string]string {
		maps.Copy(known, call.Aliases)
		err := errors.New("GATEPOST_SLACK_BOT_TOKEN is not set")
		if call.Aliases = known; env.SlackBotToken != "" {
			known, err = approvals.FindAliases(cmd.Context(), slack, call)
		}
		if err != nil && !warned {
			warned = true
			fmt.Fprintf(cmd.ErrOrStderr(), "warning: %s: %v\n", warning, err)
		}
		return known
	}
}
