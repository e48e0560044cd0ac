package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/gatepost-bot/gatepost/internal/base/figures"
	"github.com/gatepost-bot/gatepost/internal/base/progress"
	"github.com/gatepost-bot/gatepost/internal/base/terminal"
	"github.com/gatepost-bot/gatepost/internal/record/audit/export"
)

type exportFlags struct {
	filter         export.Filter
	period         periodFlags
	format, output string
	reveal         bool
}

func auditExportCommand() *cobra.Command {
	var f exportFlags
	cmd := &cobra.Command{
		Use:   "export",
		Short: "Write the audit record as JSON Lines or CSV",
		Long: `Write the audit record: who asked, the call, who decided or was refused, each
edit, and the outcome. What cards mask is masked, unless you give --reveal.

JSON Lines without a filter is a full export, which "audit verify FILE" checks.
--since and --until select rows. The other filters select whole requests.`,
		Example: `  gatepost audit export --output audit.jsonl
  gatepost audit export --since 2026-01-01 --until 2026-04-01 --output q1.csv
  gatepost audit export --person sam@example.com --tool refund`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.format, "format", "", "`jsonl` or csv (default jsonl, or csv for an output file named *.csv)")
	flags.StringVarP(&f.output, "output", "o", "", "write to this new `FILE`, which only you can read")
	flags.BoolVar(&f.reveal, "reveal", false, "include what cards mask, such as passwords and redacted arguments")
	f.period.register(cmd, "")
	flags.StringVar(&f.filter.Agent, "agent", "", "only this agent's requests, runs and grants, by `NAME`")
	flags.StringVar(&f.filter.Tool, "tool", "", "only calls of the tool of this `NAME`")
	flags.StringVar(&f.filter.Rule, "rule", "", "only what came under the rule of this `NAME`")
	flags.StringVar(&f.filter.Person, "person", "", "only what this `PERSON` acted on or requested: a Slack user id or an email")
	flags.StringVar(&f.filter.Request, "request", "", "only the request, run or grant with this `ID`")
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions([]string{"jsonl", "csv"}, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func (f exportFlags) options(now time.Time) (o export.Options, err error) {
	if f.format != "" && f.format != "jsonl" && f.format != "csv" {
		return o, fmt.Errorf("--format: there is no format %.40q; use jsonl or csv", f.format)
	}
	o.CSV = f.format == "csv" || f.format == "" && strings.EqualFold(filepath.Ext(f.output), ".csv")
	if o.CSV {
		err = checkFileName("--output", f.output, "CSV", ".csv")
	} else {
		err = checkFileName("--output", f.output, "JSON Lines", ".jsonl", ".ndjson")
	}
	if err != nil && f.format == "" {
		err = fmt.Errorf("%w, or in .csv for a spreadsheet", err)
	}
	if err != nil {
		return o, err
	}
	period, err := f.period.parse(now)
	o.Filter, o.Reveal = f.filter, f.reveal
	if o.Filter.Since = period.Since; f.period.until != "" {
		o.Filter.Until = period.Until
	}
	return o, err
}

func (f exportFlags) run(cmd *cobra.Command) error {
	// A slip in a flag shows before Redis is needed.
	if _, err := f.options(time.Now()); err != nil {
		return err
	}
	db, err := openStore(cmd.Context())
	if err != nil {
		return err
	}
	defer db.Close()
	options, err := f.options(db.Now())
	if err != nil {
		return err
	}
	var summary export.Summary
	err = writeExport(f.output, cmd.OutOrStdout(), func(out io.Writer) (err error) {
		if file, ok := out.(*os.File); !ok || !term.IsTerminal(int(file.Fd())) {
			options.Meter = progress.Start(cmd.ErrOrStderr(), "Exporting")
			defer options.Meter.Stop()
		}
		summary, err = export.Write(cmd.Context(), db, out, options)
		return err
	})
	if err != nil {
		return err
	}
	notes := cmd.ErrOrStderr()
	if f.output != "" || summary.Rows == 0 {
		fmt.Fprintf(notes, "Wrote %s to %s.\n", figures.Count(summary.Rows, "row"), cmp.Or(f.output, "standard output"))
	}
	if summary.Withheld > 0 {
		fmt.Fprintf(notes, "Withheld what cards mask from %s. --reveal includes it.\n", figures.Count(summary.Withheld, "row"))
	}
	if summary.CutCells > 0 {
		fmt.Fprintf(notes, "Cut and marked %s that a spreadsheet cannot hold. JSON Lines has the whole text.\n", figures.Count(summary.CutCells, "cell"))
	}
	if summary.Unreadable > 0 {
		return fmt.Errorf("the export is incomplete: it marks %s as unreadable. The first: %s",
			figures.Count(summary.Unreadable, "place"), terminal.Printable(summary.FirstError))
	}
	return nil
}

// writeExport writes a new private file, and leaves none if that fails. Without a path it writes to stdout.
func writeExport(path string, stdout io.Writer, write func(io.Writer) error) error {
	if path == "" || path == "-" {
		return write(stdout)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, os.ErrExist) {
		return fmt.Errorf("%s exists, and may hold what has since been purged; choose another name, or remove it", path)
	}
	if err != nil {
		return err
	}
	if err := errors.Join(write(file), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
