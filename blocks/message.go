package blocks

import (
	"encoding/json"
	"strings"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
)

const (
	// messageBytes bounds a message's blocks as JSON. Slack does not document its
	// own limit, which has been met at little over 11,000.
	messageBytes = 10_000
	// pushBytes bounds each piece of an agent's text in a notification.
	pushBytes = 200
)

// Message is the content of a message in Slack.
type Message struct {
	// Text is what notifications show and screen readers say. It is already escaped.
	Text   string
	Blocks []slack.Block
	// measured is Blocks as JSON, from a card that was encoded to see that it fits.
	// To add to a card, make a new Message.
	measured []byte
}

// BlocksJSON encodes the blocks.
func (m Message) BlocksJSON() ([]byte, error) {
	if m.measured != nil {
		return m.measured, nil
	}
	return json.Marshal(m.Blocks)
}

// Plain is a message of one or two sentences, shown literally.
func Plain(text string) Message {
	shown := kit.Clip(mask.Text(text), kit.MaxText-1)
	if strings.TrimSpace(shown) == "" {
		shown = "—"
	}
	return Message{Text: kit.Push(shown, kit.MaxText), Blocks: kit.Text(shown).Blocks()}
}

// Answer is a hosted agent's words, in as many messages as they need and at
// least one. They are shown literally, with credentials masked and fenced code
// in boxes.
func Answer(text string) []Message {
	const passagesPerMessage, answerPushBytes = 40, 1000
	var messages []Message
	var rich *kit.Rich
	var count, size int
	for _, p := range passages(mask.Text(strings.ReplaceAll(text, "\r\n", "\n"))) {
		cost := kit.Cost(p.text) + passageFrame
		if rich == nil || count == passagesPerMessage || size+cost > messageBytes-passageFrame {
			rich, count, size = new(kit.Rich), 0, 0
			messages = append(messages, Message{Text: kit.Push(strings.TrimSpace(p.text), answerPushBytes)})
		}
		if p.code {
			rich.Box(p.text)
		} else {
			rich.Paragraph(p.text)
		}
		count, size = count+1, size+cost
		messages[len(messages)-1].Blocks = rich.Blocks()
	}
	if len(messages) == 0 {
		return []Message{Plain("The agent finished without saying anything.")}
	}
	return messages
}

// passageFrame is at least the JSON around one passage.
const passageFrame = 100

// passage is prose or code that is short enough for one element.
type passage struct {
	text string
	code bool
}

func passages(text string) []passage {
	var all []passage
	var current strings.Builder
	code := false
	flush := func() {
		for _, piece := range kit.Split(strings.Trim(current.String(), "\n"), kit.MaxText) {
			if strings.TrimSpace(piece) != "" {
				all = append(all, passage{piece, code})
			}
		}
		current.Reset()
	}
	for line := range strings.Lines(text) {
		if isFence(line) {
			flush()
			code = !code
		} else {
			current.WriteString(line)
		}
	}
	flush()
	return all
}

// isFence reports whether a line is three backticks and at most a language's name.
func isFence(line string) bool {
	const maxLanguage = 16
	language, fenced := strings.CutPrefix(strings.TrimSpace(line), "```")
	return fenced && len(language) <= maxLanguage && !strings.ContainsAny(language, "` ")
}
