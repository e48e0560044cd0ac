package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/ops/policycheck"
)

type policyReport struct {
	Valid    bool                `json:"valid"`
	Problems config.Problems     `json:"problems,omitempty"`
	Warnings []string            `json:"warnings,omitempty"`
	Hash     string              `json:"policy_hash,omitempty"`
	Tools    []policycheck.Tool  `json:"tools,omitempty"`
	Defaults policycheck.Outcome `json:"defaults,omitzero"`
}

func policyCheckCommand() *cobra.Command {
	var asJSON, withServers bool
	cmd := &cobra.Command{
		Use:   "check [FILE]",
		Short: "Validate a config, and list each known tool with its rule and risk",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			name, load := "", config.Inspect
			if len(args) > 0 {
				name = args[0]
			}
			if withServers {
				load = config.Load
			}
			file, name, err := loadPolicyFile(name, load)
			if problems, ok := errors.AsType[config.Problems](err); ok && asJSON {
				return errors.Join(err, printJSON(cmd.OutOrStdout(), policyReport{Problems: problems}))
			} else if err != nil {
				return err
			}
			var offered map[string][]string
			if withServers {
				if offered, err = policycheck.Offered(cmd.Context(), file.Servers); err != nil {
					return err
				}
			}
			report := policyReport{
				Valid:    true,
				Warnings: slices.Concat(file.Warnings, policycheck.Asserted(name, file), policycheck.LoneApprovers(file)),
				Hash:     file.Policy.Hash(),
				Tools:    policycheck.Tools(file, offered),
				Defaults: policycheck.OutcomeOf(file.Policy.Default()),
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
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "TOOL\tACTION\tRISK\tRULE")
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
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", name, outcome.Action, outcome.Risk, outcome.Rule)
			name = "  else"
		}
	}
	for _, warning := range r.Warnings {
		fmt.Fprintf(table, "\nwarning: %s\n", warning)
	}
	return table.Flush()
}
