package blocks

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
	"github.com/gatepost-bot/gatepost/internal/base/figures"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
)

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
	rich.Line(kit.Text(state)).Line(kit.Bold(e.title())).Line(who.Then(Mentions(nil).requester(r)))
	whole := all(named, e.drawCall(&rich, entryBudget, e.drawReason))
	return slices.Concat(
		[]slack.Block{slack.NewDividerBlock()},
		rich.Blocks(),
		[]slack.Block{kit.SmallMarkup(joinPresent("\n", timeMarkup(r), joinPresent("  ·  ", riskMarkup(e.Request), cardLink(r))))},
		e.controls(r, row.Waits, whole, whole && mayApprove, true),
	)
}
