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
		Use:  "report",
		Args: cobra.NoArgs,
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			if period.since == "" {
				return errors.New("--since is empty; give the start of the period, like 30d")
			}
			if cmd.Flags().Changed("html") && page == "" {
				return errors.New("--html is empty; name a file, or - for standard output")
			}
			return checkFileName("--html", page, "HTML", ".html", ".htm")
		},
		RunE: using(openOperator, func(cmd *cobra.Command, _ []string, op operator) error {
			within, err := period.parse(op.store.Now())
			if err != nil {
				return err
			}
			meter := progress.Start(cmd.ErrOrStderr(), "Reading requests")
			r, err := report.Build(cmd.Context(), history.Source{Store: op.store, Meter: meter}, within, op.config)
			meter.Stop()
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
		}),
	}
	period.register(cmd, "30d")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.Flags().StringVar(&page, "html", "", "write a page with charts to `FILE`, or with - to standard output")
	cmd.MarkFlagsMutuallyExclusive("json", "html")
	return cmd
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
