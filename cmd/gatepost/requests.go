package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
	"github.com/gatepost-bot/gatepost/internal/base/progress"
	"github.com/gatepost-bot/gatepost/internal/base/terminal"
	"github.com/gatepost-bot/gatepost/internal/ops/inspect"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

func requestsShowCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:  "show ID",
		Args: cobra.MatchAll(needsRequestID, cobra.MaximumNArgs(1)),
		ValidArgsFunction: func(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
			if len(args) > 0 {
				return cobra.NoFileCompletions(cmd, args, typed)
			}
			return completeRequestIDs(func(request.Status) bool { return true })(cmd, args, typed)
		},
		RunE: using(openOperator, func(cmd *cobra.Command, args []string, op operator) error {
			ctx, out := cmd.Context(), cmd.OutOrStdout()
			r, err := op.gate.GetStored(ctx, args[0])
			if err != nil {
				return forOperator(args[0], err)
			}
			// A history that cannot be read fails the command, but only after the rest is shown.
			rows, historyErr := op.gate.Events(ctx, r)
			if historyErr != nil && !errors.Is(historyErr, store.ErrUnreadable) {
				return historyErr
			}
			if asJSON {
				return errors.Join(printJSON(out, inspect.Mask(r, rows)), historyErr)
			}
			return errors.Join(inspect.Show(out, terminal.Width(out), inspect.Mask(r, rows), op.store.Now()), historyErr)
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func requestsCancelCommand() *cobra.Command {
	var reason string
	var asJSON bool
	cmd := &cobra.Command{
		Use:               "cancel ID...",
		Args:              needsRequestID,
		ValidArgsFunction: completeRequestIDs(request.Status.Cancellable),
		RunE: using(openOperator, func(cmd *cobra.Command, ids []string, op operator) error {
			var failures error
			changed := []inspect.Request{}
			for _, id := range ids {
				r, err := op.gate.Overrule(cmd.Context(), id, reason)
				switch code := request.CodeOf(err); {
				case err == nil && asJSON:
					changed = append(changed, inspect.Mask(r, nil))
				case err == nil:
					// A withdrawn retry is unknown again, not cancelled.
					fmt.Fprintf(cmd.OutOrStdout(), "%s is %s.\n", r.ID, r.Status)
				case code == request.NotFound || code == request.WrongStatus || errors.Is(err, store.ErrUnreadable):
					failures = errors.Join(failures, forOperator(id, err))
				default:
					return errors.Join(failures, err)
				}
			}
			if asJSON {
				failures = errors.Join(failures, printJSON(cmd.OutOrStdout(), changed))
			}
			return failures
		}),
	}
	cmd.Flags().StringVar(&reason, "reason", "", "a line of `TEXT` for the card and the agent")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the requests as JSON")
	_ = cmd.RegisterFlagCompletionFunc("reason", cobra.NoFileCompletions)
	return cmd
}

func needsRequestID(_ *cobra.Command, args []string) error {
	if len(args) == 0 {
		return errors.New("name a request by its id; gatepost requests list shows them")
	}
	return nil
}

// forOperator rewords a refusal that was written for an agent.
func forOperator(id string, err error) error {
	switch request.CodeOf(err) {
	case request.NotFound:
		return fmt.Errorf("there is no request %.40q, or it has been purged; gatepost requests list shows the ids", id)
	case request.WrongStatus:
		return fmt.Errorf("%s: %s", id, mask.Name(err.Error()))
	default:
		return err
	}
}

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
		Use:  "list",
		Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: using(openOperator, func(cmd *cobra.Command, _ []string, op operator) error {
			out, errs := cmd.OutOrStdout(), cmd.ErrOrStderr()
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
		}),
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

func (s requestSearch) check() (statuses []request.Status, err error) {
	for _, name := range s.statuses {
		status := request.Status(strings.TrimSpace(name))
		if !slices.Contains(request.Statuses(), status) {
			return nil, fmt.Errorf("--status: there is no status %.40q; use any of %v", name, request.Statuses())
		}
		statuses = append(statuses, status)
	}
	if s.limit < 0 {
		return nil, errors.New("--limit cannot be negative; use 0 for all")
	}
	return statuses, nil
}

func (s requestSearch) matches(r *request.Request) bool {
	return (s.tool == "" || s.tool == r.Tool) && (s.rule == "" || s.rule == r.Gate.Rule) && (s.run == "" || s.run == r.RunID)
}
