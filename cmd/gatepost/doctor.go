package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gatepost-bot/gatepost/internal/ops/doctor"
)

func doctorCommand() *cobra.Command {
	var asJSON, live bool
	var user string
	cmd := &cobra.Command{
		Use:  "doctor",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if user != "" && !live {
				return errors.New("--user says who gets the test cards, so it needs --live")
			}
			text := cmd.OutOrStdout()
			if asJSON {
				text = io.Discard
			}
			var findings []doctor.Finding
			found := func(finding doctor.Finding) {
				const indent = "\n                  "
				findings = append(findings, finding)
				fmt.Fprintf(text, "%-4s  %-11s %s\n", finding.Level, finding.Subject, strings.ReplaceAll(finding.Message, "\n", indent))
			}
			doctor.Examine(cmd.Context(), found)
			if live {
				report := doctor.Live(cmd.Context(), user, func(task string) { fmt.Fprintln(cmd.ErrOrStderr(), task) })
				fmt.Fprint(text, "\nThe live check. From here on the text names no secret, person or workspace, and can go in a bug report.\n")
				for _, finding := range report {
					found(finding)
				}
			}
			if asJSON {
				if err := json.NewEncoder(cmd.OutOrStdout()).Encode(findings); err != nil {
					return err
				}
			}
			if failed := slices.DeleteFunc(slices.Clone(findings), func(f doctor.Finding) bool { return f.Level != doctor.Fail }); len(failed) > 0 {
				return fmt.Errorf("%d of %d checks failed", len(failed), len(findings))
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the findings as JSON")
	cmd.Flags().BoolVar(&live, "live", false, "also try each kind of card in your own DM")
	cmd.Flags().StringVar(&user, "user", "", "send the test cards to this `EMAIL` or Slack user id, instead of asking you to type a command")
	return cmd
}
