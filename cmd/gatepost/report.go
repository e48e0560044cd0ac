package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/gatepost-bot/gatepost/internal/base/progress"
	"github.com/gatepost-bot/gatepost/internal/base/terminal"
	"github.com/gatepost-bot/gatepost/internal/report"
	"github.com/gatepost-bot/gatepost/internal/report/history"
)

func reportCommand() *cobra.Command {
	var (
		period periodFlags
		page   string
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "report",
		Short: "Show how approvals went, and suggest rules",
		Long: "Show how people decided, for each rule, tool and approver, and suggest rules for the calls\n" +
			"that they always approve. It changes nothing.",
		Example: "  gatepost report --since 7d\n  gatepost report --since 2026-03-01 --until 2026-04-01 --html march.html",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if period.since == "" {
				return errors.New("--since is empty; give the start of the period, like 30d")
			}
			if cmd.Flags().Changed("html") && page == "" {
				return errors.New("--html is empty; name a file, or - for standard output")
			}
			if err := checkFileName("--html", page, "HTML", ".html", ".htm"); err != nil {
				return err
			}
			r, err := buildReport(cmd, period)
			switch {
			case err != nil:
				return err
			case asJSON:
				return printJSON(cmd.OutOrStdout(), r)
			case page != "":
				return savePage(cmd, r, page)
			}
			_, err = io.WriteString(cmd.OutOrStdout(), r.Text(terminal.Width(cmd.OutOrStdout())))
			return err
		},
	}
	period.register(cmd, "30d")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.Flags().StringVar(&page, "html", "", "write a page with charts to `FILE`, or with - to standard output")
	cmd.MarkFlagsMutuallyExclusive("json", "html")
	return cmd
}

func buildReport(cmd *cobra.Command, flags periodFlags) (*report.Report, error) {
	op, err := openOperator(cmd.Context())
	if err != nil {
		return nil, err
	}
	defer op.store.Close()
	period, err := flags.parse(op.store.Now())
	if err != nil {
		return nil, err
	}
	meter := progress.Start(cmd.ErrOrStderr(), "Reading requests")
	defer meter.Stop()
	return report.Build(cmd.Context(), history.Source{Store: op.store, Meter: meter}, period, op.config)
}

func savePage(cmd *cobra.Command, r *report.Report, path string) error {
	if path == "-" {
		return r.WritePage(cmd.OutOrStdout())
	}
	var page bytes.Buffer
	if err := r.WritePage(&page); err != nil {
		return err
	}
	if err := os.WriteFile(path, page.Bytes(), 0o600); err != nil {
		return fmt.Errorf("--html: %w", err)
	}
	fmt.Fprintln(cmd.ErrOrStderr(), "Wrote", path)
	return nil
}
