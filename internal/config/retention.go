package config

import "time"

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
		Decided:     m.get("decided").durationUpTo(century, 400*day),
		Allowed:     m.get("allowed").durationUpTo(century, 30*day),
		Transcripts: m.get("transcripts").durationUpTo(century, 30*day),
	}
}
