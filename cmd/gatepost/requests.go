package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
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
