package blocks

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
	"github.com/gatepost-bot/gatepost/blocks/internal/layout"
	"github.com/gatepost-bot/gatepost/internal/base/figures"
)

const (
	// batchSize is how many requests one card holds.
	batchSize        = 8
	maxMessageBlocks = 50
)

// detail is how much a batch's card says about one request.
type detail struct {
	budget int // the Cost of the arguments, and of each other text
	extra  bool
}

// details go from the fullest row down to a name and buttons. The extras are the rule's
// title, a divider, the fine print and the grant button.
var details = []detail{{entryBudget, true}, {700, true}, {700, false}, {400, false}, {200, false}, {100, false}, {0, false}}

// BatchCard shows up to 8 requests of one batch, each with its own state and
// controls. The address of the card tells which of them have moved off it; it
// is zero before the card is posted.
func BatchCard(requests []*request.Request, card request.Message, mentions Mentions) Message {
	if len(requests) == 0 {
		return Plain("These requests are no longer kept.")
	}
	b := newBatch(requests[:min(len(requests), batchSize)], card, mentions)
	// How much is said of each request is settled as it was before any vote or edit, so that neither moves a row.
	const spareBytes = 100
	b.fit(messageBytes - spareBytes)
	for i := range b.items {
		b.items[i].shown = b.items[i].now.Request
	}
	if b.closed = !slices.ContainsFunc(b.items, batchItem.waits); b.closed {
		for i, item := range b.items {
			if item.edited() {
				b.items[i].entry = newEntry(item.shown)
			}
		}
		return b.fit(messageBytes)
	}
	return b.withEdits(b.fit(messageBytes))
}

// withEdits lists the edits below the last button, where they move no row. They get only
// the space that is left: an edited row is approved through Review, which lists them all.
func (b *batch) withEdits(message Message) Message {
	for _, budget := range []int{entryBudget, entryBudget / 4, 0} {
		var edits kit.Rich
		for _, item := range b.items {
			if item.edited() {
				item.now.drawEdits(edits.Line(kit.Text(strconv.Itoa(item.number)+". "+stateLine(item.shown))), budget)
			}
		}
		if blocks := slices.Concat(message.Blocks, edits.Blocks()); fitsMessage(blocks, messageBytes) {
			return Message{Text: message.Text, Blocks: blocks}
		}
	}
	return message
}

func fitsMessage(blocks []slack.Block, limit int) bool {
	return len(blocks) <= maxMessageBlocks && kit.Size(blocks) <= limit
}

// fit draws the card, and says less and less until it is within limit bytes.
func (b *batch) fit(limit int) Message {
	b.drawAll()
	for {
		message := b.message()
		if fitsMessage(message.Blocks, limit) || !b.shrink() {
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
	// closed means that nothing waits, so that no row need keep its height.
	closed bool
}

type batchItem struct {
	entry
	// shown is the request whose status is drawn: the undecided one while the card is measured, then the present one.
	shown  *request.Request
	number int
	moved  bool
	detail int // an index of details

	blocks []slack.Block
	whole  bool
}

func (item batchItem) waits() bool { return item.shown.Open() && !item.moved }

func (item batchItem) edited() bool { return item.shown.Edited != nil && !item.moved }

// visible finds the characters that become dashes in the row of a request that has moved.
var visible = regexp.MustCompile(`\S`)

func newBatch(requests []*request.Request, card request.Message, mentions Mentions) *batch {
	b := &batch{mentions: mentions}
	for i, r := range requests {
		left := func(c request.Card) bool { return c.Message == card && c.Moved }
		moved := len(r.SharedCardIDs) == 0 || slices.ContainsFunc(r.Cards, left)
		unedited := *r
		unedited.Edited, unedited.Editors = nil, nil
		e := newEntry(&unedited)
		if r.Edited != nil {
			e.now = prepare(r)
		}
		b.items = append(b.items, batchItem{entry: e, shown: e.Request, number: i + 1, moved: moved})
	}
	b.first = b.items[0].entry
	b.sharedReason = !slices.ContainsFunc(b.items, func(item batchItem) bool { return item.reason != b.first.reason })
	for i := range b.items {
		if item := &b.items[i]; item.moved {
			// Its values are now another audience's, so only their shape holds the row's place.
			item.call = new(*item.call)
			for _, text := range []*string{&item.outline, &item.meta, &item.headline, &item.reason} {
				*text = visible.ReplaceAllString(*text, "-")
			}
		}
	}
	return b
}

// shrink says less about one request: extras and closed requests go first, then
// the largest. It reports whether there was anything left to drop.
func (b *batch) shrink() bool {
	var largest *batchItem
	weight := func(item *batchItem) int {
		if item.shown.Open() && !details[item.detail].extra {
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
		b.drawAll()
	default:
		return false
	}
	return true
}

func (b *batch) drawAll() {
	for i := range b.items {
		b.draw(&b.items[i])
	}
}

func (b *batch) draw(item *batchItem) {
	r, state := item.shown, stateLine(item.shown)
	switch {
	case item.moved:
		r, state = nil, "↪️ Moved to other approvers"
	case b.closed:
		state = statusOf(r).icon + " " + statusOf(r).String()
	case item.edited():
		state = "✏️ Edited (original shown)"
	}
	var rich kit.Rich
	rich.Line(kit.Text(strconv.Itoa(item.number) + ". " + state))
	if b.bare {
		rich.Line(kit.Text(shortName(item.Tool)))
	}
	d := details[item.detail]
	item.whole = !b.bare && b.drawItem(&rich, item, d)
	var foot []slack.Block
	if !b.closed {
		foot = item.controls(r, item.waits(), item.whole, item.whole && !item.edited(), d.extra)
	} else if !item.moved && !b.bare {
		// The outcome takes about the space that the buttons did, so the next card does not slide up.
		item.now.drawEvents(&rich, d.budget/2)
		foot = append(foot, kit.SmallMarkup(timeMarkup(r)))
	}
	item.blocks = append(rich.Blocks(), foot...)
	if d.extra {
		item.blocks = append(item.blocks, kit.Small(finePrint(item.Request)))
	}
}

// drawItem adds what no decision changes, and reports whether that is the whole call.
func (b *batch) drawItem(to *kit.Rich, item *batchItem, d detail) (whole bool) {
	budget := max(min(d.budget, nameBytes), shortNameBytes)
	name, named := target(item.Request, budget)
	if item.Agent != b.first.Agent {
		name, named = identity(item.Request, budget)
	}
	if item.Requester != b.first.Requester && item.Requester != "" {
		name = name.Then(requesterAsText(item.Request)) // one card pings one requester
	}
	if risk := strings.ReplaceAll(riskMarkup(item.Request), "*", ""); risk != "" {
		name = name.Text(" · " + risk)
	}
	if d.extra {
		to.Line(kit.Bold(item.headline))
	}
	ownReason := func(to *kit.Rich, budget int) bool {
		reason, whole := kit.Excerpt(item.reason, budget, proseLines)
		if !b.sharedReason {
			to.Quote(reason)
		}
		return whole || b.sharedReason
	}
	return all(named, item.drawCall(to.Line(name), d.budget, ownReason), b.drawShared(new(kit.Rich)))
}

// drawShared adds what the requests have in common, and reports whether it fits.
func (b *batch) drawShared(to *kit.Rich) (whole bool) {
	const reasonBytes = 800
	agent, whole := agentName(b.first.Request, nameBytes)
	to.Line(agent.Then(b.mentions.requester(b.first.Request)))
	return (!b.sharedReason || b.first.drawReason(to, reasonBytes)) && whole
}

func (b *batch) message() Message {
	var open []*request.Request
	var tools []string
	var body []slack.Block
	for _, item := range b.items {
		if item.waits() {
			open = append(open, item.shown)
		}
		tools = append(tools, shortName(item.Tool))
		if item.number == 1 || !b.bare && details[item.detail].extra {
			body = append(body, slack.NewDividerBlock())
		}
		body = append(body, item.blocks...)
	}

	var shared, footer kit.Rich
	if !b.bare {
		b.drawShared(&shared)
	}
	title := shortName(b.first.Agent) + " asked to run " + figures.Count(len(b.items), "call")
	status, lead, deadline, pings := "*Nothing is waiting here*", "Nothing is waiting", "", ""
	if len(open) > 0 {
		var waiting kit.Line
		if waiting, pings = b.mentions.waitingFor(open...); !b.bare {
			footer.Line(waiting) // below the buttons, since its length changes with the votes
		}
		title = shortName(b.first.Agent) + " wants to run " + figures.Count(len(b.items), "call")
		lead = fmt.Sprintf("%d of %d waiting for a decision", len(open), len(b.items))
		status, deadline = "⏳ *"+lead+"*", timeMarkup(slices.MinFunc(open, byDeadline))
	}
	return Message{
		Text: lead + ": " + kit.Push(title+" ("+strings.Join(slices.Compact(tools), ", ")+")", 2*pushBytes) + "." + pings,
		Blocks: slices.Concat(
			[]slack.Block{kit.Header(title)}, statusBlocks(status, deadline), shared.Blocks(), body, b.approveAll(), footer.Blocks(),
		),
	}
}

// byDeadline puts the soonest first, and requests without one last.
func byDeadline(a, b *request.Request) int {
	if a.Deadline.IsZero() || b.Deadline.IsZero() {
		return b.Deadline.Compare(a.Deadline)
	}
	return a.Deadline.Compare(b.Deadline)
}

// approveAll covers the requests that one unconfirmed click could approve singly.
// Like a row, it keeps its place for as long as anything waits.
func (b *batch) approveAll() []slack.Block {
	control := Control{Verb: ApproveAll}
	var leftOut []string
	offered := false
	for _, item := range b.items {
		switch {
		case item.moved:
		case item.edited() && !item.waits():
		case item.edited() || !item.whole || !approvable(item.Request) || item.Gate.Risk == policy.HighStakes || item.Gate.RequireReason:
			leftOut = append(leftOut, strconv.Itoa(item.number))
		default:
			if offered = true; approvable(item.shown) {
				control.Items = append(control.Items, Item{item.ID, item.Revision})
			}
		}
	}
	if !offered || len(b.items) < 2 || b.closed {
		return nil
	}
	button := idleButton("—")
	if len(control.Items) > 0 {
		button = control.button("Approve all").WithStyle(slack.StylePrimary)
	}
	blocks := append([]slack.Block{slack.NewDividerBlock()}, actions(button)...)
	if len(leftOut) > 0 {
		blocks = append(blocks, kit.Small("Approve all leaves out "+strings.Join(leftOut, ", ")+". Each takes a decision of its own."))
	}
	return blocks
}

const (
	entryLines = 16
	// entryBudget is the greatest Cost of an entry's arguments, and of each other text in it.
	entryBudget = 1500
	// A phone has room on one line for this many bytes of text, or this many short buttons.
	lineBytes      = 32
	buttonsPerLine = 3
)

// entry is a call as one row of a list, on a batch's card or in the inbox.
//
// A row keeps its height when it is decided, or a second tap would land on the
// next row's Approve. So it is drawn from the request as it was before any vote,
// and only one line and the buttons' labels follow the request as it is now.
type entry struct {
	*call
	// now is the request as it is at present.
	now     *call
	outline string
}

func newEntry(r *request.Request) entry {
	now := prepare(r)
	undecided, asked := *r, *now
	undecided.Status, undecided.Deadline = request.Pending, r.CreatedAt
	undecided.Votes, undecided.Stage, undecided.Level, undecided.Attempts = nil, 0, 0, 0
	undecided.Decision, undecided.Result, undecided.Note = nil, nil, ""
	asked.Request = &undecided
	return entry{&asked, now, layout.Compact(now.arguments)}
}

// drawCall adds the call, its reason as drawReason has it, and its edits, and reports whether each fits in budget.
func (e entry) drawCall(to *kit.Rich, budget int, drawReason func(*kit.Rich, int) bool) (whole bool) {
	if e.Erased() {
		to.Box(erasedLine)
		return true
	}
	excerpt, listed := kit.Excerpt(e.outline, budget, entryLines)
	to.Box(excerpt)
	whole = all(listed, e.drawMeta(to, budget), drawReason(to, budget), e.drawEdits(to, budget))
	e.drawCautions(to, budget/2)
	return whole
}

// stateLine says where a request stands, on one line of a phone.
func stateLine(r *request.Request) string {
	s := statusOf(r)
	votes := progress(r).String()
	if len(r.Gate.Also) > 0 {
		votes = "Several rules: " + figures.Count(len(r.Votes), "approval")
	}
	switch {
	case r.Status == request.Unknown:
		s.label = "Unknown: a rerun may do it twice"
	case r.Status == request.Pending && r.Level > 0:
		s.label = joinPresent(": ", "Escalated", votes)
	case r.Status == request.Pending && votes != "":
		s.label = votes
	}
	return s.icon + " " + kit.Clip(s.label, lineBytes)
}

// buttonLines puts a request's buttons on lines that a phone does not wrap.
func buttonLines(r *request.Request, whole, extras bool) [][]*slack.ButtonBlockElement {
	main := buttons(r, whole, false)
	return slices.AppendSeq(slices.Collect(slices.Chunk(main, buttonsPerLine)), slices.Chunk(buttons(r, whole, extras)[len(main):], 1))
}

// controls draws the buttons of r, or its outcome if it does not wait for the reader,
// and fills up to as many lines as the row had before any vote. r may be nil.
// whole says that the row shows all of the entry, and mayApprove that r can be approved from it.
func (e entry) controls(r *request.Request, waits, whole, mayApprove, extras bool) (blocks []slack.Block) {
	var lines [][]*slack.ButtonBlockElement
	if waits {
		lines = buttonLines(r, mayApprove, extras)
	} else if r != nil {
		outcome := kit.Clip(cmp.Or(verdict(r).String(), "Details"), maxChoiceLabel)
		lines = append(lines, []*slack.ButtonBlockElement{controlOf(r, OpenReview).button(outcome)})
	}
	for _, line := range lines {
		blocks = append(blocks, actions(line...)...)
	}
	for range len(buttonLines(e.Request, whole, extras)) - len(lines) {
		blocks = append(blocks, actions(idleButton("—"))...)
	}
	return blocks
}
