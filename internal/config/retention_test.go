package config

import "testing"

func TestRetentionHasDefaultsAndMayLastForYears(t *testing.T) {
	for text, want := range map[string]Retention{
		"": {Decided: 400 * day, Allowed: 30 * day, Transcripts: 30 * day},
		"retention: {decided: 3650d, allowed: 1w}": {Decided: 3650 * day, Allowed: 7 * day, Transcripts: 30 * day},
	} {
		file, err := Parse("g.yaml", []byte(minimal+text), nil)
		if err != nil || file.Retention != want {
			t.Errorf("%q: got %+v and %v, want %+v", text, file, err, want)
		}
	}
}
