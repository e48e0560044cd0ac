package blocks

import (
	"fmt"
	"slices"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
	"github.com/gatepost-bot/gatepost/blocks/internal/sheet"
)

const readLabel = "What it read"

// callers names the agents that led to the one that asked, nearest first.
func callers(r *approvals.Request) kit.Line {
	const most = 4
	chain := r.Origin.Chain
	if n := len(chain); n > 0 && chain[n-1] == r.Agent {
		chain = chain[:n-1]
	}
	var line kit.Line
	for i, agent := range slices.Backward(chain) {
		if len(chain)-i > most {
			return line.Text(andMore(i + 1))
		}
		line = line.Text(", called by ").Code(shortName(agent))
	}
	return line
}

// ReadingModal shows one page, counted from 0, of what the agent had read before
// it asked. It has nothing to submit.
func ReadingModal(r *approvals.Request, page int) slack.ModalViewRequest {
	c := prepare(r)
	var rows []sheet.Row
	for i, text := range r.Origin.Read {
		if shown := c.masked([]byte(text)); shown != "" {
			rows = append(rows, sheet.Row{Name: fmt.Sprintf("%d of %d", i+1, len(r.Origin.Read)), Value: shown, Boxed: true})
		}
	}
	pages := sheet.Pages(rows, pageBytes)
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
		c.modalHead(), []slack.Block{slack.NewDividerBlock(), kit.Markup(lead)}, body.Blocks(), pager(controlOf(r, OpenReading), page, len(pages)),
	))
}
