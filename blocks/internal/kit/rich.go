package kit

import (
	"slices"

	"github.com/slack-go/slack"
)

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

// Paragraph adds unstyled text as an element of its own.
func (r *Rich) Paragraph(text string) *Rich {
	if text != "" {
		r.elements = append(r.elements, slack.NewRichTextSection(Text(text)...))
	}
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
