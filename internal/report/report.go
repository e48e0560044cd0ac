// Package report sums up how people decided over a period, so that a team can
// see where it asks too often. It writes that for a terminal and as a web page;
// its JSON form is the Report itself.
package report

import (
	"context"
	"slices"
	"time"

	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/report/history"
	"github.com/gatepost-bot/gatepost/internal/report/suggest"
)

// Report is the figures of a period. Every name in it is masked.
type Report struct {
	history.Coverage
	// BeyondRetention is set if the period starts so early that requests may have been purged unseen.
	BeyondRetention bool `json:"beyond_retention"`

	Total   Row     `json:"total"`
	Unasked Unasked `json:"unasked"`
	// The rows are in order of how often people were asked.
	Rules     []Row `json:"rules"`
	Tools     []Row `json:"tools"`
	Approvers []Row `json:"approvers"`

	Timeline    Timeline             `json:"timeline"`
	Waits       []Band               `json:"waits"`
	Suggestions []suggest.Suggestion `json:"suggestions"`
	// Method says what counts as too quick.
	Method string `json:"method"`
}

// Unasked counts the requests that waited for nobody.
type Unasked struct {
	Allowed int `json:"allowed"`
	Denied  int `json:"denied"`
	Granted int `json:"granted"`
	// Reviews are offers to undo a call that was allowed. They are not calls themselves.
	Reviews int `json:"reviews"`
}

// Build reads a period that has a start. Its memory does not grow with the number of requests.
func Build(ctx context.Context, source history.Source, period history.Period, today *config.File) (*Report, error) {
	b, age := newBuilder(period, today), source.Store.Now().Sub(period.Since)
	coverage, err := source.Scan(ctx, period, b.add)
	if err != nil {
		return nil, err
	}
	r, err := b.finish(coverage)
	if err != nil {
		return nil, err
	}
	r.BeyondRetention = age > min(today.Retention.Allowed, today.Retention.Decided)
	return r, nil
}

type builder struct {
	total                   tally
	unasked                 Unasked
	rules, tools, approvers tallies
	timeline                Timeline
	waits                   []Band
	evidence                *suggest.Evidence
}

func newBuilder(period history.Period, today *config.File) *builder {
	return &builder{
		rules: tallies{}, tools: tallies{}, approvers: tallies{},
		timeline: newTimeline(period), evidence: suggest.NewEvidence(today),
		waits: []Band{{FromSeconds: 0}, {FromSeconds: 3}, {FromSeconds: 10}, {FromSeconds: 30},
			{FromSeconds: 2 * 60}, {FromSeconds: 10 * 60}, {FromSeconds: 30 * 60}, {FromSeconds: 2 * 3600}},
	}
}

func (b *builder) add(e history.Entry) {
	b.evidence.Add(e)
	switch e.Outcome {
	case history.Review:
		b.unasked.Reviews++
		return
	case history.Allowed:
		b.unasked.Allowed++
	case history.Denied:
		b.unasked.Denied++
	case history.Granted:
		b.unasked.Granted++
	default:
		b.timeline.add(e)
		b.approvers.addApprovers(e)
	}
	wait, decided := e.Wait()
	for _, t := range []*tally{&b.total, b.rules.forKey(rowKey{name: e.Rule}), b.tools.forKey(rowKey{e.Tool, e.Server})} {
		if t.count(e.Outcome, e.TooQuick()); decided {
			t.waits.add(wait)
		}
	}
	if decided {
		addToBands(b.waits, wait, e.TooQuick())
	}
}

func (b *builder) finish(coverage history.Coverage) (*Report, error) {
	suggestions, err := b.evidence.Suggestions()
	if err != nil {
		return nil, err
	}
	b.approvers.joinEmails()
	return &Report{
		Coverage: coverage, Total: b.total.row(rowKey{name: "all"}), Unasked: b.unasked,
		Rules: b.rules.rows(), Tools: b.tools.rows(), Approvers: b.approvers.rows(),
		Timeline: b.timeline, Waits: b.waits, Suggestions: suggestions, Method: history.Method,
	}, nil
}

// maxSteps is as many columns as a phone can show.
const maxSteps = 62

// Timeline counts the requests that were put to people by when they were made.
type Timeline struct {
	StepHours int    `json:"step_hours"`
	Steps     []Step `json:"steps"`
}

// Step is one hour, day or run of weeks.
type Step struct {
	Start time.Time `json:"start"`
	Counts
}

func newTimeline(period history.Period) Timeline {
	const week = 7 * history.Day
	length := period.Until.Sub(period.Since)
	step := (length/(maxSteps*week) + 1) * week
	switch {
	case length <= maxSteps*time.Hour:
		step = time.Hour
	case length <= maxSteps*history.Day:
		step = history.Day
	}
	timeline := Timeline{StepHours: int(step.Hours())}
	// Go's time starts on a Monday, so weeks do too.
	for start := period.Since.UTC().Truncate(min(step, week)); start.Before(period.Until); start = start.Add(step) {
		timeline.Steps = append(timeline.Steps, Step{Start: start})
	}
	return timeline
}

func (t Timeline) add(e history.Entry) {
	i := int(e.CreatedAt.Sub(t.Steps[0].Start).Hours()) / t.StepHours
	t.Steps[min(max(i, 0), len(t.Steps)-1)].add(e.Outcome, e.TooQuick())
}

// Band counts the decisions that took at least FromSeconds, and less than the next band's.
type Band struct {
	FromSeconds int `json:"from_seconds"`
	Decided     int `json:"decided"`
	TooQuick    int `json:"too_quick"`
}

func addToBands(bands []Band, wait time.Duration, tooQuick bool) {
	for i, band := range slices.Backward(bands) {
		if wait.Seconds() >= float64(band.FromSeconds) {
			if bands[i].Decided++; tooQuick {
				bands[i].TooQuick++
			}
			return
		}
	}
}
