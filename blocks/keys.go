package blocks

import (
	"cmp"
	"slices"
	"strings"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
	"github.com/gatepost-bot/gatepost/internal/base/figures"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
)

// The verbs of a personal key's buttons. Each one's value is the key's id.
const (
	ConfirmLogin Verb = "login_confirm"
	DeclineLogin Verb = "login_decline"
	RevokeKey    Verb = "key_revoke"
)

// ParseKeyControl reads a button of a login or a key, or reports that it is none.
func ParseKeyControl(actionID string) (verb Verb, ok bool) {
	name, ours := strings.CutPrefix(actionID, formatPrefix)
	return Verb(name), ours && slices.Contains([]Verb{ConfirmLogin, DeclineLogin, RevokeKey}, Verb(name))
}

func keyButton(key request.Key, verb Verb, label string) *slack.ButtonBlockElement {
	return slack.NewButtonBlockElement(formatPrefix+string(verb), key.ID, kit.Label(label))
}

// LoginPrompt answers "/gatepost login CODE".
func LoginPrompt(key request.Key) Message {
	const warning = "⚠️ *Never enter a code that someone sent you.* Confirm only if you have just run `gatepost login` yourself, " +
		"on that machine. Otherwise someone else could ask in your name, and read your agent's requests."
	var rich kit.Rich
	rich.Line(kit.Bold("Let this agent act for you?"))
	rich.Line(kit.Text("Agent: ").Code(shortName(key.Agent))).Line(kit.Text("Machine, as it names itself: ").Code(mask.Line(key.Machine)))
	return Message{
		Text: "Confirm this login only if you started it yourself. Never enter a code that someone sent you.",
		Blocks: slices.Concat(rich.Blocks(), []slack.Block{kit.Markup(warning)},
			actions(keyButton(key, ConfirmLogin, "Confirm").WithStyle(slack.StylePrimary), keyButton(key, DeclineLogin, "This is not me").WithStyle(slack.StyleDanger))),
	}
}

// Keys answers "/gatepost keys".
func Keys(keys []request.Key) Message {
	const limit, footerBytes = 20, 500
	if len(keys) == 0 {
		return Plain("You have no personal keys. To get one, run gatepost login on your computer.")
	}
	title := figures.Count(len(keys), "personal key")
	blocks, listed := appendFitting([]slack.Block{kit.Markup("*" + title + "*")}, keys[:min(len(keys), limit)], keyListing, messageBytes-footerBytes)
	if left := len(keys) - listed; left > 0 {
		blocks = append(blocks, kit.Small("… "+figures.Count(left, "key")+" not listed. For the next ones, type /gatepost keys "+keys[listed].ID))
	}
	return Message{Text: title + ".", Blocks: blocks}
}

func keyListing(key request.Key) []slack.Block {
	line := kit.Bold(shortName(key.Agent)).Text(" on ").Code(mask.Line(key.Machine)).Text(" for " + shortName(cmp.Or(key.Person.Name, key.Person.ID)))
	return append(line.Blocks(), kit.MarkupBeside("Since "+kit.Date(key.CreatedAt), keyButton(key, RevokeKey, "Revoke").WithStyle(slack.StyleDanger)))
}
