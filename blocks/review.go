package blocks

import (
	"fmt"
	"slices"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
	"github.com/gatepost-bot/gatepost/blocks/internal/sheet"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
)

// pageBytes leaves a whole page small enough to travel in a Socket Mode
// acknowledgement, which holds 20 kB.
const pageBytes = 12_000

// ReviewModal shows one page, counted from 0, of everything that a request holds.
// A page that does not exist gives the nearest that does. Submitting it approves a
// pending request, or votes to run an unknown one again; otherwise it is read-only.
func ReviewModal(r *approvals.Request, page int) slack.ModalViewRequest {
	c := prepare(r)
	pages := sheet.Pages(c.allRows(), pageBytes)
	page = max(0, min(page, len(pages)-1))

	var body kit.Rich
	for _, row := range pages[page] {
		row.Draw(&body)
	}
	if page == 0 && len(c.arguments) == 0 {
		body.Line(kit.Text("No arguments."))
	}
	blocks := append(c.modalHead(), slack.NewDividerBlock())
	if len(pages) > 1 {
		position := fmt.Sprintf("*Page %d of %d.* A decision covers every page.", page+1, len(pages))
		blocks = append(blocks, kit.Markup(position))
	}
	blocks = slices.Concat(blocks, body.Blocks(), pager(controlOf(r, TurnPage), page, len(pages)))

	control, submit := controlOf(r, SubmitReview), voiceOf(r).approve
	switch {
	case r.Status == approvals.Unknown:
		control.Verb, submit = SubmitRetry, "Run it again"
	case !approvable(r):
		return modal("Review", blocks)
	}
	blocks = append(blocks, slack.NewDividerBlock(), reasonInput(r, "Why you approve. It goes on the record."))
	if grantable(r) {
		blocks = append(blocks, grantInput(r))
	}
	return control.modal("Review", submit, blocks)
}

// allRows is the arguments in full, with whatever else a card may have shortened.
func (c *call) allRows() []sheet.Row {
	var rows []sheet.Row
	// An argument's name is quoted if it has a space, so none can pass for these.
	add := func(name, text string) { rows = append(rows, sheet.Row{Name: name, Value: text, Boxed: true}) }
	for _, name := range [][2]string{{"agent", c.Agent}, {"tool", c.Tool}, {"server", c.Server}} {
		if shown := mask.Name(name[1]); kit.Cost(shown) > nameBytes {
			add("The "+name[0]+"'s full name", shown)
		}
	}
	text, others := c.draft()
	if text != "" {
		add("The agent's text", text)
	}
	rows = append(rows, sheet.Rows(others)...)
	if c.Undoes != nil {
		rows = append(rows, c.reviewedRows()...)
	}
	if c.reason != "" {
		add("The agent's reason", c.reason)
	}
	for _, change := range c.changes {
		if change.Before != nil {
			row := change.Before.Row()
			row.Name = "Before the edit, " + row.Name
			rows = append(rows, row)
		}
	}
	return rows
}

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

func grantInput(r *approvals.Request) slack.Block {
	option := slack.NewOptionBlockObject(grantBlock, kit.Label(grantLabel(r)), nil)
	hint := kit.Label("The same agent may then use this tool, with any arguments that fall under the same rule, without asking.")
	input := slack.NewInputBlock(grantBlock, kit.Label("From now on"), hint, slack.NewCheckboxGroupsBlockElement(inputAction, option))
	input.Optional = true
	return input
}

// ReadReview reads a submitted ReviewModal, or returns its errors by block id.
func ReadReview(r *approvals.Request, state *slack.ViewState) (Submission, map[string]string) {
	submission, problems := readReason(r, state)
	if problems == nil {
		submission.Grant = len(valuesOf(state)[grantBlock][inputAction].SelectedOptions) > 0
	}
	return submission, problems
}
