package blocks

import (
	"cmp"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks/internal/form"
	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
	"github.com/gatepost-bot/gatepost/blocks/internal/layout"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
)

// The ids of inputs. Like a Control, an open modal can outlive a release.
const (
	reasonBlock  = "reason"
	grantBlock   = "grant"
	choiceBlock  = "choice"
	messageBlock = "message"
)

const (
	maxReason = 2000
	// reminderBytes is how much of a call is repeated in a modal that does not approve it.
	reminderBytes = 3000
)

// ModalState is what Slack reports of the modal that a person clicked in or submitted.
type ModalState struct {
	Submit struct{ Text string } `json:"submit"`
	Blocks []shownBlock          `json:"blocks"`
}

type shownBlock struct {
	Type string `json:"type"`
	ID   string `json:"block_id"`
}

// LastInput is the block id of the modal's last input, or "".
func (s ModalState) LastInput() (id string) {
	for _, block := range s.Blocks {
		if block.Type == "input" {
			id = block.ID
		}
	}
	return id
}

// Submission is what a person entered in a modal.
type Submission struct {
	// Message is their reason, or their response.
	Message string
	// Grant is set when, in Review, they also allowed similar calls.
	Grant bool
	// Args are the whole arguments after an edit.
	Args json.RawMessage
	// Complete is set when the Edit form showed everything. Only then may saving
	// count as the editor's vote.
	Complete bool
}

// NoticeModal tells a person something, literally, and has nothing to submit.
func NoticeModal(title, text string) slack.ModalViewRequest {
	view := modal("", Plain(text).Blocks)
	view.Title = kit.Plain(mask.Line(title), kit.MaxTitle)
	return view
}

// RejectModal asks for the reason of a rejection.
func RejectModal(r *request.Request) slack.ModalViewRequest {
	c := prepare(r)
	var body kit.Rich
	c.drawArguments(&body, reminderBytes)
	c.drawEdits(&body, reminderBytes/2)
	k := kindOf(r)
	reason := textInput(reasonBlock, k.rejection, k.rejectionHint, maxReason)
	reason.Optional = !r.Gate.RequireReason && (!isReserved(r) || k.wantsAnswer) // a draft goes back with feedback
	return controlOf(r, SubmitReject).modal(k.reject, k.reject, slices.Concat(c.modalHeading(), body.Blocks(), []slack.Block{reason}))
}

func modal(title string, blocks []slack.Block) slack.ModalViewRequest {
	return slack.ModalViewRequest{Type: slack.VTModal, Title: kit.Label(title), Close: kit.Label("Close"), Blocks: slack.Blocks{BlockSet: blocks}}
}

func (c Control) modal(title, submit string, blocks []slack.Block) slack.ModalViewRequest {
	view := modal(title, blocks)
	view.Submit, view.Close = kit.Label(submit), kit.Label("Cancel")
	view.CallbackID, view.PrivateMetadata = c.name(), c.value()
	return view
}

// modalHeading says which request a modal is about.
func (c *call) modalHeading() []slack.Block {
	const cautionBytes = 400
	who, _ := identity(c.Request, nameBytes)
	var rich kit.Rich
	rich.Line(who.Then(Mentions(nil).requester(c.Request)))
	c.drawCautions(&rich, cautionBytes)
	return append([]slack.Block{kit.Header(c.title()), kit.SmallMarkup(joinPresent("\n", statusAndRiskMarkup(c.Request), deadlineMarkup(c.Request)))}, rich.Blocks()...)
}

func reasonInput(r *request.Request, hint string) slack.Block {
	return textInput(reasonBlock, "Your reason", hint, maxReason).WithOptional(!r.Gate.RequireReason)
}

func textInput(blockID, label, hint string, maxLength int) *slack.InputBlock {
	element := slack.NewPlainTextInputBlockElement(nil, form.ActionID).WithMultiline(true).WithMaxLength(maxLength)
	return slack.NewInputBlock(blockID, kit.Label(label), kit.Label(hint), element)
}

// ReadReason reads a submitted RejectModal or ReviewModal, or returns its errors by block id.
func ReadReason(r *request.Request, state *slack.ViewState) (Submission, map[string]string) {
	reason := typedIn(state, reasonBlock)
	if reason == "" && r.Gate.RequireReason {
		return Submission{}, map[string]string{reasonBlock: "This rule needs a reason."}
	}
	return Submission{Message: reason, Grant: len(valuesOf(state)[grantBlock][form.ActionID].SelectedOptions) > 0}, nil
}

func typedIn(state *slack.ViewState, blockID string) string {
	return strings.TrimSpace(valuesOf(state)[blockID][form.ActionID].Value)
}

func valuesOf(state *slack.ViewState) map[string]map[string]slack.BlockAction {
	return cmp.Or(state, &slack.ViewState{}).Values
}

// pageBytes leaves a whole page small enough to travel in a Socket Mode
// acknowledgement, which holds 20 kB.
const pageBytes = 12_000

// pageID is the id of a block on that page, by which a click shows what page was read.
// It holds a checksum of all the pages. If a new policy or release changes them, or the evidence arrives, the reader starts again.
func (c *call) pageID(page int) string {
	contents := fmt.Append(nil, c.ID, c.Revision, c.pages())
	if c.AwaitsPreviews() {
		contents = append(contents, fetchingLine...)
	}
	return fmt.Sprintf("page.%d.%08x", page, crc32.ChecksumIEEE(contents))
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
	if page == 0 {
		blocks = append(blocks, c.evidenceBlocks(2*eventBytes)...)
	}
	blocks = slices.Concat(blocks, body.Blocks(), pager(controlOf(r, TurnPage), page, last+1))

	control, submit := controlOf(r, SubmitReview), kindOf(r).approve
	if r.Status == request.Unknown {
		control.Verb, submit = SubmitRetry, "Run it again"
	}
	if page < last || r.AwaitsPreviews() || !approvable(r) && r.Status != request.Unknown {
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
