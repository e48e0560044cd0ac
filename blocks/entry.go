package blocks

import (
	"cmp"
	"slices"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
	"github.com/gatepost-bot/gatepost/blocks/internal/layout"
	"github.com/gatepost-bot/gatepost/internal/base/figures"
)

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
	// shapeOnly draws its evidence as dashes, where that is not of the arguments shown, or not for these readers.
	shapeOnly bool
}

func newEntry(r *request.Request) entry {
	now := prepare(r)
	undecided, asked := *r, *now
	undecided.Status, undecided.Deadline = request.Pending, r.CreatedAt
	undecided.Votes, undecided.Stage, undecided.Level, undecided.Attempts = nil, 0, 0, 0
	undecided.Decision, undecided.Result, undecided.Note = nil, nil, ""
	asked.Request = &undecided
	return entry{call: &asked, now: now, outline: layout.Compact(inReadingOrder(now.arguments))}
}

// drawCall adds the call, its reason as drawReason has it, and its edits, and reports whether each fits in budget.
func (e entry) drawCall(to *kit.Rich, budget int, drawReason func(*kit.Rich, int) bool) (whole bool) {
	if e.Erased() {
		to.Box(erasedLine)
		return true
	}
	excerpt, listed := kit.Excerpt(e.outline, budget, entryLines)
	to.Box(excerpt)
	evidence, _ := e.evidenceLine(budget / 2)
	if e.shapeOnly {
		evidence = visible.ReplaceAllString(evidence, "-")
	}
	to.Line(kit.Text(evidence))
	whole = all(listed, !e.lacksEvidence(), e.drawMeta(to, budget), drawReason(to, budget), e.drawEdits(to, budget))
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

// rowExtras says which of the buttons that a row can do without it has.
type rowExtras struct{ grant, reading, evidence bool }

// buttonLines puts a request's buttons on lines that a phone does not wrap.
func buttonLines(r *request.Request, whole bool, extras rowExtras) [][]*slack.ButtonBlockElement {
	main := buttons(r, whole, false)
	more := slices.DeleteFunc(buttons(r, whole, extras.grant)[len(main):], func(button *slack.ButtonBlockElement) bool {
		return !extras.reading && button.ActionID == controlOf(r, OpenReading).name()
	})
	return slices.AppendSeq(slices.Collect(slices.Chunk(main, buttonsPerLine)), slices.Chunk(more, 1))
}

// controls draws the buttons of r, or its outcome if it does not wait for the reader,
// and fills up to as many lines as the row had before any vote. r may be nil.
// whole says that the row shows all of the entry, and mayApprove that r can be approved from it.
func (e entry) controls(r *request.Request, waits, whole, mayApprove bool, extras rowExtras) (blocks []slack.Block) {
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
		blocks = append(blocks, actions(idleButton())...)
	}
	if extras.evidence && r != nil {
		blocks = append(blocks, evidenceActions(r, seeEvidence)...)
	} else if extras.evidence {
		blocks = append(blocks, actions(idleButton())...)
	}
	return blocks
}
