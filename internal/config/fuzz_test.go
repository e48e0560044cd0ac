package config

import (
	"strings"
	"testing"
	"time"
)

func FuzzDuration(f *testing.F) {
	for _, seed := range []string{"30s", "1h30m", "2 days", "1.5h", "1.000 s", "3M", "-1s", "1e9s", "0.0005s", strings.Repeat("9", 400) + "w", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		d, ok := parseDuration(text)
		if !ok {
			return
		}
		if d < 0 || d%time.Millisecond != 0 || strings.ContainsAny(text, "-+,") {
			t.Fatalf("read as %v", d)
		}
		if standard, err := time.ParseDuration(text); err == nil && standard < century && (d-standard).Abs() > time.Millisecond {
			t.Fatalf("read as %v, but by Go as %v", d, standard)
		}
		if longer, ok := parseDuration(text + "1h"); !ok || d < century && (longer-d-time.Hour).Abs() > time.Millisecond {
			t.Fatalf("read as %v, and with an hour more as %v", d, longer)
		}
	})
}
