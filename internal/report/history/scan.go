// Package history reads past requests for those who learn from them: the
// report, its suggestions and the replay of a policy. It never writes.
package history

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/base/figures"
	"github.com/gatepost-bot/gatepost/internal/base/progress"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// Source is the stored requests of one installation.
type Source struct {
	Store *store.Store
	// Meter, which may be nil, counts the requests that were read.
	Meter *progress.Meter
}

// Scan gives visit each request that was made in a period, oldest first. One
// that is damaged or purged is counted and skipped; any other error ends the scan.
func (s Source) Scan(ctx context.Context, period Period, visit func(Entry)) (Coverage, error) {
	coverage := Coverage{Period: period}
	reader := approvals.NewService(s.Store, nil, nil) // reading asks for no people and no settings
	for r, err := range reader.Browse(ctx, approvals.Selection{Since: period.Since, Until: period.Until, OldestFirst: true}) {
		var e Entry
		if err == nil {
			e, err = entryOf(ctx, reader, r)
		}
		switch s.Meter.Add(1); {
		case err == nil && e.Erased():
			coverage.Erased++
		case err == nil:
			coverage.Requests++
			visit(e)
		case purged(err):
			coverage.Purged++
		case errors.Is(err, store.ErrUnreadable):
			coverage.Damaged++
		default:
			return coverage, err
		}
	}
	return coverage, nil
}

func entryOf(ctx context.Context, reader *approvals.Service, stored approvals.Stored) (Entry, error) {
	r := stored.Request
	if r.Undoes == nil && !r.AskedAt.IsZero() {
		rows, err := stored.Events()
		return Interpret(r, rows), err
	}
	e := Interpret(r, nil)
	if e.Objection() != Undone {
		return e, nil
	}
	// A rule may turn on the annotations of the call that was undone.
	switch ran, err := reader.GetStored(ctx, r.Undoes.RequestID); {
	case err == nil:
		e.undoneAnnotations = ran.Annotations
	case !purged(err):
		return Entry{}, err
	}
	return e, nil
}

func purged(err error) bool {
	return request.CodeOf(err) == request.NotFound || errors.Is(err, store.ErrNotFound)
}

// Coverage says how much of a period could be read.
type Coverage struct {
	Period
	Requests int `json:"requests"`
	// Damaged requests would not open, and Purged ones were listed but are gone.
	Damaged int `json:"damaged"`
	Purged  int `json:"purged"`
	// Erased ones have no arguments by which a rule could be judged.
	Erased int `json:"erased,omitempty"`
}

// Gaps is a sentence on what was skipped, or "" if nothing was.
func (c Coverage) Gaps() string {
	skipped := c.Damaged + c.Purged + c.Erased
	if skipped == 0 {
		return ""
	}
	gaps := "Skipped " + figures.Count(skipped, "record") + ": " +
		figures.Number(c.Damaged) + " damaged, " + figures.Number(c.Purged) + " purged"
	if c.Erased > 0 {
		gaps += ", " + figures.Number(c.Erased) + " erased"
	}
	if gaps += "."; c.Damaged > 0 {
		gaps += " Check GATEPOST_ENCRYPTION_KEYS, and run `gatepost audit verify`."
	}
	return gaps
}

// Day is 24 hours. Periods are in UTC, where every day has that many.
const Day = 24 * time.Hour

// Period is the time from Since up to, but without, Until. A zero Since is the start of the record.
type Period struct {
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until"`
}

var (
	// A bare m is refused, since an auditor's 12m means months.
	age      = regexp.MustCompile(`^(\d{1,4})(min|h|d|w)$`)
	ageUnits = map[string]time.Duration{"min": time.Minute, "h": time.Hour, "d": Day, "w": 7 * Day}
)

// ParsePeriod reads the flags --since and --until. Either may be empty, for no limit.
func ParsePeriod(since, until string, now time.Time) (Period, error) {
	now = now.UTC().Truncate(time.Second).Add(time.Second) // take in the second that is under way
	period := Period{Until: now}
	var sinceErr, untilErr error
	if since != "" {
		period.Since, sinceErr = parseMoment("--since", since, now)
	}
	if until != "" {
		period.Until, untilErr = parseMoment("--until", until, now)
	}
	if err := errors.Join(sinceErr, untilErr); err != nil {
		return Period{}, err
	}
	if period.Until.After(now) {
		period.Until = now
	}
	if !period.Since.Before(period.Until) {
		return Period{}, fmt.Errorf("the period would run from %s; give an earlier --since", period)
	}
	return period, nil
}

func parseMoment(flag, text string, now time.Time) (time.Time, error) {
	if found := age.FindStringSubmatch(text); found != nil {
		n, _ := strconv.Atoi(found[1])
		return now.Add(-time.Duration(n) * ageUnits[found[2]]), nil
	}
	for _, layout := range []string{time.DateOnly, time.RFC3339} {
		if moment, err := time.Parse(layout, text); err == nil && moment.Unix() > 0 {
			return moment.UTC(), nil
		}
	}
	return time.Time{}, fmt.Errorf("%s %q is not a time; write an age like 15min, 12h, 30d or 4w, a date like 2026-03-01, or 2026-03-01T09:00:00Z", flag, text)
}

// String is like "1 Mar 2026 09:00 to 8 Mar 2026 09:00 UTC". Whole days have no time.
func (p Period) String() string {
	layout := "2 Jan 2006 15:04"
	if p.Since.Truncate(Day).Equal(p.Since) && p.Until.Truncate(Day).Equal(p.Until) {
		layout = "2 Jan 2006"
	}
	since := "the start of the record"
	if !p.Since.IsZero() {
		since = p.Since.UTC().Format(layout)
	}
	return since + " to " + p.Until.UTC().Format(layout) + " UTC"
}
