package main

import (
	"encoding/json"
	"fmt"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/ops/policycheck"
)

func policyExplainCommand() *cobra.Command {
	var (
		call                       policy.Call
		path, context, annotations string
		asJSON                     bool
	)
	cmd := &cobra.Command{
		Use:     "explain TOOL [ARGS]",
		Short:   "Show the rule that a call meets",
		Example: `  gatepost policy explain refund '{"amount": 5000}' --agent support-bot`,
		Args:    cobra.RangeArgs(1, 2),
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
			gate := file.Policy.Match(withAliases(cmd, file.Policy)(call))
			if asJSON {
				return printJSON(cmd.OutOrStdout(), gate)
			}
			table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
			for _, setting := range policycheck.Settings(gate) {
				fmt.Fprintf(table, "%s\t%s\n", setting.Key, setting.Value)
			}
			return table.Flush()
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&path, "config", "", "the config `FILE` (default $GATEPOST_CONFIG, or gatepost.yaml)")
	flags.StringVar(&call.Agent, "agent", "", "the `NAME` of the agent that calls")
	flags.StringVar(&call.Server, "server", "", "the `NAME` of the tool's MCP server")
	flags.StringVar(&call.Requester, "requester", "", "the `PERSON` for whom it calls: a Slack user id or an email")
	flags.StringVar(&context, "context", "{}", "the call's context, as `JSON`")
	flags.StringVar(&annotations, "annotations", "{}", "the tool's annotations, as `JSON`")
	flags.BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}
