package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/gatepost-bot/gatepost/internal/report/history"
)

// periodFlags choose the part of the record that a command reads.
type periodFlags struct{ since, until string }

func (p *periodFlags) register(cmd *cobra.Command, since string) {
	cmd.Flags().StringVar(&p.since, "since", since, "start at this `TIME`: an age like 12h, 30d or 4w, a date in UTC, or RFC 3339")
	cmd.Flags().StringVar(&p.until, "until", "", "stop before this `TIME` (default now)")
}

func (p *periodFlags) parse(now time.Time) (history.Period, error) {
	return history.ParsePeriod(p.since, p.until, now)
}
