package main

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gatepost-bot/gatepost/internal/ops/doctor"
)

func doctorCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the config, Redis, Slack, the channels and the approvers",
		Long:  "Check everything that serve needs, and say how to fix what is wrong. It posts nothing in Slack.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var findings []doctor.Finding
			failures := 0
			doctor.Examine(cmd.Context(), func(finding doctor.Finding) {
				if findings = append(findings, finding); finding.Level == doctor.Fail {
					failures++
				}
				if !asJSON {
					const indent = "\n                  "
					fmt.Fprintf(cmd.OutOrStdout(), "%-4s  %-11s %s\n", finding.Level, finding.Subject, strings.ReplaceAll(finding.Message, "\n", indent))
				}
			})
			if asJSON {
				if err := json.NewEncoder(cmd.OutOrStdout()).Encode(findings); err != nil {
					return err
				}
			}
			if failures > 0 {
				return fmt.Errorf("%d of %d checks failed", failures, len(findings))
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the findings as JSON")
	return cmd
}
