package config

import (
	"regexp"
	"time"
)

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
		Decided:     m.get("decided").window(400 * day),
		Allowed:     m.get("allowed").window(30 * day),
		Transcripts: m.get("transcripts").window(30 * day),
	}
}

var (
	monthsOrYears = regexp.MustCompile(`(?i)[\d\s\pZ](m|mos?|months?|y|yrs?|years?)([^a-z]|$)`)
	// Beside hours or seconds, as in 1h30m, an m can only be minutes.
	clockUnits = regexp.MustCompile(`(?i)[\d\s\pZ][hs]`)
)

// window reads how long records are kept. Twelve months taken for minutes would purge them for good.
func (v value) window(fallback time.Duration) time.Duration {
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
