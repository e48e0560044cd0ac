package blocks

import (
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks/internal/form"
	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
	"github.com/gatepost-bot/gatepost/blocks/internal/layout"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
)

// pageBytes leaves a whole page small enough to travel in a Socket Mode
// acknowledgement, which holds 20 kB.
const pageBytes = 12_000

// pageID is the id of a block on that page, by which a click shows what page was read.
// It holds a checksum of all the pages. If a new policy or release changes them, the reader starts again.
func (c *call) pageID(page int) string {
	return fmt.Sprintf("page.%d.%08x", page, crc32.ChecksumIEEE(fmt.Append(nil, c.ID, c.Revision, c.pages())))
}

// TurnTo returns page if the modal shows a page of Review next to it, and otherwise 0, so that none is skipped.
func (s ModalState) TurnTo(r *request.Request, page int) int {
	if c := prepare(r); s.shows(c.pageID(page-1)) || s.shows(c.pageID(page+1)) {
		return page
	}
	return 0
}

// EndsReview reports whether the modal is the last page of the request's Review.
func (s ModalState) EndsReview(r *request.Request) bool {
	c := prepare(r)
	hasPager := slices.ContainsFunc(s.Blocks, func(b shownBlock) bool { return b.Type == "actions" })
	return len(c.pages()) == 1 && !hasPager || s.shows(c.pageID(len(c.pages())-1))
}

func (s ModalState) shows(blockID string) bool {
	return slices.ContainsFunc(s.Blocks, func(b shownBlock) bool { return b.ID == blockID })
}

// ReviewModal shows one page, counted from 0, of everything that a request holds.
// A page that does not exist gives the nearest that does. Submitting the last page
// approves a pending request, or votes to run an unknown one again. Anything else is read-only.
func ReviewModal(r *request.Request, page int) slack.ModalViewRequest {
	const eventBytes = 600
	c := prepare(r)
	last := len(c.pages()) - 1
	page = max(0, min(page, last))

	var body kit.Rich
	body.Line(editedBy(r))
	if page == 0 {
		c.drawEvents(&body, eventBytes)
	}
	for _, row := range c.pages()[page] {
		row.Draw(&body)
	}
	if page == 0 && len(c.arguments) == 0 {
		body.Line(kit.Text("No arguments."))
	}
	blocks := append(c.modalHeading(), slack.NewDividerBlock())
	if last > 0 {
		position := fmt.Sprintf("Page %d of %d.", page+1, last+1)
		if r.Open() {
			position += " You decide on the last page, for all of them."
		}
		blocks = append(blocks, slack.NewSectionBlock(kit.Label(position), nil, nil, slack.SectionBlockOptionBlockID(c.pageID(page))))
	}
	blocks = slices.Concat(blocks, body.Blocks(), pager(controlOf(r, TurnPage), page, last+1))

	control, submit := controlOf(r, SubmitReview), kindOf(r).approve
	if r.Status == request.Unknown {
		control.Verb, submit = SubmitRetry, "Run it again"
	}
	if page < last || !approvable(r) && r.Status != request.Unknown {
		return modal("Review", blocks)
	}
	blocks = append(blocks, slack.NewDividerBlock(), reasonInput(r, "Why you approve. It goes on the record."))
	if grantable(r) {
		blocks = append(blocks, grantInput(r))
	}
	return control.modal("Review", submit, blocks)
}

// allRows is the arguments in full, with whatever else a card may have shortened.
func (c *call) allRows() []layout.Row {
	var rows []layout.Row
	// An argument's name is quoted if it has a space, so none can pass for these.
	add := func(name, text string) { rows = append(rows, layout.Row{Name: name, Value: text, Boxed: true}) }
	for _, name := range [][2]string{{"agent", c.Agent}, {"tool", c.Tool}, {"server", c.Server}} {
		if shown := mask.Name(name[1]); kit.Cost(shown) > nameBytes {
			add("The "+name[0]+"'s full name", shown)
		}
	}
	for _, change := range c.changes {
		rows = append(rows, change.Rows()...)
	}
	text, others := c.draft()
	if text != "" {
		add("The agent's text", text)
	}
	rows = append(rows, layout.Rows(others)...)
	if c.meta != "" {
		add(metaName, c.meta)
	}
	if c.Undoes != nil {
		rows = append(rows, c.reviewedRows()...)
	}
	if c.reason != "" {
		add("The agent's reason", c.reason)
	}
	return rows
}

// pager is the Previous and Next buttons.
func pager(turn Control, page, pages int) []slack.Block {
	var row []*slack.ButtonBlockElement
	if turn.Page = page - 1; turn.Page >= 0 {
		row = append(row, turn.button("Previous"))
	}
	if turn.Page = page + 1; turn.Page < pages {
		row = append(row, turn.button("Next"))
	}
	return actions(row...)
}

func grantInput(r *request.Request) slack.Block {
	option := slack.NewOptionBlockObject(grantBlock, kit.Label(grantLabel(r)), nil)
	hint := kit.Label("The same agent may then use this tool for the same requester, with any arguments that fall under the same rule, without asking.")
	return slack.NewInputBlock(grantBlock, kit.Label("From now on"), hint, slack.NewCheckboxGroupsBlockElement(form.ActionID, option)).WithOptional(true)
}

const readLabel = "What it read"

// ReadingModal shows one page, counted from 0, of what the agent had read before
// it asked. It has nothing to submit.
func ReadingModal(r *request.Request, page int) slack.ModalViewRequest {
	c := prepare(r)
	var rows []layout.Row
	for i, text := range r.Origin.Read {
		if shown := c.masked([]byte(text)); shown != "" {
			rows = append(rows, layout.Row{Name: fmt.Sprintf("%d of %d", i+1, len(r.Origin.Read)), Value: shown, Boxed: true})
		}
	}
	pages := layout.Pages(rows, pageBytes)
	page = max(0, min(page, len(pages)-1))

	var body kit.Rich
	if r.Origin.Model != "" {
		body.Line(kit.Text("Model ").Code(shortName(r.Origin.Model)))
	}
	for _, row := range pages[page] {
		row.Draw(&body)
	}
	lead := "The latest of what the agent had read before it asked, oldest first. Anyone may have written it."
	if len(pages) > 1 {
		lead += fmt.Sprintf(" *Page %d of %d.*", page+1, len(pages))
	}
	return modal(readLabel, slices.Concat(
		c.modalHeading(), []slack.Block{slack.NewDividerBlock(), kit.Markup(lead)}, body.Blocks(), pager(controlOf(r, OpenReading), page, len(pages)),
	))
}
