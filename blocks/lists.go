package blocks

import (
	"cmp"
	"encoding/json"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
	"github.com/gatepost-bot/gatepost/internal/base/figures"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
)

// maxListedRequests keeps a list within a message's 50 blocks.
const maxListedRequests = 20

// Nudge reminds one person of several requests that still wait for them.
func Nudge(requests []*request.Request) Message {
	message := waitingList(requests, len(requests), "still waiting for you")
	message.Blocks = append(message.Blocks, snoozeButton(requests[:min(len(requests), maxListedRequests)]...)...)
	return message
}

// Digest lists the first of the total requests that wait.
func Digest(requests []*request.Request, total int) Message {
	return waitingList(requests, total, "waiting for a decision")
}

// waitingList has a line and a link for each request that fits.
func waitingList(requests []*request.Request, total int, state string) Message {
	const footerBytes = 900 // with a reminder's Snooze
	if total = max(total, len(requests)); total == 0 {
		return Plain("Nothing is " + state + ".")
	}
	title := figures.Count(total, "request") + " " + state
	heading := []slack.Block{kit.Markup("⏳ *" + title + "*")}
	var titles []string
	blocks, listed := appendFitting(heading, requests[:min(len(requests), maxListedRequests)], func(r *request.Request) []slack.Block {
		name := prepare(r).title()
		titles = append(titles, name)
		return listingAs(name, r)
	}, messageBytes-footerBytes)
	if left := total - listed; left > 0 {
		blocks = append(blocks, kit.Small("… "+figures.Count(left, "request")+" not listed. Gatepost's Home tab shows the most urgent of yours."))
	}
	return Message{Text: joinPresent(": ", title, kit.Push(strings.Join(titles[:listed], "; "), 2*pushBytes)) + ".", Blocks: blocks}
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

// listing is a request's title, with its state in small print.
func listing(r *request.Request) []slack.Block { return listingAs(prepare(r).title(), r) }

func listingAs(title string, r *request.Request) []slack.Block {
	state := statusMarkup(r)
	if r.Status == request.Pending {
		state = joinPresent("  ·  ", riskMarkup(r), deadlineMarkup(r))
	}
	state = cmp.Or(joinPresent("  ·  ", state, cardLink(r)), statusOf(r).label)
	return append(kit.Bold(title).Blocks(), kit.SmallBoth(state, origin(r)+" · "+shortName(r.ID)))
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
		state, button = "🚫 Revoked", idleButton()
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

// Found answers "/gatepost find". lookedBackTo is zero if the search reached the oldest request.
func Found(requests []*request.Request, lookedBackTo time.Time) Message {
	const footerBytes = 600
	title := "Found " + figures.Count(len(requests), "request")
	blocks, listed := appendFitting([]slack.Block{kit.Markup("*" + title + "*")}, requests[:min(len(requests), maxListedRequests)], listing, messageBytes-footerBytes)
	if listed < len(requests) {
		lookedBackTo = requests[listed].CreatedAt.Truncate(time.Millisecond).Add(time.Millisecond)
	}
	reach := "Looked back to the oldest request that is kept."
	if !lookedBackTo.IsZero() {
		reach = "Looked back to " + kit.Date(lookedBackTo) + ". To go on, add `before:" + lookedBackTo.UTC().Format(time.RFC3339Nano) + "` to the command."
	}
	return Message{Text: title + ".", Blocks: append(blocks, kit.SmallMarkup(reach+" Masked values, and requests that you may not see, are not searched."))}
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

// Budget is how one budget stands.
type Budget struct {
	policy.Budget
	Left *big.Rat
	// Problem, if set, says why it has no room, and continues a sentence about it.
	Problem string
}

func (b Budget) standing() string {
	written := func(c *policy.Condition) string { return kit.Clip(mask.Line(c.String()), shortNameBytes) }
	left := policy.Decimal(b.Left) + " of " + policy.Decimal(b.Limit) + " left"
	switch {
	case b.Problem != "":
		left = "It " + b.Problem
	case b.By != nil:
		left += " for the " + written(b.By) + " that has used most"
	}
	return left + ". It counts " + cmp.Or(written(b.Sum), "calls") + " over " + b.Lately() + "."
}

// Budgets answers "/gatepost budgets".
func Budgets(budgets []Budget) Message {
	const limit = 40
	if len(budgets) == 0 {
		return Plain("The policy has no budgets.")
	}
	var rich kit.Rich
	for _, b := range budgets[:min(len(budgets), limit)] {
		rich.Line(kit.Bold(shortName(b.Name)).Text(": " + b.standing()))
	}
	title := figures.Count(len(budgets), "budget")
	if len(budgets) > limit {
		rich.Line(kit.Text(figures.Count(len(budgets)-limit, "more budget") + " not listed."))
	}
	return Message{Text: title + ".", Blocks: append([]slack.Block{kit.Markup("*" + title + "*")}, rich.Blocks()...)}
}

// Help answers "/gatepost help".
func Help() Message {
	const commands = "`/gatepost pending`  What waits for your decision\n" +
		"`/gatepost show ID`  One request, as it stands\n" +
		"`/gatepost find TEXT`  The requests you may see whose arguments hold the text\n" +
		"`/gatepost away until DATE [@deputy]`  Say that you are away, and who stands in\n" +
		"`/gatepost back`  Say that you are back early\n" +
		"`/gatepost grants`  What is allowed for a while, with a button to revoke it\n" +
		"`/gatepost budgets`  What is left of each budget\n" +
		"`/gatepost login CODE`  Confirm the code that `gatepost login` printed on your computer\n" +
		"`/gatepost keys`  Your personal keys, with a button to revoke each\n" +
		"`/gatepost freeze [agent]`  For admins: stop every call of one agent, or of all\n" +
		"`/gatepost unfreeze [agent]`  For admins: let calls run again\n" +
		"`/gatepost help`  This list"
	return Message{
		Text:   "Gatepost's commands: pending, show ID, find TEXT, away until DATE, back, grants, budgets, login CODE, keys, freeze [agent], unfreeze [agent] and help.",
		Blocks: []slack.Block{kit.Markup("*Gatepost holds an agent's risky calls until a person approves them.*"), kit.Markup(commands)},
	}
}

// These keep the Home tab within Slack's 100 blocks. A grant or a recent request takes 2.
const (
	homeRowBlocks = 62
	homeGrants    = 8
	homeRecent    = 7
	homeFrozen    = 10
)

// Inbox is what one person sees on the Home tab, in the order given. It shows
// up to 15 rows, 8 grants and 7 recent requests.
type Inbox struct {
	// Rows are the requests that waited for them when they opened the tab. Total counts those that wait now.
	Rows   []Row
	Total  int
	Grants []request.Grant
	Recent []*request.Request
	// Frozen names the agents that are frozen, with "" for every agent.
	Frozen []string
	// Away is the reader's own absence, or nil.
	Away *request.Absence
}

// Row is one request in an inbox.
type Row struct {
	// Item names the revision that was listed when the tab was opened.
	Item
	// Request is nil if the reader may no longer see it.
	Request *request.Request
	// Waits means that it still waits for the reader.
	Waits bool
}

// Listed is what a Home tab lists. It is the tab's private_metadata, as JSON, so
// that the same rows can be drawn again after a click.
type Listed struct {
	Rows   []Item   `json:"rows"`
	Grants []string `json:"grants"`
}

// Home draws a person's inbox. What is above the rows always has the same height.
func Home(inbox Inbox) slack.HomeTabViewRequest {
	var listed Listed
	var rows []slack.Block
	unlisted, steady := inbox.Total, true
	for _, row := range inbox.Rows {
		// An edit changes a row's height, and so moves the rows below it. From there on, they offer Review in place of Approve.
		steady = steady && row.Request != nil && row.Request.Revision == row.Revision
		next := homeRow(row, steady)
		if len(rows)+len(next) > homeRowBlocks {
			break
		}
		rows, listed.Rows = append(rows, next...), append(listed.Rows, row.Item)
		if row.Waits {
			unlisted--
		}
	}
	title, refresh := "Nothing is waiting for you", "Refresh"
	if inbox.Total > 0 {
		title = figures.Count(inbox.Total, "request") + " waiting for you"
	}
	if unlisted > 0 {
		refresh += " (" + strconv.Itoa(unlisted) + " more)"
	}
	note, banner := "Rows keep their place until you refresh.", inbox.frozenBanner()
	if banner != nil {
		note = kit.Clip(banner[:1].String(), lineBytes) + " See below."
	}
	if len(rows) == 0 {
		rows = append(rows, kit.Markup("When an agent needs a decision that you can make, it appears here. `/gatepost help` lists the commands."))
	}
	blocks := slices.Concat([]slack.Block{kit.Header(title), kit.Small(note)}, actions(Control{Verb: Refresh}.button(refresh)), rows)
	blocks = append(blocks, homeAway(inbox.Away))
	if len(inbox.Grants) > 0 {
		blocks = slices.Concat(blocks, []slack.Block{kit.Header("Your grants")}, grantList(inbox.Grants, homeGrants))
	}
	listed.Grants = lists.Map(inbox.Grants[:min(len(inbox.Grants), homeGrants)], func(grant request.Grant) string { return grant.ID })
	blocks = append(blocks, banner.Blocks()...)
	if len(inbox.Recent) > 0 {
		blocks = append(blocks, kit.Header("Recent decisions"))
	}
	for _, r := range inbox.Recent[:min(len(inbox.Recent), homeRecent)] {
		blocks = append(blocks, listing(r)...)
	}
	metadata, _ := json.Marshal(listed) // strings and numbers
	return slack.HomeTabViewRequest{Type: slack.VTHomeTab, Blocks: slack.Blocks{BlockSet: blocks}, PrivateMetadata: string(metadata)}
}

func (inbox Inbox) frozenBanner() kit.Line {
	names := lists.Map(inbox.Frozen[:min(len(inbox.Frozen), homeFrozen)], shortName)
	who := strings.Join(names, ", ") + andMore(len(inbox.Frozen)-homeFrozen)
	if slices.Contains(inbox.Frozen, "") {
		who = "every agent"
	} else if names == nil {
		return nil
	}
	return kit.Bold("🧊 Frozen: " + who + ".").Text(" Their calls do not run, even if approved, until an admin uses /gatepost unfreeze.")
}

func homeRow(row Row, mayApprove bool) []slack.Block {
	r := row.Request
	if r == nil {
		return []slack.Block{slack.NewDividerBlock(), kit.Markup("↪️ This request is no longer yours to decide.")}
	}
	e, state := newEntry(r), stateLine(r)
	if r.Open() && !row.Waits {
		state = "⏳ Waiting for someone else"
	}
	var rich kit.Rich
	who, named := identity(r, nameBytes)
	rich.Line(kit.Bold(e.title())).Line(kit.Text(state))
	whole := all(named, e.drawCall(&rich, entryBudget, e.drawReason))
	rich.Line(who.Then(Mentions(nil).requester(r)).Then(verification(r)))
	_, allEvidence := e.evidenceLine(entryBudget / 2)
	return slices.Concat(
		[]slack.Block{slack.NewDividerBlock()},
		rich.Blocks(),
		[]slack.Block{kit.SmallMarkup(joinPresent("\n", timeMarkup(r), joinPresent("  ·  ", riskMarkup(e.Request), cardLink(r))))},
		e.controls(r, row.Waits, whole, whole && mayApprove, rowExtras{grant: true, reading: true, evidence: whole && !allEvidence}),
	)
}
