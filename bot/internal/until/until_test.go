package until

import (
	"strings"
	"testing"
	"time"
	_ "time/tzdata"
)

func in(t *testing.T, zone, moment string) time.Time {
	t.Helper()
	location, err := time.LoadLocation(zone)
	if err != nil {
		t.Fatal(err)
	}
	parsed, err := time.Parse(time.RFC3339, moment)
	if err != nil {
		t.Fatal(err)
	}
	return parsed.In(location)
}

func TestDaysAreReadAsPeopleTypeThem(t *testing.T) {
	now := in(t, "Europe/Berlin", "2026-12-30T13:00:00Z") // a Wednesday
	for want, texts := range map[string][]string{
		"2026-12-30 16:30": {"16:30", "today 4:30pm", "today at 16:30"},
		"2026-12-31 00:00": {"tomorrow", "Tomorrow.", "today", "Thursday", "thurs", "31/12", "12/31", "31.12.", "in 1 day"},
		"2026-12-31 12:00": {"tomorrow noon", "tomorrow at 12pm"},
		"2027-01-01 00:00": {"Friday", "fri", "this Friday", "on  Friday", "1/1", "next month", "the 1st of January"},
		"2027-01-04 00:00": {"next week", "Monday", "next Monday"},
		"2027-01-05 00:00": {"5 Jan", "Jan 5", "2027-01-05", "January 5th, 2027", "5 january 2027", "Tue 5 Jan", "Tuesday, Jan. 5", "5jan", "5-Jan-2027", "2027/1/5"},
		"2027-01-05 14:00": {"5 Jan 2pm", "Jan 5 at 14:00", "2027-01-05T14:00", "2027-01-05 14:00:00"},
		"2027-01-06 00:00": {"Wednesday", "a week"},
		"2027-01-08 00:00": {"next Friday", "Friday next week"},
		"2027-01-13 00:00": {"13/1", "1/13/27", "13.01.2027", "in two weeks"},
		"2027-08-21 00:00": {"August 21st", "21 aug"},
	} {
		for _, text := range texts {
			got, err := Parse(text, now)
			if err != nil || got.Format("2006-01-02 15:04") != want || got.Location() != now.Location() {
				t.Errorf("%q: got %v, %v; want %s in Berlin", text, got, err, want)
			}
		}
	}
}

func TestTomorrowIsThatOfThePersonsOwnZone(t *testing.T) {
	for _, c := range [][3]string{
		{"Pacific/Auckland", "2026-12-30T13:00:00Z", "2026-12-31T11:00:00Z"},
		{"America/Los_Angeles", "2026-12-30T03:00:00Z", "2026-12-30T08:00:00Z"},
		{"America/Santiago", "2026-09-05T15:00:00Z", "2026-09-06T04:00:00Z"}, // that day starts at 01:00
	} {
		if got, err := Parse("tomorrow", in(t, c[0], c[1])); err != nil || got.UTC().Format(time.RFC3339) != c[2] {
			t.Errorf("in %s: got %v, %v; want %s", c[0], got.UTC(), err, c[2])
		}
	}
}

func TestARefusalNamesItsCause(t *testing.T) {
	now := in(t, "UTC", "2026-12-30T13:00:00Z")
	for text, want := range map[string]string{
		"":             "Say on which day",
		"1/5":          "could be 5 January or 1 May",
		"5.1.2027":     "ambiguous",
		"30 Feb":       "February 2027 has no day 30",
		"2026-01-05":   "Monday 5 January 2026 has already begun",
		"30 Dec":       "has already begun",
		"9am":          "has already begun",
		"Monday 5 Jan": "is a Tuesday, not a Monday",
		"Friday 25:00": "no time of day",
		"13/13":        "cannot read",
		"the":          "cannot read",
		"whenever":     `cannot read "whenever" as a day`,
	} {
		if got, err := Parse(text, now); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, %v; want an error with %q", text, got, err, want)
		}
	}
}
