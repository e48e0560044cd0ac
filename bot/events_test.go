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

func TestAddresseeGoesByAPersonsOwnMentions(t *testing.T) {
	for wire, want := range map[string]addressee{
		"try again":                          unnamed,
		"<@UBOT> try again":                  theAgent,
		"<@U0ANA> agrees, so go on <@UBOT>":  theAgent,
		"<@U0ANA> why not?":                  someoneElse,
		"what do you think, <@U0ANA>?":       someoneElse,
		"<!subteam^S0TEAM|@finance> look":    someoneElse,
		"<!here> look":                       someoneElse,
		"&gt; <@UBOT> try again":             someoneElse,
		"```\n<@UBOT> try again\n```":        someoneElse,
		"<@U0ANA> type `<@UBOT> try again`":  someoneElse,
		"&gt; <@U0ANA> said no\nbut do it":   unnamed,
		"&gt; Not today.\n<@UBOT> it is due": theAgent,
	} {
		if got := addresseeOf(wire, "UBOT"); got != want {
			t.Errorf("%q is for %d, want %d", wire, got, want)
		}
	}
}
