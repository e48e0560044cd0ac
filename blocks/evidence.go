package blocks

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
	"github.com/gatepost-bot/gatepost/blocks/internal/layout"
	"github.com/gatepost-bot/gatepost/internal/base/figures"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
)

const (
	// A card shows at most mostPieces pieces of evidence, and leadLines lines of each.
	mostPieces = 4
	leadLines  = 8
	// sharedBytes is how much of a changed line is shown before the place where it changed.
	sharedBytes = 60

	seeEvidence = "See all the evidence"
	// Nothing that is drawn with fetchingLine approves, since it may still be on a screen once the evidence has come.
	fetchingLine = "⏳ Gatepost is fetching the evidence. You can approve once it is on the card."
)

// piece is evidence that has been masked for drawing.
type piece struct {
	request.Evidence
	name, text string
	lead       layout.Lead
}

// changedPiece is a piece that was different at the claim. Its rows say how.
type changedPiece struct {
	name string
	rows []layout.Row
}

// shownEvidence is all of a request's evidence. Failures come first, so that no other piece can push one off a card.
type shownEvidence struct {
	pieces  []piece
	changes []changedPiece
}

func (c *call) maskEvidence() (shown shownEvidence) {
	pieces := lists.Map(c.Evidence(), c.maskPiece)
	for _, difference := range c.Differences {
		before := pieces[difference.Index]
		shown.changes = append(shown.changes, changedPiece{kit.Clip(before.name, shortNameBytes), differenceRows(before, c.maskPiece(difference.Now))})
	}
	failed := slices.DeleteFunc(slices.Clone(pieces), func(p piece) bool { return !p.Failed() })
	shown.pieces = slices.Concat(failed, slices.DeleteFunc(pieces, piece.Failed))
	return shown
}

func (c *call) maskPiece(e request.Evidence) piece {
	knowing := *c
	knowing.echoes = c.echoes.With(e.Secrets)
	p := piece{Evidence: e, name: mask.OneLine(c.prose(e.Name))}
	if e.Query != nil {
		p.name = cmp.Or(p.name, mask.Name(e.Query.Tool))
	}
	if text, isText := layout.AsString(e.Value); isText {
		p.text = knowing.masked([]byte(text))
	} else {
		p.text = knowing.masked(e.Value)
	}
	if p.text == "" && !p.Failed() {
		p.text = mask.Mark("empty")
	}
	p.lead = layout.LeadOf(p.text)
	return p
}

// heading says whose word the piece is. That comes before its name, which the caller may have chosen.
func (p piece) heading() kit.Line {
	name := kit.Clip(p.name, nameBytes)
	switch {
	case p.Query == nil:
		return kit.Text("📎 From the caller, not checked by Gatepost: ").Code(name)
	case p.Failed():
		return kit.Text("⚠️ ").Bold("Preview failed").Text(": Gatepost could not look up ").Bold(name).Text(". " + kit.Clip(mask.Line(p.Failure), nameBytes))
	default:
		return kit.Text("🔎 Looked up by Gatepost: ").Bold(name)
	}
}

// drawText puts a sentence behind a bar, where a phone wraps it, and lines in a box.
func drawText(to *kit.Rich, text string) {
	if strings.Contains(text, "\n") {
		to.Box(text)
	} else {
		to.Quote(text)
	}
}

// evidenceBlocks show the lead of each piece, in about budget bytes of text, and a button for the rest.
func (c *call) evidenceBlocks(budget int) []slack.Block {
	pieces := c.evidence().pieces
	var rich kit.Rich
	if c.AwaitsPreviews() {
		rich.Line(kit.Text(fetchingLine))
	}
	listed := pieces[:min(len(pieces), mostPieces, 1+budget/shortNameBytes)]
	whole := len(listed) == len(pieces)
	for _, p := range listed {
		lead, fits := p.lead.Fit(max(min(budget/len(listed), kit.MaxExcerpt), shortNameBytes), leadLines)
		drawText(rich.Line(p.heading()), lead)
		whole = whole && fits && kit.Cost(p.name) <= nameBytes
	}
	if left := len(pieces) - len(listed); left > 0 {
		rich.Line(kit.Text("… and " + figures.Count(left, "more piece") + " of evidence"))
	}
	blocks := append(rich.Blocks(), smallPrint(c.evidenceNote())...)
	if !whole {
		blocks = append(blocks, evidenceActions(c.Request, seeEvidence)...)
	}
	return append(blocks, c.differenceBlocks(budget)...)
}

// evidenceNote says how far the evidence still holds when the call runs.
func (c *call) evidenceNote() string {
	pieces := c.evidence().pieces
	var loose []string
	for _, p := range pieces {
		if !p.Pinned {
			loose = append(loose, kit.Clip(p.name, shortNameBytes))
		}
	}
	var note string
	switch {
	case !c.Open() || len(loose) == len(pieces):
	case loose == nil:
		note = "If this changes in the meantime, the request is cancelled."
	default:
		note = "If this changes in the meantime, the request is cancelled. Not checked again: " +
			strings.Join(loose[:min(len(loose), mostPieces)], ", ") + andMore(len(loose)-mostPieces) + "."
	}
	if c.Revision > 1 && len(c.Attachments) > 0 {
		note = joinPresent(" ", note, "What the caller attached is from before the edit.")
	}
	return note
}

// evidenceLine is the lead of the first piece on one line, for a row of a list. It reports whether that is all of the evidence.
func (c *call) evidenceLine(budget int) (line string, whole bool) {
	pieces := c.evidence().pieces
	if c.Ledger.PreviewsDue && !c.Erased() {
		return "⏳ No evidence yet", len(pieces) == 0
	} else if len(pieces) == 0 {
		return "", true
	}
	p, more := pieces[0], andMore(len(pieces)-1)
	if p.Failed() {
		return "⚠️ Preview failed: " + kit.Clip(p.name, shortNameBytes) + more, false
	}
	source := "🔎 Looked up: "
	if p.Query == nil {
		source = "📎 From the caller: "
	}
	lead, whole := p.lead.Fit(max(budget, shortNameBytes), leadLines)
	return source + strings.ReplaceAll(lead, "\n", " · ") + more, whole && more == ""
}

// lacksEvidence reports whether a preview has failed or has yet to arrive. Such a call is not approved in passing, from a row of a list.
func (c *call) lacksEvidence() bool {
	return c.Ledger.PreviewsDue || slices.ContainsFunc(c.Previews, request.Evidence.Failed)
}

// differenceBlocks show what had changed at the claim, in about budget bytes of text, and a button for the rest.
func (c *call) differenceBlocks(budget int) []slack.Block {
	var rich kit.Rich
	if c.drawDifferences(&rich, budget) {
		return rich.Blocks()
	}
	return append(rich.Blocks(), evidenceActions(c.Request, "See all that changed")...)
}

// drawDifferences adds what had changed at the claim, and reports whether all of it fits in budget.
func (c *call) drawDifferences(to *kit.Rich, budget int) (whole bool) {
	changes := c.evidence().changes
	listed := changes[:min(len(changes), mostPieces, 1+budget/nameBytes)]
	whole = len(listed) == len(changes)
	for _, change := range listed {
		to.Line(kit.Bold("What changed").Text(" in ").Code(change.name))
		for _, row := range change.rows {
			excerpt, fits := kit.Excerpt(row.Value, max(min(budget/(2*len(listed)), kit.MaxExcerpt), shortNameBytes), leadLines)
			drawText(to.Line(kit.Text(row.Name+":")), excerpt)
			whole = whole && fits
		}
	}
	return whole
}

func differenceRows(before, after piece) (rows []layout.Row) {
	add := func(name, text string) {
		if text != "" {
			rows = append(rows, layout.Row{Name: name, Value: text, Boxed: true})
		}
	}
	switch was, now := layout.ChangedLines(before.text, after.text, sharedBytes); {
	case after.Failed():
		add("Now it fails", joinPresent("\n", mask.Line(after.Failure), after.text))
		add("Before", before.text)
	case strings.TrimSpace(was+now) == "":
		add("Not visible here", "It changed only in what is masked, or in white space.")
	case was == "":
		add("New since", now)
	case now == "":
		add("Gone since", was)
	default:
		add("Before", was)
		add("Now", now)
	}
	return rows
}

func evidenceActions(r *request.Request, label string) []slack.Block {
	return actions(controlOf(r, OpenEvidence).button(label))
}

// EvidenceModal shows one page, counted from 0, of a request's evidence in full. What has changed comes first.
func EvidenceModal(r *request.Request, page int) slack.ModalViewRequest {
	c := prepare(r)
	var rows []layout.Row
	for _, change := range c.evidence().changes {
		for _, row := range change.rows {
			row.Note = "what changed in " + change.name
			rows = append(rows, row)
		}
	}
	for _, p := range c.evidence().pieces {
		row := layout.Row{Name: "From the caller, not checked by Gatepost", Note: p.name, Value: p.text, Boxed: true}
		if p.Query != nil {
			row.Name, row.Note = p.name, fmt.Sprintf("looked up by Gatepost with %s on %s", shortName(p.Query.Tool), shortName(p.Query.Server))
		}
		if p.Failed() {
			row.Note, row.Value = "preview failed", joinPresent("\n", mask.Line(p.Failure), p.text)
		}
		rows = append(rows, row)
	}
	pages := layout.Pages(rows, pageBytes)
	page = max(0, min(page, len(pages)-1))

	var body kit.Rich
	switch {
	case r.Erased():
		body.Line(kit.Text(erasedLine))
	case r.AwaitsPreviews():
		body.Line(kit.Text(fetchingLine))
	case len(rows) == 0:
		body.Line(kit.Text("This call has no evidence."))
	case len(pages) > 1:
		body.Line(kit.Bold(fmt.Sprintf("Page %d of %d.", page+1, len(pages))))
	}
	for _, row := range pages[page] {
		row.Draw(&body)
	}
	blocks := slices.Concat([]slack.Block{kit.Header(c.title())}, body.Blocks(), pager(controlOf(r, OpenEvidence), page, len(pages)))
	if r.Open() {
		blocks = append(blocks, actions(controlOf(r, OpenReview).button("Review the call"))...)
	}
	return modal("Evidence", blocks)
}
