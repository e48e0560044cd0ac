package policy

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/gatepost-bot/gatepost/internal/testkit/proptest"
)

func TestHoursAdd(t *testing.T) {
	const zone, layout = "America/New_York", "Mon 2006-01-02 15:04 -07"
	weekdays := []time.Weekday{time.Monday, time.Tuesday, time.Wednesday, time.Thursday, time.Friday}
	office := &Hours{Zone: zone, Days: weekdays, From: 9 * 60, To: 17 * 60}
	saturdayNight := &Hours{Zone: zone, Days: []time.Weekday{time.Saturday}, From: 22 * 60, To: 6 * 60}
	allDay := &Hours{Zone: zone, Days: weekdays, From: 9 * 60, To: 9 * 60}
	for _, c := range []struct {
		name     string
		hours    *Hours
		from     string
		duration time.Duration
		want     string
	}{
		{"always", nil, "Sat 2026-01-10 12:00 -05", time.Hour, "Sat 2026-01-10 13:00 -05"},
		{"within a shift", office, "Mon 2026-01-05 10:00 -05", time.Hour, "Mon 2026-01-05 11:00 -05"},
		{"before a shift", office, "Mon 2026-01-05 03:00 -05", 0, "Mon 2026-01-05 09:00 -05"},
		{"over a weekend", office, "Fri 2026-01-09 16:00 -05", 4 * time.Hour, "Mon 2026-01-12 12:00 -05"},
		{"due as the shift ends", office, "Fri 2026-01-09 16:00 -05", time.Hour, "Mon 2026-01-12 09:00 -05"},
		{"clocks change at the weekend", office, "Fri 2026-03-06 22:00 -05", time.Hour, "Mon 2026-03-09 10:00 -04"},
		{"yesterday's shift", saturdayNight, "Sun 2026-01-11 01:00 -05", time.Hour, "Sun 2026-01-11 02:00 -05"},
		{"the spring night is 7 hours", saturdayNight, "Sat 2026-03-07 22:00 -05", 8 * time.Hour, "Sat 2026-03-14 23:00 -04"},
		{"the autumn night is 9 hours", saturdayNight, "Sat 2026-10-31 22:00 -04", 8 * time.Hour, "Sun 2026-11-01 05:00 -05"},
		{"a 24-hour shift", allDay, "Fri 2026-01-09 09:00 -05", 23 * time.Hour, "Sat 2026-01-10 08:00 -05"},
		{"past a 24-hour shift", allDay, "Fri 2026-01-09 09:00 -05", 25 * time.Hour, "Mon 2026-01-12 10:00 -05"},
	} {
		from, err := time.Parse(layout, c.from)
		if err != nil {
			t.Fatal(err)
		}
		if got := c.hours.Add(from, c.duration).In(office.location()).Format(layout); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestHoursAgreeWithCountingMinutes(t *testing.T) {
	const step = 30 * time.Minute
	proptest.Check(t, func(t *rapid.T) {
		// No shift starts or ends in the small hours, where the clocks change.
		clock := rapid.Map(rapid.IntRange(8, 44), func(halves int) int { return halves * 30 })
		h := &Hours{
			Zone: rapid.SampledFrom([]string{"UTC", "Europe/Berlin", "America/Santiago", "Australia/Lord_Howe", "Asia/Kolkata"}).Draw(t, "zone"),
			Days: rapid.SliceOfN(rapid.SampledFrom([]time.Weekday{0, 1, 2, 3, 4, 5, 6}), 1, 7).Draw(t, "days"),
			From: clock.Draw(t, "from"),
			To:   clock.Draw(t, "to"),
		}
		working := func(at time.Time) bool {
			local := at.In(h.location())
			minute, today := local.Hour()*60+local.Minute(), slices.Contains(h.Days, local.Weekday())
			if h.From < h.To {
				return today && minute >= h.From && minute < h.To
			}
			return today && minute >= h.From || slices.Contains(h.Days, (local.Weekday()+6)%7) && minute < h.To
		}
		start := time.Date(2026, time.March, 25, 0, 0, 0, 0, time.UTC).Add(step * time.Duration(rapid.IntRange(0, 600).Draw(t, "start")))
		duration := step * time.Duration(rapid.IntRange(0, 100).Draw(t, "steps"))

		want := start
		for left := duration; left > 0 || !working(want); want = want.Add(step) {
			if working(want) {
				left -= step
			}
		}
		if got := h.Add(start, duration); !got.Equal(want) {
			t.Fatalf("got %s, want %s", got, want)
		}
	})
}
