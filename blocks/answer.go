package blocks

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
	"github.com/gatepost-bot/gatepost/blocks/internal/markdown"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
)

// byline heads a formatted answer, whose bold words and tables could otherwise pass for a card's.
const byline = "💬 The agent says"

// Answer is a hosted agent's Markdown, with credentials masked, in as many messages as it needs and at least one.
func Answer(text string) []Message { return answer(text, markdown.Draw) }

// LiteralAnswer is Answer as it was written, for when Slack refuses its formatting.
func LiteralAnswer(text string) []Message { return answer(text, markdown.Literal) }

func answer(text string, draw func(masked string) []markdown.Page) (messages []Message) {
	const answerPushBytes = 1000
	for _, page := range draw(mask.Text(strings.ReplaceAll(text, "\r\n", "\n"))) {
		if page.Formatted {
			page.Blocks = slices.Insert(page.Blocks, 0, kit.Small(byline))
		}
		messages = append(messages, Message{Text: cmp.Or(kit.Push(page.Start, answerPushBytes), byline), Blocks: page.Blocks})
	}
	if len(messages) == 0 {
		return []Message{Plain("The agent finished without saying anything.")}
	}
	return messages
}
