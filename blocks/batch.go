package blocks

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
	"github.com/gatepost-bot/gatepost/internal/base/figures"
)

// batchSize is how many requests one card holds.
const batchSize = 8

// detail is how much a batch's card says about one request.
type detail struct {
	room  int // the Cost of the arguments, and of each other text
	extra bool
}

// details run from the fullest to a name and buttons. The extras are the rule's
// title, a divider, the fine print and the grant button.
var details = []detail{{1500, true}, {700, true}, {700, false}, {400, false}, {200, false}, {100, false}, {0, false}}

// BatchCard shows up to 8 requests of one batch, each with its own state and
// controls. The address of the card tells which of them have moved off it; it
// is zero before the card is posted.
func BatchCard(requests []*approvals.Request, card approvals.Message, mentions Mentions) Message {
	if len(requests) == 0 {
		return Plain("These requests are no longer kept.")
	}
	b := newBatch(requests[:min(len(requests), batchSize)], card, mentions)
	for i := range b.items {
		b.draw(&b.items[i])
	}
	for {
		message := b.message()
		if kit.Size(message.Blocks) <= messageBytes || !b.shrink() {
			return message
		}
	}
}

type batch struct {
	items    []batchItem
	mentions Mentions
	// first supplies what is said once for all: the agent, the requester, the reason.
	first        entry
	sharedReason bool
	// bare leaves out everything but names and buttons.
	bare bool
}

type batchItem struct {
	entry
	number int
	moved  bool
	detail int // an index of details

	blocks []slack.Block
	whole  bool
}

func newBatch(requests []*approvals.Request, card approvals.Message, mentions Mentions) *batch {
	b := &batch{mentions: mentions}
	for i, r := range requests {
		left := func(c approvals.Card) bool { return c.Message == card && c.Moved }
		b.items = append(b.items, batchItem{entry: newEntry(r), number: i + 1, moved: len(r.Mates) == 0 || slices.ContainsFunc(r.Cards, left)})
	}
	b.first = b.items[0].entry
	b.sharedReason = !slices.ContainsFunc(b.items, func(item batchItem) bool { return item.reason != b.first.reason })
	return b
}

// shrink says less about one request: extras and closed requests go first, then
// the largest. It reports whether there was anything left to drop.
func (b *batch) shrink() bool {
	var largest *batchItem
	weight := func(item *batchItem) int {
		if isOpen(item.Request) && !details[item.detail].extra {
			return kit.Size(item.blocks)
		}
		return kit.Size(item.blocks) + messageBytes
	}
	for i := range b.items {
		if item := &b.items[i]; item.detail < len(details)-1 && (largest == nil || weight(item) > weight(largest)) {
			largest = item
		}
	}
	switch {
	case largest != nil:
		largest.detail++
		b.draw(largest)
	case !b.bare:
		b.bare = true
		for i := range b.items {
			b.draw(&b.items[i])
		}
	default:
		return false
	}
	return true
}

func (b *batch) draw(item *batchItem) {
	number, s := strconv.Itoa(item.number)+". ", standingOf(item.Request)
	if item.moved || b.bare {
		item.whole = false
		if item.moved {
			item.blocks = kit.Text(number + shortName(item.Tool) + " · ↪️ Moved to other approvers").Blocks()
		} else {
			item.blocks = append(kit.Text(number+shortName(item.Tool)+" · "+s.label).Blocks(), actions(buttons(item.Request, false, false)...)...)
		}
		return
	}

	d := details[item.detail]
	budget := max(min(d.room, nameBytes), shortNameBytes)
	name, named := target(item.Request, budget)
	if item.Agent != b.first.Agent {
		name, named = identity(item.Request, budget)
	}
	if item.Requester != b.first.Requester && item.Requester != "" {
		name = name.Then(claimedRequester(item.Request)) // one card pings one requester
	}
	state := s.icon + " " + s.String()
	if item.Status == approvals.Pending {
		state = strings.ReplaceAll(riskMarkup(item.Request), "*", "")
	}
	if state != "" {
		name = name.Text(" · " + state)
	}
	var rich kit.Rich
	if d.extra && item.headline != "" {
		rich.Line(kit.Bold(number + item.headline)).Line(name)
	} else {
		rich.Line(kit.Text(number).Then(name))
	}
	item.whole = item.drawOutline(&rich, d.room) && named
	if !b.sharedReason {
		reason, whole := kit.Excerpt(item.reason, d.room, proseLines)
		rich.Quote(reason)
		item.whole = item.whole && whole
	}
	item.drawHistory(&rich, d.room/2)
	item.whole = item.whole && b.drawShared(new(kit.Rich))
	item.blocks = append(rich.Blocks(), actions(buttons(item.Request, item.whole, d.extra)...)...)
	if d.extra {
		item.blocks = append(item.blocks, kit.Small(finePrint(item.Request)))
	}
}

// drawShared adds what the requests have in common, and reports whether it fits.
func (b *batch) drawShared(to *kit.Rich) (whole bool) {
	const reasonBytes = 800
	agent, whole := agentName(b.first.Request, nameBytes)
	to.Line(agent.Then(b.mentions.requester(b.first.Request)))
	return (!b.sharedReason || b.first.drawReason(to, reasonBytes)) && whole
}

func (b *batch) message() Message {
	var open []*approvals.Request
	var tools []string
	var body []slack.Block
	for _, item := range b.items {
		if isOpen(item.Request) && !item.moved {
			open = append(open, item.Request)
		}
		tools = append(tools, shortName(item.Tool))
		if item.number == 1 || !b.bare && details[item.detail].extra {
			body = append(body, slack.NewDividerBlock())
		}
		body = append(body, item.blocks...)
	}

	var shared kit.Rich
	if !b.bare {
		b.drawShared(&shared)
	}
	title := shortName(b.first.Agent) + " asked to run " + figures.Count(len(b.items), "call")
	status, lead, deadline, pings := "*Nothing is waiting here*", "Nothing is waiting", "", ""
	if len(open) > 0 {
		var waiting kit.Line
		if waiting, pings = b.mentions.waitingFor(open...); !b.bare {
			shared.Line(waiting)
		}
		title = shortName(b.first.Agent) + " wants to run " + figures.Count(len(b.items), "call")
		lead = fmt.Sprintf("%d of %d waiting for a decision", len(open), len(b.items))
		status, deadline = "⏳ *"+lead+"*", deadlineMarkup(slices.MinFunc(open, byDeadline))
	}
	return Message{
		Text: lead + ": " + kit.Push(title+" ("+strings.Join(slices.Compact(tools), ", ")+")", 2*pushBytes) + "." + pings,
		Blocks: slices.Concat(
			[]slack.Block{kit.Header(title)}, statusBlocks(status, deadline), shared.Blocks(), body, b.approveAll(len(open)),
		),
	}
}

// byDeadline puts the soonest first, and requests without one last.
func byDeadline(a, b *approvals.Request) int {
	if a.Deadline.IsZero() || b.Deadline.IsZero() {
		return b.Deadline.Compare(a.Deadline)
	}
	return a.Deadline.Compare(b.Deadline)
}

// approveAll covers the requests that one unconfirmed click could approve singly.
func (b *batch) approveAll(open int) []slack.Block {
	all := Control{Verb: ApproveAll}
	var numbers []string
	for _, item := range b.items {
		if item.whole && approvable(item.Request) && item.Gate.Risk != policy.HighStakes && !item.Gate.RequireReason {
			all.Items = append(all.Items, Item{item.ID, item.Revision})
			numbers = append(numbers, strconv.Itoa(item.number))
		}
	}
	if len(all.Items) == 0 || open < 2 {
		return nil
	}
	blocks := append([]slack.Block{slack.NewDividerBlock()}, actions(all.button("Approve all").WithStyle(slack.StylePrimary))...)
	if len(all.Items) < open {
		blocks = append(blocks, kit.Small("Approve all covers only "+strings.Join(numbers, ", ")+". The others need a decision of their own."))
	}
	return blocks
}
