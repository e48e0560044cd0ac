package kit

import (
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/slack-go/slack"
)

// Slack's limits on the length of a text, by where it stands.
const (
	MaxText   = 3000
	MaxHeader = 150
	MaxLabel  = 2000
	MaxOption = 75
	MaxTitle  = 24
)

// Plain is literal text, shortened to limit characters and never empty.
func Plain(text string, limit int) *slack.TextBlockObject {
	if Length(text) > limit {
		text, _ = cut(text, limit-1, utf16.RuneLen)
		text += "…"
	}
	if strings.TrimSpace(text) == "" {
		text = "—"
	}
	return slack.NewTextBlockObject(slack.PlainTextType, text, false, false)
}

// Label is a few words of our own, as on a button.
func Label(words string) *slack.TextBlockObject {
	return &slack.TextBlockObject{Type: slack.PlainTextType, Text: words}
}

// Header is a literal headline.
func Header(text string) slack.Block { return slack.NewHeaderBlock(Plain(text, MaxHeader)) }

// Small is literal small print.
func Small(text string) slack.Block { return slack.NewContextBlock("", Plain(text, MaxText)) }

// Markup is a paragraph of our own mrkdwn. Nothing of an agent's may be in it.
func Markup(mrkdwn string) slack.Block { return slack.NewSectionBlock(markup(mrkdwn), nil, nil) }

// MarkupBeside is Markup with a button at its side.
func MarkupBeside(mrkdwn string, button *slack.ButtonBlockElement) slack.Block {
	return slack.NewSectionBlock(markup(mrkdwn), nil, slack.NewAccessory(button))
}

// SmallMarkup is Markup in small print.
func SmallMarkup(mrkdwn string) slack.Block { return slack.NewContextBlock("", markup(mrkdwn)) }

func markup(mrkdwn string) *slack.TextBlockObject {
	return &slack.TextBlockObject{Type: slack.MarkdownType, Text: mrkdwn, Verbatim: true}
}

// Date is mrkdwn for a moment in the reader's own time zone.
func Date(t time.Time) string {
	return fmt.Sprintf("<!date^%d^{date_short_pretty} at {time}|%s>", t.Unix(), t.UTC().Format("2 Jan 15:04 UTC"))
}

// Escape writes the three characters that mrkdwn reserves.
func Escape(text string) string { return escapes.Replace(text) }

var (
	escapes = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
	styles  = strings.NewReplacer("*", "∗", "`", "ˋ", "~", "∼", "@", "＠", "\n", " ", "\t", " ")
	// Slack links whatever reads as a host, an address or a channel.
	linkable   = regexp.MustCompile(`\.\pL|:[/\pL]|#\pL|\b_|_\b`)
	lookAlikes = strings.NewReplacer(".", "․", ":", "∶", "#", "＃", "_", "＿")
)

// Push makes text inert in a message's top-level text, at a Cost of about budget.
// That text is always mrkdwn and has no escape for styles or bare links, so the
// characters that would start one give way to look-alikes.
func Push(text string, budget int) string {
	text = styles.Replace(Clip(text, budget))
	if mayLink(text) {
		text = linkable.ReplaceAllStringFunc(text, lookAlikes.Replace)
	}
	return Escape(text)
}

// mayLink is true of whatever linkable matches, and far quicker.
func mayLink(text string) bool {
	return strings.ContainsAny(text, ".#_") || strings.Count(text, ":") > strings.Count(text, ": ")
}
