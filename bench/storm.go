package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gatepost-bot/gatepost/bench/internal/load"
	"github.com/gatepost-bot/gatepost/bench/internal/report"
	"github.com/gatepost-bot/gatepost/bench/internal/rig"
	"github.com/gatepost-bot/gatepost/bench/internal/standin"
	"github.com/gatepost-bot/gatepost/bench/internal/subject"
	sdk "github.com/gatepost-bot/gatepost/sdk/go"
)

// Only a rule can set a timeout. So there is a rule for each number of notches,
// and a request takes the one that ends within a notch of the common deadline.
const (
	notch         = 500 * time.Millisecond
	fewestNotches = 2
	mostNotches   = 360
)

const clickEvery = 20 * time.Millisecond

func notchRules() string {
	var rules strings.Builder
	for n := fewestNotches; n <= mostNotches; n++ {
		fmt.Fprintf(&rules, "  - {name: lasts %[1]d, tools: [lasts_%[1]d], timeout: %[2]vs}\n", n, (time.Duration(n) * notch).Seconds())
	}
	return rules.String()
}

// storm is many agents on long polls, whose requests all expire in one second, while a person clicks on other cards.
type storm struct {
	*subject.Gatepost
	// spare are the cards to click on.
	spare []standin.Card
	// due is when the first request expires.
	due time.Time

	mu                 sync.Mutex
	deadlines, answers []time.Time
	clicks             []time.Duration
}

func (l *lab) storm(ctx context.Context) error {
	const p99 = "A click's acknowledgement, p99, ms"
	agents := l.scaled(10_000)
	name := report.Number(float64(agents)) + " long polls whose requests expire"
	table := l.report.Table("An expiry storm")
	err := l.withGatepost(ctx, subject.Layout{Rules: notchRules()}, func(ctx context.Context, _ *rig.Rig, g *subject.Gatepost) error {
		s := &storm{Gatepost: g}
		if err := s.prepare(ctx, agents); err != nil {
			return err
		}
		l.say("  %s, in %.0fs", name, time.Until(s.due).Seconds())
		if err := s.weather(ctx, agents); err != nil {
			return err
		}
		memory, err := g.Replicas[0].Memory()
		if err != nil {
			return err
		}
		first, last := slices.MinFunc(s.deadlines, time.Time.Compare), slices.MaxFunc(s.deadlines, time.Time.Compare)
		if last.Sub(first) > time.Second {
			l.warn("The storm's deadlines are spread over more than a second; use a quieter machine")
		}
		table.Add(name, "Clicks", float64(len(s.clicks)))
		table.Add(name, p99, report.Percentile(s.clicks, 99))
		table.Add(name, "… p50", report.Percentile(s.clicks, 50))
		table.Add(name, "… the slowest", report.Percentile(s.clicks, 100))
		table.Add(name, "From the first deadline to the last, s", last.Sub(first).Seconds())
		table.Add(name, "… to the last poll's answer", slices.MaxFunc(s.answers, time.Time.Compare).Sub(first).Seconds())
		table.Add(name, "The service's peak memory (`VmHWM`), MiB", memory.Peak)
		return nil
	})
	l.report.Target("A click's p99 in ms, among "+name, table.Rounds(name, p99), report.AtMost, 300)
	return err
}

// prepare makes the spare cards, and judges from their pace how far off the deadline must be.
func (s *storm) prepare(ctx context.Context, agents int) error {
	spares, start := agents/5+subject.AtOnce, time.Now()
	err := load.Times(ctx, spares, subject.AtOnce, func(ctx context.Context, n int) error {
		pending, err := s.Ask(ctx, standin.GatedTool, n)
		s.locked(func() { s.spare = append(s.spare, pending.Card) })
		return err
	})
	const margin = 2.5 // each agent also opens a connection and polls
	needed := time.Duration(margin * float64(time.Since(start)) * float64(agents) / float64(spares))
	s.due = time.Now().Add(min(needed+2*fewestNotches*notch, (mostNotches-1)*notch))
	return err
}

func (s *storm) locked(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

func (s *storm) weather(ctx context.Context, agents int) error {
	ctx, cancel := context.WithDeadline(ctx, s.due.Add(2*time.Minute))
	defer cancel()
	var polling atomic.Int64
	all, ctx := errgroup.WithContext(ctx)
	all.Go(func() error {
		err := load.Times(ctx, agents, subject.AtOnce, func(asking context.Context, n int) error {
			id, err := s.askToExpire(asking, n)
			if err == nil {
				all.Go(func() error { return s.poll(ctx, id, func() { polling.Add(1) }) })
			}
			return err
		})
		if err == nil {
			err = rig.Until(ctx, "the deadline", func() bool { return time.Until(s.due) < clickEvery })
		}
		if err != nil {
			return err
		}
		if int(polling.Load()) < agents {
			return errTooSlow
		}
		return s.Profile(ctx, "storm", func() error { return s.click(ctx, agents) })
	})
	return all.Wait()
}

var errTooSlow = errors.New("the deadline came before every agent was waiting; use a quieter machine, or a smaller -scale")

func (s *storm) askToExpire(ctx context.Context, n int) (id string, err error) {
	notches := int(time.Until(s.due)/notch) + 1
	if notches < fewestNotches {
		return "", errTooSlow
	}
	pending, err := s.Ask(ctx, fmt.Sprintf("lasts_%d", notches), n)
	if err == nil {
		s.Slack.Watch(pending.Card, "Expired")
		s.locked(func() { s.deadlines = append(s.deadlines, pending.Expires) })
	}
	return pending.ID, err
}

func (s *storm) poll(ctx context.Context, id string, sent func()) error {
	status, err := s.LongPoll(ctx, id, sent)
	s.locked(func() { s.answers = append(s.answers, time.Now()) })
	if err == nil && status != sdk.Expired {
		err = fmt.Errorf("%s is %s, not expired", id, status)
	}
	return err
}

// click keeps its pace however slow the answers are, until every agent has heard or no card is left.
func (s *storm) click(ctx context.Context, agents int) error {
	var clicks errgroup.Group
	pace := time.NewTicker(clickEvery)
	defer pace.Stop()
	for _, card := range s.spare {
		clicks.Go(func() error {
			took, err := s.Approve(ctx, card)
			s.locked(func() { s.clicks = append(s.clicks, took) })
			return err
		})
		<-pace.C
		var heard int
		if s.locked(func() { heard = len(s.answers) }); heard == agents {
			break
		}
	}
	if err := clicks.Wait(); err != nil {
		return err
	}
	return s.AwaitUpdates(ctx)
}
