package config

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/internal/base/lazy"
)

const (
	day         = 24 * time.Hour
	maxDuration = 366 * day
	century     = 36500 * day
)

var (
	durationTerm = lazy.Regexp(`^(\d+(?:\.\d+)?)[\s\pZ]*([A-Za-z]+)[\s\pZ]*`)
	// "1.000 s" is a second to some and a thousand to others.
	grouped = lazy.Regexp(`^[1-9]\d{0,2}\.\d{3}$`)
	units   = map[string]time.Duration{
		"ms": time.Millisecond,
		"s":  time.Second, "sec": time.Second, "secs": time.Second, "second": time.Second, "seconds": time.Second,
		"m": time.Minute, "min": time.Minute, "mins": time.Minute, "minute": time.Minute, "minutes": time.Minute,
		"h": time.Hour, "hr": time.Hour, "hrs": time.Hour, "hour": time.Hour, "hours": time.Hour,
		"d": day, "day": day, "days": day,
		"w": 7 * day, "week": 7 * day, "weeks": 7 * day,
	}
)

// duration reads a length of time from a second to a year.
func (v value) duration(fallback time.Duration) time.Duration {
	return v.durationUpTo(maxDuration, fallback)
}

func (v value) durationUpTo(limit, fallback time.Duration) time.Duration {
	text, ok := v.text()
	if !ok {
		return fallback
	}
	switch d, ok := parseDuration(text); {
	case !ok:
		v.fail("%s is not a length of time; write a number and a unit, like 30s, 15m, 4h or 2d", v.written())
	case d < time.Second || d > limit:
		v.fail("%s is out of range; use 1s to %dd", v.written(), limit/day)
	default:
		return d
	}
	return fallback
}

// parseDuration is ours because time.ParseDuration has no days, weeks or units in words,
// and the libraries that add them do not refuse the ambiguous 12M and 1.000s.
func parseDuration(text string) (time.Duration, bool) {
	var total float64
	for text != "" {
		term := durationTerm.FindStringSubmatch(text)
		if term == nil || term[2] == "M" || grouped.MatchString(term[1]) { // M may be months
			return 0, false
		}
		amount, err := strconv.ParseFloat(term[1], 64)
		unit, known := units[strings.ToLower(term[2])]
		if err != nil || !known {
			return 0, false
		}
		total += amount * float64(unit)
		text = text[len(term[0]):]
	}
	return time.Duration(min(total, float64(2*century))).Round(time.Millisecond), true
}

var retentionKeys = []string{"decided", "allowed", "transcripts"}

// Retention is how long finished records are kept.
type Retention struct {
	// Decided is for what was put to a person, and Allowed for what policy decided alone.
	Decided, Allowed time.Duration
	Transcripts      time.Duration
}

func readRetention(v value) Retention {
	m := v.fields(retentionKeys)
	return Retention{
		Decided:     m.get("decided").retentionPeriod(400 * day),
		Allowed:     m.get("allowed").retentionPeriod(30 * day),
		Transcripts: m.get("transcripts").retentionPeriod(30 * day),
	}
}

var (
	monthsOrYears = lazy.Regexp(`(?i)[\d\s\pZ](m|mos?|months?|y|yrs?|years?)([^a-z]|$)`)
	// Beside hours or seconds, as in 1h30m, an m can only be minutes.
	clockUnits = lazy.Regexp(`(?i)[\d\s\pZ][hs]`)
)

// retentionPeriod reads how long records are kept. It refuses 12m, which its author may mean as months.
func (v value) retentionPeriod(fallback time.Duration) time.Duration {
	text, ok := v.text()
	if !ok {
		return fallback
	}
	if monthsOrYears.MatchString(text) && !clockUnits.MatchString(text) {
		v.fail("%s could be misread; write months and years in days, like 365d, and minutes like 12min", v.written())
		return fallback
	}
	return v.durationUpTo(century, fallback)
}

var (
	hoursKeys  = []string{"zone", "days", "from", "to"}
	digestKeys = []string{"cron", "zone", "channel"}
	dayRange   = lazy.Regexp(`\s*(?:-|–|\.\.| to )\s*`)
)

func (v value) hours() *policy.Hours {
	if strings.EqualFold(v.node.Value, "always") {
		return nil
	}
	if v.node.Content == nil {
		v.fail(`write always, or {zone: Europe/Berlin, days: mon-fri, from: "09:00", to: "17:00"}`)
		return nil
	}
	m := v.fields(hoursKeys)
	return &policy.Hours{
		Zone: m.need("zone", "name the team's time zone, like Europe/Berlin").zone().String(),
		Days: m.get("days").weekdays(),
		From: m.need("from", `say when the day starts, like "09:00"`).clock(),
		To:   m.need("to", `say when the day ends, like "17:00"`).clock(),
	}
}

func (v value) zone() *time.Location {
	name, ok := v.text()
	if !ok || strings.EqualFold(name, "UTC") {
		return time.UTC
	}
	// "Local" would differ between replicas, and "EST" has no summer time.
	zone, err := time.LoadLocation(name)
	if err != nil || !strings.Contains(name, "/") {
		v.fail("%s is not a time zone; use UTC or an IANA name, like America/New_York", v.written())
		return time.UTC
	}
	return zone
}

// weekdays reads names and ranges of days. Absent, it is Monday to Friday.
func (v value) weekdays() []time.Weekday {
	if v.absent() {
		return []time.Weekday{time.Monday, time.Tuesday, time.Wednesday, time.Thursday, time.Friday}
	}
	var days []time.Weekday
	for _, item := range v.nonEmptyList("name the working days, like mon-fri") {
		text, ok := item.text()
		if !ok {
			continue
		}
		for span := range strings.SplitSeq(strings.ToLower(text), ",") {
			ends := dayRange.Split(strings.TrimSpace(span), 2)
			first, last := weekday(ends[0]), weekday(ends[len(ends)-1])
			if first < 0 || last < 0 {
				item.fail("%s is not a day; write names or a range, like [mon, wed] or mon-fri", item.written())
				break
			}
			for days = append(days, first); first != last; days = append(days, first) {
				first = (first + 1) % 7
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(days)))
}

func weekday(name string) time.Weekday {
	for day := time.Sunday; day <= time.Saturday; day++ {
		if len(name) >= 3 && strings.HasPrefix(strings.ToLower(day.String()), name) {
			return day
		}
	}
	return -1
}

// clock reads a time of day as minutes after midnight.
func (v value) clock() int {
	text, ok := v.text()
	if !ok || text == "24:00" {
		return 0
	}
	for _, layout := range []string{"15:04", "15:04:00", "3:04pm", "3pm"} {
		if t, err := time.Parse(layout, strings.ToLower(strings.Join(strings.Fields(text), ""))); err == nil {
			return t.Hour()*60 + t.Minute()
		}
	}
	v.fail(`%s is not a time of day; write it like "09:00" or "17:30"`, v.written())
	return 0
}

func readDigest(v value, defaultChannel string) *Digest {
	if v.absent() {
		return nil
	}
	m := v.fields(digestKeys)
	if defaultChannel == policy.ToApprovers {
		m.need("channel", `cards go to DMs by default, so say where this is posted, like channel: "#approvals"`)
	}
	return &Digest{
		Schedule: m.need("cron", `say when to post, like "0 9 * * mon-fri"`).schedule(m.get("zone").zone()),
		Channel:  m.get("channel").channel(defaultChannel),
	}
}

func (v value) schedule(zone *time.Location) cron.Schedule {
	spec, ok := v.text()
	if !ok {
		return nil
	}
	if strings.Contains(spec, "TZ=") {
		v.fail("put the time zone under `zone`, not in the schedule")
		return nil
	}
	schedule, err := cron.ParseStandard("CRON_TZ=" + zone.String() + " " + spec)
	if err != nil {
		v.fail(`%s is not a schedule; give minute, hour, day, month and weekday (0-6 or names), like "0 9 * * mon-fri"`, v.written())
		return nil
	}
	if schedule = byWallClock(schedule); schedule.Next(time.Date(2024, time.January, 1, 0, 0, 0, 0, zone)).IsZero() {
		v.fail("%s never comes; check the day and the month", v.written())
	}
	return schedule
}
