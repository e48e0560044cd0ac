package history

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"time"
)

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
