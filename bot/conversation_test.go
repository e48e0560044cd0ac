package bot

import "testing"

func TestPlainTextIsWhatThePersonTyped(t *testing.T) {
	for wire, want := range map[string]string{
		"<@UBOT> ask <@U0ANA>":                       "ask <@U0ANA>",
		"a &lt;b&gt; &amp;amp; c":                    "a <b> &amp; c",
		"mail <mailto:a@example.com|a@example.com>":  "mail a@example.com",
		"edit <http://notes.md|notes.md>":            "edit notes.md",
		"<https://example.com/?a=1&amp;b=2>":         "https://example.com/?a=1&b=2",
		"see <https://example.com/plan|our roadmap>": "see our roadmap (https://example.com/plan)",
	} {
		if got := plainText(wire, "UBOT"); got != want {
			t.Errorf("%q gives %q, want %q", wire, got, want)
		}
	}
}
