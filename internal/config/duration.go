package config

import (
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	day         = 24 * time.Hour
	maxDuration = 366 * day
	century     = 36500 * day
)

var (
	durationTerm = regexp.MustCompile(`^(\d+(?:\.\d+)?)[\s\pZ]*([A-Za-z]+)[\s\pZ]*`)
	// "1.000 s" is a second to some and a thousand to others.
	grouped = regexp.MustCompile(`^[1-9]\d{0,2}\.\d{3}$`)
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
