package main

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gatepost-bot/gatepost/agent"
	"github.com/gatepost-bot/gatepost/internal/base/figures"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
	"github.com/gatepost-bot/gatepost/internal/base/progress"
	"github.com/gatepost-bot/gatepost/internal/base/search"
	"github.com/gatepost-bot/gatepost/internal/base/terminal"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/ops/erase"
)

// leastToErase keeps a slip, such as a single letter, from erasing nearly everything.
const leastToErase = 3

func eraseCommand() *cobra.Command {
	var find string
	var text search.Text
	var yes, asWords bool
	cmd := &cobra.Command{
		Use:  "erase --find TEXT",
		Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
		PreRunE: func(*cobra.Command, []string) (err error) {
			if text, err = search.For(find); err != nil {
				return fmt.Errorf("--find %w", err)
			}
			if asWords {
				text = text.AsWords()
			} else if text.Length() < leastToErase {
				return errors.New("--find is so short that it is inside many other words; give more of the text, or add --whole-words")
			}
			return nil
		},
		RunE: using(openOperator, func(cmd *cobra.Command, _ []string, op operator) error {
			out, meter := cmd.OutOrStdout(), progress.Start(cmd.ErrOrStderr(), "Searching")
			erasure := erase.Erasure{
				Store: op.store, Gate: op.gate, Text: text, Meter: meter,
				Host: agent.NewHost(op.store, op.gate, nil, func() map[string]config.Agent { return op.config.Agents }, slog.Default()),
				Found: func(m erase.Match) error {
					if terminal.Is(out) {
						meter.Stop()
					}
					return printMatch(out, m)
				},
			}
			do := erasure.List
			if yes {
				do = erasure.Erase
			}
			result, err := do(cmd.Context())
			if meter.Stop(); err != nil && yes {
				return fmt.Errorf("%w\nThe erasure is not complete. It is safe to run it again", err)
			} else if err != nil {
				return err
			}
			return reportErasure(cmd.ErrOrStderr(), result, yes)
		}),
	}
	cmd.Flags().StringVar(&find, "find", "", "the `TEXT` to look for, such as an email address or a customer's id")
	cmd.Flags().BoolVar(&asWords, "whole-words", false, "leave out the text where it is inside a longer word or number")
	cmd.Flags().BoolVar(&yes, "yes", false, "erase what is found, which cannot be undone")
	_ = cmd.RegisterFlagCompletionFunc("find", cobra.NoFileCompletions)
	return cmd
}

func printMatch(out io.Writer, m erase.Match) error {
	places := strings.Join(m.In, ", ")
	if m.InsideWords {
		places += " (only inside a longer word)"
	}
	_, err := fmt.Fprintf(out, "%s  %s  %-9s  %s  in %s\n", m.ID, m.CreatedAt.UTC().Format(time.DateOnly), m.Status, mask.Name(m.About), places)
	return err
}

func reportErasure(out io.Writer, result erase.Result, erased bool) (err error) {
	switch {
	case result.Matches == 0:
		fmt.Fprintln(out, "No record's contents hold the text.")
	case erased:
		fmt.Fprintf(out, "Erased the contents of %s. The service redraws their messages in Slack.\n", figures.Count(result.Matches-len(result.Running), "record"))
	default:
		fmt.Fprintf(out, "Found the text in %s. Nothing was changed; --yes erases their contents for good.\n", figures.Count(result.Matches, "record"))
	}
	if result.InsideWords > 0 && !erased {
		fmt.Fprintf(out, "In %s it is only inside a longer word, which may be someone else's. --whole-words leaves those out.\n", figures.Count(result.InsideWords, "record"))
	}
	if result.Named > 0 {
		fmt.Fprintf(out, "In %s it is part of the name of an approver, an agent or a tool. Those names stay until retention removes them.\n", figures.Count(result.Named, "record"))
	}
	if len(result.Running) > 0 {
		fmt.Fprintf(out, "Not erased, since a call is running: %s. Run this again once it has ended.\n", strings.Join(result.Running, ", "))
		err = exitStatus(1)
	}
	if len(result.Unreadable) > 0 {
		return reportUnreadable(out, result.Unreadable, "What cannot be read may hold the text too.")
	}
	return err
}
