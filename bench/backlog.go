package main

import (
	"context"
	"fmt"
	"time"

	"github.com/gatepost-bot/gatepost/bench/internal/load"
	"github.com/gatepost-bot/gatepost/bench/internal/report"
	"github.com/gatepost-bot/gatepost/bench/internal/rig"
	"github.com/gatepost-bot/gatepost/bench/internal/standin"
	"github.com/gatepost-bot/gatepost/bench/internal/subject"
	"github.com/gatepost-bot/gatepost/internal/record/jobs"
)

// The probes of a backlog.
const (
	createTime = "Create, p50, ms"
	clickTime  = "Click, p50, ms"
	sweepTime  = "Sweep, from a deadline to its card's update less the fixed delay, p50, ms"
	inboxTime  = "Inbox, p50, ms"
)

// A fleeting request waits long enough for a sweep to find it before it is due.
const (
	fleetingTool = "fleeting"
	fleetingRule = "  - {name: fleeting, tools: [fleeting], timeout: 2s}\n"
)

// backlog keeps a small and a large backlog side by side, and probes them in turn.
func (l *lab) backlog(ctx context.Context) error {
	layout, few, many := subject.Layout{Rules: fleetingRule}, l.scaled(10_000), l.scaled(100_000)
	return l.withGatepost(ctx, layout, func(ctx context.Context, _ *rig.Rig, large *subject.Gatepost) error {
		table := l.report.Table("A backlog")
		largeName, smallName := report.Number(float64(many))+" pending", report.Number(float64(few))+" pending"
		err := l.withGatepost(ctx, layout, func(ctx context.Context, _ *rig.Rig, small *subject.Gatepost) error {
			sides := []side{{smallName, few, small}, {largeName, many, large}}
			for _, s := range sides {
				l.say("  making %s", s.name)
				grown, err := growth(ctx, s, func() error {
					return s.Profile(ctx, "backlog", func() error { return s.Pend(ctx, s.size) })
				})
				if err != nil {
					return err
				}
				table.Add(s.name, bytesEach, grown/float64(s.size))
			}
			return l.probeInTurn(ctx, table, sides)
		})
		if err != nil {
			return err
		}
		for _, probe := range [][2]string{{"A create", createTime}, {"A click", clickTime}, {"A sweep", sweepTime}, {"The inbox", inboxTime}} {
			l.report.Target(fmt.Sprintf("%s with %s ÷ with %s", probe[0], largeName, smallName), table.Ratio(probe[1], largeName, smallName), report.AtMost, 1.2)
		}
		return l.residence(ctx, large, largeName)
	})
}

type side struct {
	name string
	size int
	*subject.Gatepost
}

// probeInTurn alternates between the sides at each probe, so that both meet the same machine.
func (l *lab) probeInTurn(ctx context.Context, table *report.Table, sides []side) error {
	l.say("  probing")
	for range l.rounds {
		latencies := make([]map[string][]time.Duration, len(sides))
		for i := range sides {
			latencies[i] = map[string][]time.Duration{}
		}
		_, err := load.Repeat(ctx, load.Plan{Workers: 1, For: l.length}, func(ctx context.Context, n int) (time.Duration, error) {
			for i, s := range sides {
				if err := s.probe(ctx, n, latencies[i]); err != nil {
					return 0, err
				}
			}
			return 0, nil
		})
		if err == nil {
			err = probeSweeps(ctx, sides, l.length/2, latencies)
		}
		if err != nil {
			return err
		}
		for i, s := range sides {
			for _, measure := range []string{createTime, clickTime, sweepTime, inboxTime} {
				table.Add(s.name, measure, report.Percentile(latencies[i][measure], 50))
			}
		}
	}
	return nil
}

// probe makes a request and approves it, which leaves the backlog as it was.
func (s side) probe(ctx context.Context, n int, latencies map[string][]time.Duration) error {
	const rest = 2 * time.Millisecond // for the jobs that the last step left
	pending, err := s.Ask(ctx, standin.GatedTool, n)
	if err != nil {
		return err
	}
	time.Sleep(rest)
	inbox, err := s.Inbox(ctx)
	if err != nil {
		return err
	}
	click, err := s.Approve(ctx, pending.Card)
	if err != nil {
		return err
	}
	latencies[createTime] = append(latencies[createTime], pending.Took)
	latencies[inboxTime] = append(latencies[inboxTime], inbox)
	latencies[clickTime] = append(latencies[clickTime], click)
	time.Sleep(rest)
	return s.AwaitUpdates(ctx)
}

// probeSweeps lets a trickle of requests expire with nobody polling them, so that only the scheduler can notice.
func probeSweeps(ctx context.Context, sides []side, length time.Duration, latencies []map[string][]time.Duration) error {
	type expiry struct {
		side int
		due  time.Time
		seen <-chan time.Time
	}
	var expiries []expiry
	_, err := load.Repeat(ctx, load.Plan{Workers: 1, For: length}, func(ctx context.Context, n int) (time.Duration, error) {
		for i, s := range sides {
			pending, err := s.Ask(ctx, fleetingTool, n)
			if err != nil {
				return 0, err
			}
			expiries = append(expiries, expiry{i, pending.Expires, s.Slack.Watch(pending.Card, "Expired")})
			time.Sleep(50 * time.Millisecond)
		}
		return 0, nil
	})
	for _, s := range sides {
		if err == nil {
			err = s.AwaitUpdates(ctx)
		}
	}
	if err != nil {
		return err
	}
	for _, e := range expiries {
		latencies[e.side][sweepTime] = append(latencies[e.side][sweepTime], (<-e.seen).Sub(e.due)-jobs.UpdateDelay)
	}
	return nil
}
