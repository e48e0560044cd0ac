package config

import (
	"strings"
	"testing"
	"time"
)

func TestRetentionHasDefaultsAndMayLastForYears(t *testing.T) {
	for text, want := range map[string]Retention{
		"": {Decided: 400 * day, Allowed: 30 * day, Transcripts: 30 * day},
		"retention: {decided: 3650d, allowed: 1w}":                     {Decided: 3650 * day, Allowed: 7 * day, Transcripts: 30 * day},
		"retention: {decided: 12min, allowed: 5s, transcripts: 1h30m}": {Decided: 12 * time.Minute, Allowed: 5 * time.Second, Transcripts: 90 * time.Minute},
	} {
		file, err := Parse("g.yaml", []byte(minimal+text), nil)
		if err != nil || file.Retention != want {
			t.Errorf("%q: got %+v and %v, want %+v", text, file, err, want)
		}
	}
}

func TestRetentionNeverTakesMonthsForMinutes(t *testing.T) {
	for _, key := range retentionKeys {
		for _, text := range []string{"12m", "12 m", "12M", "1.5m", "6m15d", "1y6m", "12 months", "7y"} {
			_, err := Parse("g.yaml", []byte(minimal+"retention: {"+key+": "+text+"}"), nil)
			if err == nil || !strings.Contains(err.Error(), "like 365d, and minutes like 12min") {
				t.Errorf("%s: %s got %v", key, text, err)
			}
		}
	}
}
