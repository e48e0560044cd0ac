// Package kit builds Block Kit elements that keep text literal and within
// Slack's limits. The text that it is given is already masked.
package kit

import (
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/internal/base/figures"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
)

// Size is the length of v as JSON, which is what Slack's overall limits count.
func Size(v any) int {
	encoded, err := json.Marshal(v)
	if err != nil {
		return math.MaxInt32
	}
	return len(encoded)
}

// Cost is the number of bytes that text takes in JSON. It is never less than its
// length in any unit that Slack may count.
func Cost(text string) (total int) {
	for _, r := range text {
		total += cost(r)
	}
	return total
}

func cost(r rune) int {
	switch r {
	case '<', '>', '&':
		return len(`\u003c`)
	case '"', '\\', '\n', '\t':
		return len(`\n`)
	default:
		return utf8.RuneLen(r)
	}
}

// Length counts text in UTF-16 units, the strictest reading of "characters".
func Length(text string) int { return len(utf16.Encode([]rune(text))) }

// cut splits text where its measure would pass budget, never inside a character or a mark.
func cut(text string, budget int, measure func(rune) int) (head, rest string) {
	for i, r := range text {
		if budget -= measure(r); budget < 0 {
			if open := strings.LastIndex(text[:i], mask.Open); open > strings.LastIndex(text[:i], mask.Close) {
				i = open
			}
			return text[:i], text[i:]
		}
	}
	return text, ""
}

// Clip shortens text to a Cost of about budget, with an ellipsis if it had to.
func Clip(text string, budget int) string {
	if head, rest := cut(text, budget, cost); rest != "" {
		return head + "…"
	}
	return text
}

// Excerpt shortens text to a Cost of budget and a number of lines, and says how
// much it left out.
func Excerpt(text string, budget, lines int) (excerpt string, whole bool) {
	head, _ := cut(text, budget, cost)
	if parts := strings.SplitAfterN(head, "\n", lines+1); len(parts) > lines {
		head = strings.Join(parts[:lines], "")
	}
	if len(head) == len(text) {
		return text, true
	}
	return head + mask.Mark("… "+figures.Count(utf8.RuneCountInString(text[len(head):]), "more character")), false
}

// Split cuts text into at least one piece of a Cost up to budget, after a line or
// a word where one ends late enough. The pieces join to the text again.
func Split(text string, budget int) []string {
	var pieces []string
	for {
		head, rest := cut(text, budget, cost)
		if rest == "" {
			return append(pieces, head)
		}
		for _, gap := range []byte{'\n', ' '} {
			if end := strings.LastIndexByte(head, gap) + 1; end > len(head)/2 {
				head = head[:end]
				break
			}
		}
		pieces, text = append(pieces, head), text[len(head):]
	}
}

// Slack's limits on the length of a text, by where it is used.
const (
	MaxText   = 3000
	MaxHeader = 150
	MaxLabel  = 2000
	MaxOption = 75
	MaxTitle  = 24
	// MaxExcerpt leaves space within MaxText for the note that ends an Excerpt.
	MaxExcerpt = MaxText - 100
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

// SmallBoth is SmallMarkup, followed by literal small print.
func SmallBoth(mrkdwn, text string) slack.Block {
	return slack.NewContextBlock("", markup(mrkdwn), Plain(text, MaxText))
}

func markup(mrkdwn string) *slack.TextBlockObject {
	return &slack.TextBlockObject{Type: slack.MarkdownType, Text: mrkdwn, Verbatim: true}
}

// Date is mrkdwn for a moment in the reader's own time zone.
func Date(t time.Time) string { return date(t, "{date_short_pretty} at {time}") }

// Relative is mrkdwn for a moment as "in 25 minutes (3:00 PM)". The reader's Slack
// works it out as it draws the message, so it stays true without an update.
func Relative(t time.Time) string { return date(t, "{ago} ({time})") }

func date(t time.Time, format string) string {
	return fmt.Sprintf("<!date^%d^%s|%s>", t.Unix(), format, t.UTC().Format("2 Jan 15:04 UTC"))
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

// Push prepares text for a push notification, which is a message's top-level text, at a Cost of about budget.
// That text is always mrkdwn and has no escape for styles or bare links, so the
// characters that would start one give way to look-alikes.
func Push(text string, budget int) string {
	return Escape(linkable.ReplaceAllStringFunc(styles.Replace(Clip(text, budget)), lookAlikes.Replace))
}

// Line is a run of rich text, in which Slack reads no markup. Its methods
// return a longer line and leave their receiver as it was.
type Line []slack.RichTextSectionElement

// Text starts a line.
func Text(text string) Line { return Line{}.Text(text) }

// Bold starts a line in bold.
func Bold(text string) Line { return Line{}.Bold(text) }

// Text adds unstyled text.
func (l Line) Text(text string) Line { return l.styled(text, nil) }

// Bold adds bold text.
func (l Line) Bold(text string) Line {
	return l.styled(text, &slack.RichTextSectionTextStyle{Bold: true})
}

// Code adds text in a box, which shows where it starts and ends.
func (l Line) Code(text string) Line {
	return l.styled(text, &slack.RichTextSectionTextStyle{Code: true})
}

// User adds a mention of a person.
func (l Line) User(id string) Line {
	return append(slices.Clip(l), slack.NewRichTextSectionUserElement(id, nil))
}

// Group adds a mention of a user group.
func (l Line) Group(id string) Line {
	return append(slices.Clip(l), slack.NewRichTextSectionUserGroupElement(id))
}

// Then adds another line's content.
func (l Line) Then(more Line) Line {
	for _, element := range more {
		if text, ok := element.(*slack.RichTextSectionTextElement); ok {
			l = l.styled(text.Text, text.Style)
		} else {
			l = append(slices.Clip(l), element)
		}
	}
	return l
}

// String is the line's text, without its styles and mentions.
func (l Line) String() (plain string) {
	for _, element := range l {
		if text, ok := element.(*slack.RichTextSectionTextElement); ok {
			plain += text.Text
		}
	}
	return plain
}

func (l Line) styled(text string, style *slack.RichTextSectionTextStyle) Line {
	if text == "" {
		return l
	}
	// Each element costs bytes, so unstyled neighbours become one.
	if n := len(l); n > 0 && style == nil {
		if last, ok := l[n-1].(*slack.RichTextSectionTextElement); ok && last.Style == nil {
			l, text = l[:n-1], last.Text+text
		}
	}
	return append(slices.Clip(l), slack.NewRichTextSectionTextElement(text, style))
}

// Rich gathers lines, quotations and boxes into one rich text block.
type Rich struct{ elements []slack.RichTextElement }

// Line adds a line, unless it is empty.
func (r *Rich) Line(line Line) *Rich {
	if len(line) == 0 {
		return r
	}
	if n := len(r.elements); n > 0 {
		if last, ok := r.elements[n-1].(*slack.RichTextSection); ok {
			last.Elements = Line(last.Elements).Text("\n").Then(line)
			return r
		}
	}
	r.elements = append(r.elements, slack.NewRichTextSection(line...))
	return r
}

// Quote adds somebody's words behind a bar, unless there are none.
func (r *Rich) Quote(text string) *Rich {
	if text != "" {
		r.elements = append(r.elements, &slack.RichTextQuote{Type: slack.RTEQuote, Elements: Text(text)})
	}
	return r
}

// Box adds preformatted text, unless there is none.
func (r *Rich) Box(text string) *Rich {
	if text != "" {
		r.elements = append(r.elements, &slack.RichTextPreformatted{Type: slack.RTEPreformatted, Elements: Text(text)})
	}
	return r
}

// Blocks returns the block, or nothing if it would be empty.
func (r *Rich) Blocks() []slack.Block {
	if len(r.elements) == 0 {
		return nil
	}
	return []slack.Block{slack.NewRichTextBlock("", r.elements...)}
}

// Blocks returns the line as a block of its own, or nothing if it is empty.
func (l Line) Blocks() []slack.Block { return new(Rich).Line(l).Blocks() }
