package blocks

import (
	"strings"

	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
	"github.com/gatepost-bot/gatepost/blocks/internal/layout"
)

// decidedCard is what stays in the channel once nobody need act: the title, the
// main argument and the outcome. "/gatepost show" has the rest.
func (c *call) decidedCard() Message {
	const textBytes = 600
	var body kit.Rich
	body.Line(kit.Bold(c.title()))
	c.drawMainArgument(&body)
	s := statusOf(c.Request)
	body.Line(kit.Text(s.icon + " " + s.String()))
	c.drawEdits(&body, textBytes)
	c.drawEvents(&body, textBytes)

	blocks := append(body.Blocks(), c.differenceBlocks(2*textBytes)...)
	if when := joinPresent("\n", absenceMarkup(c.Request), grantMarkup(c.Request), deadlineMarkup(c.Request)); when != "" {
		blocks = append(blocks, kit.SmallMarkup(when))
	}
	small := joinPresent(" · ", origin(c.Request), ruleName(c.Request)) + "\nDetails: /gatepost show " + shortName(c.ID)
	return Message{Text: c.push(), Blocks: append(blocks, kit.Small(small))}
}

// drawMainArgument adds the opening of the main argument, unless the title says all of it.
func (c *call) drawMainArgument(to *kit.Rich) {
	const openingBytes, openingLines = 300, 3
	if c.Erased() {
		to.Line(kit.Text(erasedLine))
		return
	}
	q, asked := c.question()
	if text, _ := c.draft(); asked || text != "" {
		if text += q.text; !c.titleSays(text) {
			opening, _ := kit.Excerpt(text, openingBytes, openingLines)
			to.Quote(opening)
		}
		return
	}
	if main, ok := mainArgument(c.own); ok && !c.titleSays(layout.Outline(main.Masked.JSON)) {
		row, _ := layout.Rows([]layout.Argument{main})[0].Shorten(openingBytes, openingLines)
		row.Draw(to)
	}
}

// titleSays reports whether the title holds all of a text.
func (c *call) titleSays(text string) bool { return strings.Contains(c.title(), text) }
