package blocks

import (
	"cmp"
	"slices"
	"strings"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
	"github.com/gatepost-bot/gatepost/internal/base/figures"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
)

// maxListedRequests keeps a list within a message's 50 blocks.
const maxListedRequests = 20

// Nudge reminds one person of several requests that still wait for them.
func Nudge(requests []*request.Request) Message {
	return waitingList(requests, len(requests), "still waiting for you")
}

// Digest lists the first of the total requests that wait. It holds no arguments.
func Digest(requests []*request.Request, total int) Message {
	return waitingList(requests, total, "waiting for a decision")
}

// waitingList has a line and a link for each request that fits.
func waitingList(requests []*request.Request, total int, state string) Message {
	const footerBytes = 200
	if total = max(total, len(requests)); total == 0 {
		return Plain("Nothing is " + state + ".")
	}
	title := figures.Count(total, "request") + " " + state
	heading := []slack.Block{kit.Markup("⏳ *" + title + "*")}
	blocks, listed := appendFitting(heading, requests[:min(len(requests), maxListedRequests)], listing, messageBytes-footerBytes)
	summaries := lists.Map(requests[:listed], summary)
	if left := total - listed; left > 0 {
		blocks = append(blocks, kit.Small("… "+figures.Count(left, "request")+" not listed. Gatepost's Home tab shows the most urgent of yours."))
	}
	return Message{Text: joinPresent(": ", title, kit.Push(strings.Join(summaries, "; "), 2*pushBytes)) + ".", Blocks: blocks}
}

// appendFitting draws items for as long as the blocks stay within limit bytes, and counts those drawn.
func appendFitting[T any](blocks []slack.Block, items []T, draw func(T) []slack.Block, limit int) ([]slack.Block, int) {
	for i, item := range items {
		longer := slices.Concat(blocks, draw(item))
		if kit.Size(longer) > limit {
			return blocks, i
		}
		blocks = longer
	}
	return blocks, len(items)
}

// listing is a request in two lines, without its arguments.
func listing(r *request.Request) []slack.Block {
	state := statusMarkup(r)
	if r.Status == request.Pending {
		state = joinPresent("  ·  ", riskMarkup(r), deadlineMarkup(r))
	}
	line := kit.Bold(summary(r)).Text("  " + shortName(r.ID))
	return append(line.Blocks(), kit.SmallMarkup(joinPresent("  ·  ", state, cardLink(r))))
}

// grantList has a line and a Revoke button for each of the first limit grants
// that fit in a message.
func grantList(grants []request.Grant, limit int) []slack.Block {
	const frameBytes = 500
	blocks, listed := appendFitting(nil, grants[:min(len(grants), limit)], grantListing, messageBytes-frameBytes)
	if left := len(grants) - listed; left > 0 {
		blocks = append(blocks, kit.Small("… "+figures.Count(left, "grant")+" not listed. For the next ones, type /gatepost grants "+shortName(grants[listed].ID)))
	}
	return blocks
}

func grantListing(grant request.Grant) []slack.Block {
	text := shortName(grant.Agent) + " may run " + shortName(grant.Tool)
	if grant.Server != "" {
		text += " on " + shortName(grant.Server)
	}
	line := kit.Text(text)
	if who := grant.Requesters; len(who) > 0 {
		line = line.Then(Mentions(nil).requester(&request.Request{Call: request.Call{Requester: who[0]}})).Text(andMore(len(who) - 1))
	}
	line = line.Text(" without asking\nRule: " + shortName(grant.Rule) + " · allowed by " + shortName(cmp.Or(grant.By.Name, grant.By.ID)))
	// The button stands beside one short line, so that revoking changes no row's height.
	state, button := "Until "+kit.Date(grant.Until), Control{Verb: Revoke, GrantID: grant.ID}.button("Revoke").WithStyle(slack.StyleDanger)
	if grant.Revoked {
		state, button = "🚫 Revoked", idleButton("—")
	}
	return append(line.Blocks(), kit.MarkupBeside(state, button))
}

// Pending answers "/gatepost pending" with the first of the total open requests
// that concern the person who asked.
func Pending(requests []*request.Request, total int) Message {
	return waitingList(requests, total, "pending")
}

// Show answers "/gatepost show ID" with the request's card. Unlike a card, it
// still offers Review, and what the agent had read, once the request is closed.
func Show(r *request.Request, mentions Mentions) Message {
	const footerBytes = 1000
	message, whole := prepare(r).card(mentions, messageBytes-footerBytes)
	var row []*slack.ButtonBlockElement
	if !whole && !r.Open() {
		row = append(row, controlOf(r, OpenReview).button("Review"))
	}
	if len(r.Origin.Read) > 0 && !r.Open() {
		row = append(row, controlOf(r, OpenReading).button(readLabel))
	}
	blocks := slices.Concat(message.Blocks, actions(row...))
	if link := cardLink(r); link != "" {
		blocks = append(blocks, kit.SmallMarkup(link))
	}
	return Message{Text: message.Text, Blocks: blocks}
}

// Grants answers "/gatepost grants".
func Grants(grants []request.Grant) Message {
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
