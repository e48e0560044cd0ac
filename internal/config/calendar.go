package config

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/gatepost-bot/gatepost/approvals/policy"
)

var (
	hoursKeys  = []string{"zone", "days", "from", "to"}
	digestKeys = []string{"cron", "zone", "channel"}
	dayRange   = regexp.MustCompile(`\s*(?:-|–|\.\.| to )\s*`)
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
	for _, item := range v.filled("name the working days, like mon-fri") {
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
	if schedule.Next(time.Date(2024, time.January, 1, 0, 0, 0, 0, zone)).IsZero() {
		v.fail("%s never comes; check the day and the month", v.written())
	}
	return schedule
}
