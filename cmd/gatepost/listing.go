package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/base/figures"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
	"github.com/gatepost-bot/gatepost/internal/base/progress"
	"github.com/gatepost-bot/gatepost/internal/base/search"
	"github.com/gatepost-bot/gatepost/internal/base/terminal"
	"github.com/gatepost-bot/gatepost/internal/ops/inspect"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

func requestsListCommand() *cobra.Command {
	var filter requestFilter
	var asJSON bool
	cmd := &cobra.Command{
		Use:  "list",
		Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
		PreRunE: filter.check,
		RunE: using(openOperator, func(cmd *cobra.Command, _ []string, op operator) error {
			out, errs := cmd.OutOrStdout(), cmd.ErrOrStderr()
			var list interface {
				Add(inspect.Request) error
				Close() error
			} = &inspect.List{Out: out, Width: terminal.Width(out), Now: op.store.Now()}
			if asJSON {
				list = &jsonList[inspect.Request]{out: out}
			}
			found, err := filter.each(cmd, op, terminal.Is(out), list.Add)
			if err == nil {
				err = list.Close()
			}
			switch {
			case err != nil:
				return err
			case found.count == 0 && !asJSON:
				fmt.Fprintln(errs, "No request matches.")
			case found.more:
				fmt.Fprintln(errs, "More match. Raise --limit, or set it to 0 for all.")
			}
			if len(found.unreadable) > 0 {
				// The listing did its job, so its status stays 0.
				_ = reportUnreadable(errs, found.unreadable, "The list leaves out what it cannot read.")
			}
			return nil
		}),
	}
	filter.register(cmd)
	cmd.Flags().IntVar(&filter.limit, "limit", 20, "the most to list, or 0 for all")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func requestsExportCommand() *cobra.Command {
	filter := requestFilter{Selection: approvals.Selection{OldestFirst: true}}
	var output string
	var paths []string
	cmd := &cobra.Command{
		Use:  "export",
		Args: cobra.NoArgs,
		PreRunE: func(cmd *cobra.Command, args []string) error {
			paths = lists.Map(paths, strings.TrimSpace)
			if err := inspect.CheckPaths(paths); err != nil {
				return fmt.Errorf("--columns: %w", err)
			}
			return errors.Join(filter.check(cmd, args), checkFileName("--output", output, "CSV", ".csv"))
		},
		RunE: using(openOperator, func(cmd *cobra.Command, _ []string, op operator) error {
			var sheet *inspect.Sheet
			var found requestsFound
			err := writeExport(output, cmd.OutOrStdout(), func(out io.Writer) (err error) {
				if sheet, err = inspect.NewSheet(out, paths); err == nil {
					found, err = filter.each(cmd, op, terminal.Is(out), sheet.Add)
				}
				return err
			})
			if err != nil {
				return err
			}
			notes := cmd.ErrOrStderr()
			reportWritten(notes, found.count, "request", output)
			if empty := sheet.Empty(); len(empty) > 0 && found.count > 0 {
				fmt.Fprintf(notes, "No request has a value at %s. Check the spelling in --columns.\n", lists.Join(empty, ", ", mask.Name))
			}
			if sheet.Cut > 0 {
				fmt.Fprintf(notes, "Cut and marked %s that a spreadsheet cannot hold. requests show has the whole text.\n", figures.Count(sheet.Cut, "cell"))
			}
			if len(found.unreadable) > 0 {
				return reportUnreadable(notes, found.unreadable, "The export is incomplete.")
			}
			return nil
		}),
	}
	filter.register(cmd)
	cmd.Flags().StringSliceVar(&paths, "columns", nil, "add a column for each of these `PATHS`, like args.amount, with commas between")
	cmd.Flags().StringVarP(&output, "output", "o", "", "write to this new `FILE`, which only you can read")
	return cmd
}

// requestFilter is the flags that choose the requests of a list or an export.
type requestFilter struct {
	approvals.Selection
	statuses              []string
	tool, rule, run, find string
	period                periodFlags
	limit                 int
	text                  search.Text
}

func (f *requestFilter) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringSliceVar(&f.statuses, "status", nil, "only these `STATUSES`, with commas between")
	flags.StringVar(&f.Agent, "agent", "", "only this agent's, by `NAME`")
	flags.StringVar(&f.tool, "tool", "", "only calls of the tool of this `NAME`")
	flags.StringVar(&f.rule, "rule", "", "only those under the rule of this `NAME`")
	flags.StringVar(&f.run, "run", "", "only those of the run with this `ID`")
	flags.StringVar(&f.find, "find", "", "only those whose arguments hold this `TEXT`, where cards do not mask it")
	_ = cmd.RegisterFlagCompletionFunc("find", cobra.NoFileCompletions)
	f.period.register(cmd, "")
}

// check reports the mistakes in the flags, even if Redis cannot be reached.
func (f *requestFilter) check(cmd *cobra.Command, _ []string) (mistakes error) {
	for _, name := range f.statuses {
		status := request.Status(strings.TrimSpace(name))
		if f.Statuses = append(f.Statuses, status); !slices.Contains(request.Statuses(), status) {
			mistakes = fmt.Errorf("--status: there is no status %.40q; use any of %v", name, request.Statuses())
		}
	}
	if f.limit < 0 {
		mistakes = errors.Join(mistakes, errors.New("--limit cannot be negative; use 0 for all"))
	}
	var err error
	if f.text, err = search.For(f.find); err != nil && cmd.Flags().Changed("find") {
		mistakes = errors.Join(mistakes, fmt.Errorf("--find %w", err))
	}
	_, err = f.period.parse(time.Now())
	return errors.Join(mistakes, err)
}

func (f *requestFilter) matches(r *request.Request) bool {
	return (f.tool == "" || f.tool == r.Tool) && (f.rule == "" || f.rule == r.Gate.Rule) && (f.run == "" || f.run == r.RunID) &&
		(f.find == "" || approvals.Shows(r, f.text))
}

// requestsFound sums up a pass of a requestFilter.
type requestsFound struct {
	count      int
	more       bool
	unreadable []error
}

// each gives add the requests that match, masked. If add writes to a terminal, the meter makes way for it.
func (f *requestFilter) each(cmd *cobra.Command, op operator, toTerminal bool, add func(inspect.Request) error) (found requestsFound, err error) {
	period, err := f.period.parse(op.store.Now())
	if err != nil {
		return found, err
	}
	f.Since, f.Until = period.Since, period.Until
	meter := progress.Start(cmd.ErrOrStderr(), "Searching")
	defer meter.Stop()
	for r, err := range op.gate.Browse(cmd.Context(), f.Selection) {
		if meter.Add(1); errors.Is(err, store.ErrNotFound) || err == nil && !f.matches(r.Request) {
			continue
		}
		var rows []audit.Row
		if err == nil && r.Revision > 2 { // a message may repeat a secret of a revision that only the rows have
			rows, err = r.Events()
		}
		switch {
		case errors.Is(err, store.ErrUnreadable):
			found.unreadable = append(found.unreadable, err)
			continue
		case err != nil:
			return found, err
		case f.limit > 0 && found.count == f.limit:
			found.more = true
			return found, nil
		case toTerminal:
			meter.Stop()
		}
		found.count++
		if err := add(inspect.Mask(r.Request, rows).WithoutHistory()); err != nil {
			return found, err
		}
	}
	return found, nil
}
