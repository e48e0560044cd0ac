package blocks

import (
	"slices"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
	"github.com/gatepost-bot/gatepost/internal/base/figures"
)

// Pending answers "/gatepost pending" with the first of the total open requests
// that concern the person who asked.
func Pending(requests []*approvals.Request, total int) Message {
	return waitingList(requests, total, "pending")
}

// Show answers "/gatepost show ID" with the request's card. Unlike a card, it
// still offers Review, and what the agent had read, once the request is closed.
func Show(r *approvals.Request, mentions Mentions) Message {
	const footerBytes = 1000
	message, whole := prepare(r).card(mentions, messageBytes-footerBytes)
	var row []*slack.ButtonBlockElement
	if !whole && !isOpen(r) {
		row = append(row, controlOf(r, OpenReview).button("Review"))
	}
	if len(r.Origin.Read) > 0 && !isOpen(r) {
		row = append(row, controlOf(r, OpenReading).button(readLabel))
	}
	blocks := slices.Concat(message.Blocks, actions(row...))
	if link := cardLink(r); link != "" {
		blocks = append(blocks, kit.SmallMarkup(link))
	}
	return Message{Text: message.Text, Blocks: blocks}
}

// Grants answers "/gatepost grants".
func Grants(grants []approvals.Grant) Message {
	const limit = 20
	if len(grants) == 0 {
		return Plain("No grants are in force.")
	}
	title := figures.Count(len(grants), "grant")
	return Message{Text: title + ".", Blocks: append([]slack.Block{kit.Markup("*" + title + "*")}, grantList(grants, limit)...)}
}

// Help answers "/gatepost help".
func Help() Message {
	const commands = "`/gatepost pending`  What waits for your decision\n" +
		"`/gatepost show ID`  One request, as it stands\n" +
		"`/gatepost grants`  What is allowed for a while, with a button to revoke it\n" +
		"`/gatepost freeze [agent]`  For admins: stop every call of one agent, or of all\n" +
		"`/gatepost unfreeze [agent]`  For admins: let calls run again\n" +
		"`/gatepost help`  This list"
	return Message{
		Text:   "Gatepost's commands: pending, show ID, grants, freeze [agent], unfreeze [agent] and help.",
		Blocks: []slack.Block{kit.Markup("*Gatepost holds an agent's risky calls until a person approves them.*"), kit.Markup(commands)},
	}
}
