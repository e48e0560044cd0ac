package blocks

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
	"github.com/gatepost-bot/gatepost/blocks/internal/layout"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
)

const wordsDecideNothing = "A message is not a decision: only the card's buttons decide."

// Reply is a comment of a request's agent, for the card's thread. It is literal text
// behind a bar and below our own heading, so it can pass for nothing of Gatepost's.
// What the card hides of r, or of the others on it, is hidden here too.
func Reply(r *request.Request, comment request.Comment, onCard []*request.Request) Message {
	const textBytes, textLines = 8000, 100
	text := echoesOf(append(slices.Clip(onCard), r)).Text(strings.ReplaceAll(comment.Text, "\r\n", "\n"))
	text, _ = kit.Excerpt(text, textBytes, textLines)

	heading := kit.Text("💬 The agent ").Code(shortName(r.Agent)).Text(" says")
	if len(r.SharedCardIDs) > 0 && !r.Hosted { // a hosted agent answers once, for the whole card
		heading = heading.Text(" of ").Code(prepare(r).title())
	}
	rich := new(kit.Rich).Line(heading.Text(":"))
	for _, piece := range kit.Split(text, kit.MaxExcerpt) {
		rich.Quote(piece)
	}
	message := Message{Text: "The agent " + kit.Push(shortName(r.Agent)+" says: "+text, 2*pushBytes), Blocks: rich.Blocks()}
	return withReminder(message, r)
}

// NoAnswer tells a person why their question under a card gets no answer.
func NoAnswer(r *request.Request, why string) Message { return withReminder(Plain(why), r) }

func withReminder(message Message, r *request.Request) Message {
	if r.Open() {
		message.Blocks = append(message.Blocks, kit.Small(wordsDecideNothing))
	}
	return message
}

// echoesOf finds what the requests hide, in any revision that they still hold.
func echoesOf(requests []*request.Request) mask.Echoes {
	var masked []*mask.Value
	for _, r := range requests {
		objects := []json.RawMessage{r.Args, r.Edited, r.Meta}
		if r.Undoes != nil {
			objects = append(objects, r.Undoes.Args, r.Undoes.Meta)
		}
		for _, object := range objects {
			for _, argument := range layout.Arguments(object, r.Gate.Redact) {
				masked = append(masked, argument.Masked)
			}
		}
	}
	return mask.EchoesOf(masked)
}
