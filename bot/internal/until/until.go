// Package until reads the end of an absence as people type it.
package until

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/internal/base/lazy"
)

const examples = "like tomorrow, Friday, next week, 5 Jan or 2030-01-05"

var (
	clock    = lazy.Regexp(`(?:^|(?: at)? |(\d)t)(noon|(\d\d?):(\d\d)(?::(\d\d))? ?([ap]m)?|(\d\d?) ?([ap]m))$`)
	ordinal  = lazy.Regexp(`(\d)(?:st|nd|rd|th)\b`)
	filler   = lazy.Regexp(`\b(?:the|of|on|this|in)\b|,|\.(?: |$)`)
	span     = lazy.Regexp(`^(\d{1,3}|a|one|two|three) (day|week|month)s?$`)
	isoDate  = lazy.Regexp(`^(\d{4})[-/.](\d\d?)[-/.](\d\d?)$`)
	numbers  = lazy.Regexp(`^(\d\d?)[-/.](\d\d?)(?:[-/.](\d{4}|\d\d))?$`)
	dayFirst = lazy.Regexp(`^(\d\d?)[ -]?([a-z]+)(?:[ -](\d{4}))?$`)
	dayLast  = lazy.Regexp(`^([a-z]+) ?(\d\d?)(?: (\d{4}))?$`)
)

// Parse gives the moment that text names, in the zone of now. A day without a time means its start,
// since that is the day on which the person is back. An error is for the person who typed the text.
func Parse(text string, now time.Time) (time.Time, error) {
	typed := strings.Join(strings.Fields(text), " ")
	if typed == "" {
		return time.Time{}, sentence("Say on which day you are back, %s.", examples)
	}
	words, timeOfDay, hasTime, err := cutTime(strings.ToLower(typed))
	if err != nil {
		return time.Time{}, err
	}
	words = strings.Join(strings.Fields(filler.ReplaceAllString(ordinal.ReplaceAllString(words, "$1"), " ")), " ")
	// Days are counted in UTC, where each has its midnight.
	today := time.Date(now.Year(), now.Month(), now.Day(), 0, 0, 0, 0, time.UTC)
	day, err := parseDay(words, today, hasTime)
	if errors.Is(err, errUnknown) {
		err = sentence("Gatepost cannot read %.40q as a day. Write it %s.", typed, examples)
	}
	if err != nil {
		return time.Time{}, err
	}
	wall := day.Add(timeOfDay)
	moment := time.Date(wall.Year(), wall.Month(), wall.Day(), wall.Hour(), wall.Minute(), wall.Second(), 0, now.Location())
	if moment.Day() != wall.Day() { // the clocks went forward at that day's midnight
		moment = moment.Add(time.Hour)
	}
	if !moment.After(now) {
		return time.Time{}, sentence("%s has already begun. Give the day on which you are back.", Format(moment))
	}
	return moment, nil
}

// Format writes a moment in full, so that nobody can take it for another.
func Format(moment time.Time) string {
	if hour, minute, _ := moment.Clock(); hour == 0 && minute == 0 {
		return moment.Format("Monday 2 January 2006")
	}
	return moment.Format("Monday 2 January 2006 at 15:04")
}

var errUnknown = errors.New("not a day")

func sentence(format string, args ...any) error { return fmt.Errorf(format, args...) }

// cutTime takes a time of day, such as 14:30 or 2pm, off the end of the text.
func cutTime(text string) (rest string, timeOfDay time.Duration, found bool, err error) {
	parts := clock.FindStringSubmatch(text)
	if parts == nil {
		return text, 0, false, nil
	}
	hour, minute, second := number(cmp.Or(parts[3], parts[7], "12")), number(parts[4]), number(parts[5])
	half := parts[6] + parts[8]
	if hour > 23 || minute > 59 || second > 59 || half != "" && (hour == 0 || hour > 12) {
		return "", 0, false, sentence("There is no time of day %q. Write it like 14:30 or 2pm.", parts[2])
	}
	if half != "" {
		hour %= 12
	}
	if half == "pm" {
		hour += 12
	}
	return strings.TrimSuffix(text, parts[0]) + parts[1], time.Duration(hour*3600+minute*60+second) * time.Second, true, nil
}

func parseDay(words string, today time.Time, hasTime bool) (time.Time, error) {
	nextMonday := today.AddDate(0, 0, 7-(int(today.Weekday())+6)%7)
	switch words {
	case "", "today", "tonight":
		if hasTime {
			return today, nil
		} else if words == "" {
			return today, errUnknown
		}
		return today.AddDate(0, 0, 1), nil // the rest of today
	case "tomorrow":
		return today.AddDate(0, 0, 1), nil
	case "next week":
		return nextMonday, nil
	case "next month":
		return today.AddDate(0, 1, 1-today.Day()), nil
	}
	if parts := span.FindStringSubmatch(words); parts != nil {
		n := cmp.Or(map[string]int{"a": 1, "one": 1, "two": 2, "three": 3}[parts[1]], number(parts[1]))
		if parts[2] == "month" {
			return today.AddDate(0, n, 0), nil
		}
		return today.AddDate(0, 0, n*map[string]int{"day": 1, "week": 7}[parts[2]]), nil
	}
	name, inNextWeek := strings.CutPrefix(words, "next ")
	name, date, _ := strings.Cut(name, " ")
	weekday, isWeekday := weekdayOf(name)
	switch {
	case !isWeekday:
		return parseDate(words, today)
	case date == "" && inNextWeek, date == "next week":
		return nextMonday.AddDate(0, 0, (int(weekday)+6)%7), nil
	case date == "":
		return today.AddDate(0, 0, (int(weekday-today.Weekday())+6)%7+1), nil
	}
	day, err := parseDate(date, today)
	if err == nil && day.Weekday() != weekday {
		err = sentence("%s is a %s, not a %s. Check which day you mean.", day.Format("2 January 2006"), day.Weekday(), weekday)
	}
	return day, err
}

func parseDate(words string, today time.Time) (time.Time, error) {
	if parts := isoDate.FindStringSubmatch(words); parts != nil {
		return dateOf(parts[1], number(parts[2]), number(parts[3]), today)
	}
	if parts := dayFirst.FindStringSubmatch(words); parts != nil {
		return dateOf(parts[3], monthOf(parts[2]), number(parts[1]), today)
	}
	if parts := dayLast.FindStringSubmatch(words); parts != nil {
		return dateOf(parts[3], monthOf(parts[1]), number(parts[2]), today)
	}
	parts := numbers.FindStringSubmatch(words)
	if parts == nil {
		return today, errUnknown
	}
	a, b := number(parts[1]), number(parts[2])
	if a != b && min(a, b) > 0 && max(a, b) <= 12 {
		return today, sentence("%s is ambiguous: it could be %d %s or %d %s. Write the month as a word.", words, b, time.Month(a), a, time.Month(b))
	}
	return dateOf(parts[3], min(a, b), max(a, b), today)
}

// dateOf takes a date without a year to be the next such date, or today.
func dateOf(year string, month, day int, today time.Time) (time.Time, error) {
	if month < 1 || month > 12 {
		return today, errUnknown
	}
	in := number(year)
	switch {
	case len(year) == 2:
		in += 2000
	case year == "":
		if in = today.Year(); time.Date(in, time.Month(month), day, 0, 0, 0, 0, time.UTC).Before(today) {
			in++
		}
	}
	date := time.Date(in, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	if date.Day() != day {
		return today, sentence("%s %d has no day %d. Check the date.", time.Month(month), in, day)
	}
	return date, nil
}

// abbreviates reports whether word is at least the first three letters of name.
func abbreviates(word string, name fmt.Stringer) bool {
	return len(word) >= 3 && strings.HasPrefix(strings.ToLower(name.String()), word)
}

func weekdayOf(word string) (time.Weekday, bool) {
	for day := range time.Weekday(7) {
		if abbreviates(word, day) {
			return day, true
		}
	}
	return 0, false
}

// monthOf gives 0 for a word that is no month.
func monthOf(word string) int {
	for month := 1; month <= 12; month++ {
		if abbreviates(word, time.Month(month)) {
			return month
		}
	}
	return 0
}

// number gives 0 for a part that was left out.
func number(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}
