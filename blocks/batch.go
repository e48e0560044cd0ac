package blocks

import (
	"bytes"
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
	"github.com/gatepost-bot/gatepost/internal/base/lists"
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

// details go from the fullest row down to a name and buttons. The extras are a divider
// and the grant button.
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
		b.findShared()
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
		if blocks := slices.Insert(slices.Clone(message.Blocks), len(message.Blocks)-b.smallBlocks, edits.Blocks()...); fitsMessage(blocks, messageBytes) {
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
	// sharedTool is set if every row has the same tool and risk, and shared are then the arguments that they all have.
	sharedTool bool
	shared     []layout.Argument
	// title adds the calls up. It is made from the rows as they are shown, so that it keeps its height too.
	title string
	// smallBlocks counts the blocks of small print that end the message.
	smallBlocks int
	// terse leaves out the small print that an open card can do without: the ids, and what Approve all covers.
	terse bool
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
		e.shapeOnly = moved || r.Edited != nil
		b.items = append(b.items, batchItem{entry: e, shown: e.Request, number: i + 1, moved: moved})
	}
	b.findShared()
	return b
}

// findShared settles what is said once for all the rows, and leaves each row what sets it apart.
func (b *batch) findShared() {
	const maxShared = 6
	b.first = b.items[0].entry
	inAll := func(holds func(batchItem) bool) bool {
		return !slices.ContainsFunc(b.items, func(item batchItem) bool { return !holds(item) })
	}
	b.sharedReason = inAll(func(item batchItem) bool { return item.reason == b.first.reason })
	b.sharedTool = inAll(func(item batchItem) bool {
		return item.Agent == b.first.Agent && item.Server == b.first.Server && item.Tool == b.first.Tool && item.Gate.Risk == b.first.Gate.Risk
	})
	b.shared = nil
	for _, a := range b.first.arguments {
		same := func(other layout.Argument) bool {
			return other.Name == a.Name && bytes.Equal(other.Value, a.Value) && bytes.Equal(other.Masked.JSON, a.Masked.JSON)
		}
		if b.sharedTool && len(b.items) > 1 && len(b.shared) < maxShared && kit.Cost(a.Label()+string(a.Masked.JSON)) <= titleBytes &&
			inAll(func(item batchItem) bool { return slices.ContainsFunc(item.arguments, same) }) {
			b.shared = append(b.shared, a)
		}
	}
	b.title = addUp(lists.Map(b.items, func(item batchItem) *call { return item.call }))

	for i := range b.items {
		item := &b.items[i]
		item.outline = layout.Compact(inReadingOrder(slices.DeleteFunc(slices.Clone(item.arguments), func(a layout.Argument) bool {
			return slices.ContainsFunc(b.shared, func(shared layout.Argument) bool { return shared.Name == a.Name })
		})))
	}
}

// blank turns a row's values into dashes. They are now another audience's, so only their shape holds the row's place.
func (item batchItem) blank() batchItem {
	item.call = new(*item.call)
	for _, text := range []*string{&item.outline, &item.meta, &item.headline, &item.reason} {
		*text = visible.ReplaceAllString(*text, "-")
	}
	return item
}

// shrink says less about one request: extras and closed requests go first, then the
// small print, then the largest. It reports whether there was anything left to drop.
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
	case !b.terse && !b.closed && (largest == nil || !details[largest.detail].extra):
		b.terse = true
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
	row := *item
	if item.moved {
		row = item.blank()
	}
	var rich kit.Rich
	d, number := details[item.detail], strconv.Itoa(item.number)+". "
	if b.bare {
		rich.Line(kit.Text(number + shortName(item.Tool)))
	} else {
		rich.Line(kit.Bold(number + kit.Clip(row.title(), max(d.budget, shortNameBytes))))
	}
	item.whole = !b.bare && b.drawItem(&rich, row, d)
	rich.Line(kit.Text(state))
	var foot []slack.Block
	if !b.closed {
		_, allEvidence := item.evidenceLine(d.budget / 2)
		foot = item.controls(r, item.waits(), item.whole, item.whole && !item.edited(), rowExtras{grant: d.extra, evidence: item.whole && !allEvidence})
	} else if !item.moved && !b.bare {
		// The outcome takes about the space that the buttons did, so the next card does not slide up.
		item.now.drawEvents(&rich, d.budget/2)
		item.now.drawDifferences(&rich, d.budget/2)
		foot = append(foot, kit.SmallMarkup(timeMarkup(r)))
	}
	item.blocks = append(rich.Blocks(), foot...)
}

// drawItem adds what no decision changes, and reports whether that is the whole call.
func (b *batch) drawItem(to *kit.Rich, item batchItem, d detail) (whole bool) {
	budget := max(min(d.budget, nameBytes), shortNameBytes)
	name, named := target(item.Request, budget)
	if item.Agent != b.first.Agent {
		name, named = identity(item.Request, budget)
	}
	if b.sharedTool {
		name = nil
		_, named = toolName(item.Request)
	} else if risk := plainRisk(item.Request); risk != "" {
		name = name.Text(" · " + risk)
	}
	if item.Requester != b.first.Requester && item.Requester != "" {
		name = name.Then(requesterAsText(item.Request)) // one card pings one requester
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

func plainRisk(r *request.Request) string { return strings.ReplaceAll(riskMarkup(r), "*", "") }

// drawShared adds what the requests have in common, and reports whether it fits.
func (b *batch) drawShared(to *kit.Rich) (whole bool) {
	const reasonBytes = 800
	if len(b.shared) > 0 {
		to.Line(kit.Text("The same in each:"))
	}
	for _, argument := range b.shared {
		argument.Row().Draw(to)
	}
	reasoned := !b.sharedReason || b.first.drawReason(to, reasonBytes)
	agent, named := askedBy(b.first.Request)
	to.Line(agent.Then(b.mentions.requester(b.first.Request)).Then(verification(b.first.Request)))
	return reasoned && named
}

func (b *batch) message() Message {
	var open []*request.Request
	var body []slack.Block
	for _, item := range b.items {
		if item.waits() {
			open = append(open, item.shown)
		}
		if item.number == 1 || !b.bare && details[item.detail].extra {
			body = append(body, slack.NewDividerBlock())
		}
		body = append(body, item.blocks...)
	}

	var shared, footer kit.Rich
	var small []slack.Block
	if !b.bare {
		b.drawShared(&shared)
		small = smallPrint(b.explainButtons(), b.finePrint())
	}
	b.smallBlocks = len(small)
	lead, pings := "Nothing is waiting", ""
	var status []slack.Block
	if len(open) == 0 {
		status = []slack.Block{kit.Markup("*" + b.outcomes() + "*\nNothing is waiting here")}
	} else {
		var waiting kit.Line
		if waiting, pings = b.mentions.waitingFor(open...); !b.bare {
			footer.Line(waiting) // below the buttons, since its length changes with the votes
		}
		var risk string
		if b.sharedTool {
			risk = riskMarkup(b.first.Request)
		}
		lead = fmt.Sprintf("%d of %d waiting for a decision", len(open), len(b.items))
		status = []slack.Block{kit.Markup(joinPresent("\n", "⏳ *"+lead+"*", risk)), kit.SmallMarkup(timeMarkup(slices.MinFunc(open, byDeadline)))}
	}
	return Message{
		Text: joinPresent(" · ", kit.Push(b.title, headlineBytes), lead, kit.Push(shortName(b.first.Agent), pushBytes)) + pings,
		Blocks: slices.Concat(
			[]slack.Block{kit.Header(kit.Clip(b.title, nameBytes))}, shared.Blocks(), status, body, b.approveAll(), b.reading(), footer.Blocks(), small,
		),
	}
}

// outcomes counts the rows by where they stand: "✅ 2 succeeded, 🚫 1 rejected".
func (b *batch) outcomes() string {
	words := lists.Map(b.items, func(item batchItem) statusWords {
		if item.moved {
			return statusWords{icon: "↪️", label: "Moved"}
		}
		return statusOf(item.shown)
	})
	return lists.Join(groupBy(words, func(s statusWords) string { return s.label }), ", ", func(same []statusWords) string {
		return fmt.Sprintf("%s %d %s", same[0].icon, len(same), strings.ToLower(same[0].label))
	})
}

// reading offers what the agent had read. It made all the calls after that, so one button serves them all.
func (b *batch) reading() []slack.Block {
	if b.closed || b.bare {
		return nil
	}
	for _, item := range b.items {
		if !item.moved && len(item.Origin.Read) > 0 {
			return actions(controlOf(item.shown, OpenReading).button(readLabel))
		}
	}
	return nil
}

func (b *batch) explainButtons() string {
	var grant, reading string
	offersGrant := func(item batchItem) bool { return item.whole && details[item.detail].extra && grantable(item.Request) }
	if i := slices.IndexFunc(b.items, offersGrant); i >= 0 && !b.closed {
		grant = explainGrant(b.items[i].Request)
	}
	if b.reading() != nil {
		reading = readExplanation
	}
	return joinPresent(" ", grant, reading)
}

// finePrint names the tool that the rows share, their rules, and each row's request.
func (b *batch) finePrint() string {
	const maxRules = 3
	var names, ids []string
	for _, item := range b.items {
		if rule := ruleName(item.Request); !slices.Contains(names, rule) && len(names) < maxRules {
			names = append(names, rule)
		}
		ids = append(ids, strconv.Itoa(item.number)+". "+shortName(item.ID))
	}
	if b.terse && !b.closed {
		ids = nil
	}
	if b.sharedTool {
		tool, _ := toolName(b.first.Request)
		names = slices.Insert(names, 0, tool)
	}
	return joinPresent("\n", joinPresent(" · ", names...), strings.Join(ids, "\n"))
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
	var covered []*call
	offered := false
	for _, item := range b.items {
		switch {
		case item.moved:
		case item.edited() && !item.waits():
		case item.edited() || !item.whole || !approvable(item.Request) || item.Gate.Risk == policy.HighStakes || item.Gate.RequireReason:
			leftOut = append(leftOut, strconv.Itoa(item.number))
		default:
			if offered = true; approvable(item.shown) {
				control.Items, covered = append(control.Items, Item{item.ID, item.Revision}), append(covered, item.call)
			}
		}
	}
	if !offered || len(b.items) < 2 || b.closed {
		return nil
	}
	button := idleButton()
	if len(control.Items) > 0 {
		button = control.button("Approve all").WithStyle(slack.StylePrimary)
	}
	blocks := append([]slack.Block{slack.NewDividerBlock()}, actions(button)...)
	var note string
	if len(covered) > 0 && !b.terse {
		note = "Approve all covers: " + kit.Clip(addUp(covered), titleBytes) + "."
	}
	if len(leftOut) > 0 {
		note = joinPresent(" ", note, "Approve all leaves out "+strings.Join(leftOut, ", ")+". Each takes a decision of its own.")
	}
	return append(blocks, smallPrint(note)...)
}
