package config

import (
	"fmt"
	"testing"
	"time"

	"github.com/robfig/cron/v3"
)

func scheduleIn(t *testing.T, zone, spec string) (cron.Schedule, *time.Location) {
	t.Helper()
	file, err := Parse("gatepost.yaml", fmt.Appendf(nil, "defaults: {channel: C1, approvers: [U1]}\ndigest: {cron: %q, zone: %s}", spec, zone), nil)
	if err != nil {
		t.Fatal(err)
	}
	place, _ := time.LoadLocation(zone)
	return file.Digest.Schedule, place
}

// Santiago and Havana change their clocks at midnight, and Lord Howe by half an hour.
func TestADailyTimeComesOnceOnEveryDayOfTheYear(t *testing.T) {
	for _, zone := range []string{"Europe/Berlin", "America/New_York", "America/Santiago", "America/Havana", "Australia/Lord_Howe"} {
		for _, spec := range []string{"0 0 * * *", "30 0 * * *", "30 1 * * *", "0 2 * * *", "15 2 * * *", "0 3 * * *", "30 23 * * *"} {
			schedule, place := scheduleIn(t, zone, spec)
			at := time.Date(2026, time.December, 31, 23, 59, 0, 0, place)
			for day := 1; day <= 365; day++ {
				if at = schedule.Next(at); at.In(place).YearDay() != day {
					t.Fatalf("%q in %s: run %d of the year is at %s", spec, zone, day, at.In(place))
				}
			}
		}
	}
}

func TestWhenAScheduleComesAsTheClocksChange(t *testing.T) {
	for _, test := range []struct{ spec, after, want string }{
		{"30 2 * * *", "2027-03-28T00:00:00+01:00", "2027-03-28T03:00:00+02:00"},
		{"30 2 * * *", "2027-10-31T00:00:00+02:00", "2027-10-31T02:30:00+02:00"},
		{"30 2 * * *", "2027-10-31T02:10:00+01:00", "2027-11-01T02:30:00+01:00"},
		{"30 * * * *", "2027-10-31T02:30:00+02:00", "2027-10-31T02:30:00+01:00"},
	} {
		schedule, place := scheduleIn(t, "Europe/Berlin", test.spec)
		after, _ := time.Parse(time.RFC3339, test.after)
		if got := schedule.Next(after).In(place).Format(time.RFC3339); got != test.want {
			t.Errorf("%q after %s comes at %s, want %s", test.spec, test.after, got, test.want)
		}
	}
}
