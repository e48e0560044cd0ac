package main

import (
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/internal/base/figures"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
	"github.com/gatepost-bot/gatepost/internal/base/progress"
	"github.com/gatepost-bot/gatepost/internal/base/terminal"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/audit/export"
	"github.com/gatepost-bot/gatepost/internal/record/audit/verify"
	"github.com/gatepost-bot/gatepost/internal/record/store"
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
		Use:  "export",
		Args: cobra.NoArgs,
		// A mistake in a flag is reported even if Redis cannot be reached.
		PreRunE: func(*cobra.Command, []string) error {
			_, err := f.options(time.Now())
			return err
		},
		RunE: using(openStore, f.run),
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

func (f *exportFlags) options(now time.Time) (o export.Options, err error) {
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

func (f *exportFlags) run(cmd *cobra.Command, _ []string, db *store.Store) error {
	options, err := f.options(db.Now())
	if err != nil {
		return err
	}
	if person := options.Filter.Person; person != "" {
		find := aliasFinder(cmd, "cannot look up this person in Slack, so a call that names them only by their other name (id or email) is left out")
		options.Filter.Alias = find(policy.Call{Requester: person})[person]
	}
	var summary export.Summary
	err = writeExport(f.output, cmd.OutOrStdout(), func(out io.Writer) (err error) {
		if !terminal.Is(out) {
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
	reportWritten(notes, summary.Rows, "row", f.output)
	if summary.Withheld > 0 {
		fmt.Fprintf(notes, "Withheld what cards mask from %s. --reveal includes it.\n", figures.Count(summary.Withheld, "row"))
	}
	if summary.CutCells > 0 {
		fmt.Fprintf(notes, "Cut and marked %s that a spreadsheet cannot hold. JSON Lines has the whole text.\n", figures.Count(summary.CutCells, "cell"))
	}
	if summary.Unreadable > 0 {
		return fmt.Errorf("the export is incomplete: it marks %s as unreadable. The first: %s",
			figures.Count(summary.Unreadable, "place"), mask.Name(summary.FirstError))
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

// reportWritten says what writeExport wrote, unless the reader has just seen it.
func reportWritten(notes io.Writer, count int, noun, path string) {
	if path != "" && path != "-" {
		fmt.Fprintf(notes, "Wrote %s to %s.\n", figures.Count(count, noun), path)
	} else if count == 0 {
		fmt.Fprintf(notes, "Wrote %s to standard output.\n", figures.Count(count, noun))
	}
}

func auditVerifyCommand() *cobra.Command {
	var key string
	var heads []string
	var asJSON bool
	cmd := &cobra.Command{
		Use:  "verify [FILE]",
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			options, err := verifyOptions(cmd.Flags().Changed("public-key"), key, heads)
			if err != nil {
				return err
			}
			report, err := verifyRecord(cmd, args, options)
			if err != nil {
				return err
			}
			if asJSON {
				err = printJSON(cmd.OutOrStdout(), report)
			} else {
				printVerdict(cmd.OutOrStdout(), report, options)
			}
			if err == nil && report.Faults > 0 {
				err = fmt.Errorf("the audit record is not intact: %s", figures.Count(report.Faults, "fault"))
			}
			return err
		},
	}
	cmd.Flags().StringVar(&key, "public-key", "", "the `KEY` that must have signed the record, as an earlier verify printed it")
	cmd.Flags().StringArrayVar(&heads, "head", nil, "a `HEAD` from the digest or an earlier verify, which the record must contain; may be repeated")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func verifyOptions(hasKey bool, key string, heads []string) (o verify.Options, err error) {
	if hasKey {
		if o.Key, err = base64.StdEncoding.DecodeString(strings.TrimSpace(key)); err != nil || len(o.Key) != ed25519.PublicKeySize {
			return o, errors.New("--public-key is not a key; give the 44 characters that `gatepost audit verify` prints")
		}
	}
	for _, text := range heads {
		head, err := audit.ParseHead(text)
		if err != nil {
			return o, fmt.Errorf("--head %.100q: %w", text, err)
		}
		o.Heads = append(o.Heads, head)
	}
	return o, nil
}

func verifyRecord(cmd *cobra.Command, files []string, o verify.Options) (report verify.Report, err error) {
	o.Meter = progress.Start(cmd.ErrOrStderr(), "Verifying row")
	defer o.Meter.Stop()
	if len(files) == 0 {
		db, err := openStore(cmd.Context())
		if err != nil {
			return report, err
		}
		defer db.Close()
		return verify.Live(cmd.Context(), db, o)
	}
	name, in := "standard input", cmd.InOrStdin()
	if files[0] != "-" {
		file, err := os.Open(files[0])
		if err != nil {
			return report, err
		}
		defer file.Close()
		name, in = files[0], file
	}
	if report, err = verify.File(cmd.Context(), in, o); err != nil {
		err = fmt.Errorf("cannot verify %s: %w", name, err)
	}
	return report, err
}

func printVerdict(out io.Writer, report verify.Report, o verify.Options) {
	for _, finding := range report.Findings {
		line := string(finding.Kind) + ": "
		if finding.Line > 0 {
			line += fmt.Sprintf("line %d: ", finding.Line)
		}
		if finding.Subject != "" && !strings.HasPrefix(finding.Message, finding.Subject) {
			line += fmt.Sprintf("%.60s: ", finding.Subject)
		}
		fmt.Fprintln(out, mask.Name(line+finding.Message))
	}
	if more := report.Faults - len(report.Findings); more > 0 {
		fmt.Fprintf(out, "… and %d more\n", more)
	}
	if report.Faults > 0 {
		if !report.ExportedAt.IsZero() && couldBeReformatted(report.Findings) {
			fmt.Fprintln(out, "A tool that saves JSON anew changes the signed bytes too, so verify the file as it was exported.")
		}
		return
	}
	if report.Rows+report.Purged == 0 {
		fmt.Fprintln(out, "The record is empty. If it should not be, check GATEPOST_REDIS_URL and GATEPOST_REDIS_PREFIX.")
	}
	verdict := "The audit record is intact"
	if len(report.Losses) > 0 {
		verdict += ", but for the losses that Gatepost has noted in it"
	}
	fmt.Fprintf(out, "%s: %s of %s, under %s. Retention has purged %s.\n", verdict,
		figures.Count(report.Rows, "row"), figures.Count(report.Subjects, "subject"),
		figures.Count(int(report.Checkpoints), "checkpoint"), figures.Count(report.Purged, "subject"))
	for _, loss := range report.Losses {
		printLoss(out, loss)
	}
	if !report.ShortenedUntil.IsZero() {
		fmt.Fprintf(out, "Retention has removed checkpoints up to %s, and the purges that those noted.\n", report.ShortenedUntil.Format(time.RFC3339))
	}
	if report.Withheld > 0 {
		fmt.Fprintf(out, "Not checked: the content withheld from %s, and the masked text in its place. An export with --reveal has it all.\n", figures.Count(report.Withheld, "row"))
	}
	if report.Erased > 0 {
		fmt.Fprintf(out, "The content of %s has been erased.\n", figures.Count(report.Erased, "row"))
	}
	if !report.ExportedAt.IsZero() {
		fmt.Fprintln(out, "Exported at ", report.ExportedAt.Format(time.RFC3339))
	}
	fmt.Fprintln(out, "Public key  ", base64.StdEncoding.EncodeToString(report.PublicKey))
	fmt.Fprintln(out, "Head        ", report.Head)
	if report.Pending > 0 {
		fmt.Fprintf(out, "No checkpoint holds the newest %s yet, so no head covers that much.\n", figures.Count(report.Pending, "event"))
	}
	if len(o.Heads) > 0 {
		fmt.Fprintf(out, "It contains the %s given.\n", figures.Count(len(o.Heads), "head"))
		fmt.Fprintf(out, "Not checked: whether anything later is missing. It holds %s from after the newest head.\n", figures.Count(report.BeyondHeads, "event"))
		return
	}
	fmt.Fprintln(out, "Not checked: whether its end was cut off. Give --head from the digest in Slack.")
	if o.Key == nil && !report.ExportedAt.IsZero() {
		fmt.Fprintln(out, "Not checked: whose key that is. Give --public-key or --head.")
	}
}

func printLoss(out io.Writer, loss verify.Loss) {
	when := "when Redis lost writes on " + loss.Day
	if loss.Cause == audit.LostInRestore {
		when = "in the restore on " + loss.Day
	}
	if loss.Checkpoints > 0 {
		fmt.Fprintf(out, "The database was restored from an older backup on %s, and lacked %s. What it had archived since that backup is lost, and is not counted here.\n",
			loss.Day, figures.Count(int(loss.Checkpoints), "checkpoint"))
	}
	if loss.Subjects > 0 {
		fmt.Fprintf(out, "%s lost rows %s (%d lost all).\n", figures.Count(loss.Subjects, "subject"), when, loss.Whole)
	}
	if loss.Purges > 0 {
		fmt.Fprintf(out, "%s had to be noted again from the database on %s.\n", figures.Count(loss.Purges, "purge"), loss.Day)
	}
}

// couldBeReformatted reports whether reformatting the JSON would explain every finding. It changes
// rows and breaks signatures. It also breaks the match with a head, which shows as a cut without a line.
func couldBeReformatted(findings []verify.Finding) (changed bool) {
	for _, finding := range findings {
		switch {
		case finding.Kind == verify.Changed:
			changed = true
		case finding.Kind != verify.Forged && (finding.Kind != verify.Cut || finding.Line > 0):
			return false
		}
	}
	return changed
}
