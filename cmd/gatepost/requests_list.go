package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/internal/base/progress"
	"github.com/gatepost-bot/gatepost/internal/base/terminal"
	"github.com/gatepost-bot/gatepost/internal/ops/inspect"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// requestSearch is the filters of `requests list`.
type requestSearch struct {
	statuses               []string
	agent, tool, rule, run string
	period                 periodFlags
	limit                  int
}

// requestListing is what a search found.
type requestListing struct {
	requests   []inspect.Request
	more       bool
	unreadable []error
}

func requestsListCommand() *cobra.Command {
	var search requestSearch
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List requests, newest first",
		Example: `  gatepost requests list --status pending,unknown
  gatepost requests list --agent billing --tool refund --since 7d --json`,
		Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			out, errs := cmd.OutOrStdout(), cmd.ErrOrStderr()
			op, err := openOperator(cmd.Context())
			if err != nil {
				return err
			}
			defer op.store.Close()
			found, err := search.find(cmd.Context(), op, progress.Start(errs, "Searching"))
			switch {
			case err != nil:
				return err
			case asJSON:
				err = printJSON(out, found.requests)
			case len(found.requests) == 0:
				fmt.Fprintln(errs, "No request matches.")
			default:
				err = inspect.List(out, terminal.Width(out), found.requests, op.store.Now())
			}
			if found.more {
				fmt.Fprintln(errs, "More match. Raise --limit, or set it to 0 for all.")
			}
			if len(found.unreadable) > 0 {
				// The listing did its job, so its status stays 0.
				_ = reportUnreadable(errs, found.unreadable, "The list leaves out what it cannot read.")
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&search.statuses, "status", nil, "only these `STATUSES`, with commas between")
	flags.StringVar(&search.agent, "agent", "", "only this agent's, by `NAME`")
	flags.StringVar(&search.tool, "tool", "", "only calls of the tool of this `NAME`")
	flags.StringVar(&search.rule, "rule", "", "only those under the rule of this `NAME`")
	flags.StringVar(&search.run, "run", "", "only those of the run with this `ID`")
	search.period.register(cmd, "")
	flags.IntVar(&search.limit, "limit", 20, "the most to list, or 0 for all")
	flags.BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func (s requestSearch) find(ctx context.Context, op operator, meter *progress.Meter) (found requestListing, err error) {
	defer meter.Stop()
	statuses, badFlag := s.check()
	period, badTime := s.period.parse(op.store.Now())
	if err := errors.Join(badFlag, badTime); err != nil {
		return found, err
	}
	found.requests = []inspect.Request{}
	for r, err := range op.gate.Browse(ctx, s.agent, statuses, period.Since) {
		switch meter.Add(1); {
		case errors.Is(err, store.ErrUnreadable):
			found.unreadable = append(found.unreadable, err)
		case err != nil:
			return found, err
		case !s.matches(r) || !r.CreatedAt.Before(period.Until):
		case s.limit > 0 && len(found.requests) == s.limit:
			found.more = true
			return found, nil
		default:
			found.requests = append(found.requests, inspect.Mask(r, nil))
		}
	}
	return found, nil
}

func (s requestSearch) check() (statuses []approvals.Status, err error) {
	for _, name := range s.statuses {
		status := approvals.Status(strings.TrimSpace(name))
		if !slices.Contains(approvals.Statuses(), status) {
			return nil, fmt.Errorf("--status: there is no status %.40q; use any of %v", name, approvals.Statuses())
		}
		statuses = append(statuses, status)
	}
	if s.limit < 0 {
		return nil, errors.New("--limit cannot be negative; use 0 for all")
	}
	return statuses, nil
}

func (s requestSearch) matches(r *approvals.Request) bool {
	return (s.tool == "" || s.tool == r.Tool) && (s.rule == "" || s.rule == r.Gate.Rule) && (s.run == "" || s.run == r.RunID)
}
