package report

import (
	"slices"
	"time"

	"github.com/gatepost-bot/gatepost/internal/report/history"
)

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

func newBands() []Band {
	var bands []Band
	for _, seconds := range []int{0, 3, 10, 30, 2 * 60, 10 * 60, 30 * 60, 2 * 3600} {
		bands = append(bands, Band{FromSeconds: seconds})
	}
	return bands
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
