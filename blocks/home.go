package blocks

import (
	"slices"
	"strings"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
	"github.com/gatepost-bot/gatepost/internal/base/figures"
)

// With 4 blocks for a waiting request and 2 for the others, these keep the Home
// tab within Slack's 100.
const (
	homeWaiting = 15
	homeGrants  = 8
	homeRecent  = 7
	homeFrozen  = 10
)

// Inbox is what one person sees on the Home tab, in the order given. It shows
// the first 15 waiting requests, 8 grants and 7 recent requests.
type Inbox struct {
	// Waiting are the requests that they can decide, of Total in all.
	Waiting []*approvals.Request
	Total   int
	Grants  []approvals.Grant
	Recent  []*approvals.Request
	// Frozen names the agents that are frozen. AllFrozen means every agent.
	Frozen    []string
	AllFrozen bool
}

// Home draws a person's inbox.
func Home(inbox Inbox) slack.HomeTabViewRequest {
	blocks := inbox.frozenBanner()
	waiting, total := inbox.Waiting[:min(len(inbox.Waiting), homeWaiting)], max(inbox.Total, len(inbox.Waiting))
	if total == 0 {
		blocks = append(blocks, kit.Header("Nothing is waiting for you"),
			kit.Markup("When an agent needs a decision that you can make, it appears here. `/gatepost help` lists the commands."))
	} else {
		blocks = append(blocks, kit.Header(figures.Count(total, "request")+" waiting for you"))
	}
	for _, r := range waiting {
		blocks = append(blocks, homeEntry(newEntry(r))...)
	}
	if left := total - len(waiting); left > 0 {
		blocks = append(blocks, kit.Small("… "+figures.Count(left, "more request")+" will appear as you decide these."))
	}
	if len(inbox.Grants) > 0 {
		blocks = slices.Concat(blocks, []slack.Block{kit.Header("Your grants")}, grantList(inbox.Grants, homeGrants))
	}
	if len(inbox.Recent) > 0 {
		blocks = append(blocks, kit.Header("Recent decisions"))
	}
	for _, r := range inbox.Recent[:min(len(inbox.Recent), homeRecent)] {
		blocks = append(blocks, listing(r)...)
	}
	return slack.HomeTabViewRequest{Type: slack.VTHomeTab, Blocks: slack.Blocks{BlockSet: blocks}}
}

func (inbox Inbox) frozenBanner() []slack.Block {
	who := "every agent"
	if !inbox.AllFrozen {
		var names []string
		for _, agent := range inbox.Frozen[:min(len(inbox.Frozen), homeFrozen)] {
			names = append(names, shortName(agent))
		}
		if len(names) == 0 {
			return nil
		}
		who = strings.Join(names, ", ") + andMore(len(inbox.Frozen)-homeFrozen)
	}
	return kit.Bold("🧊 Frozen: " + who + ".").Text(" Their calls do not run, even if approved, until an admin uses /gatepost unfreeze.").Blocks()
}

func homeEntry(e entry) []slack.Block {
	const argumentBytes, textBytes = 1500, 1200
	var rich kit.Rich
	who, named := identity(e.Request, nameBytes)
	rich.Line(kit.Bold(e.title())).Line(who.Then(Mentions(nil).requester(e.Request)))
	listed := e.drawOutline(&rich, argumentBytes)
	whole := e.drawReason(&rich, textBytes) && listed && named
	e.drawHistory(&rich, textBytes/2)
	return slices.Concat(
		rich.Blocks(),
		[]slack.Block{kit.SmallMarkup(joinPresent("\n", standingMarkup(e.Request), joinPresent("  ·  ", deadlineMarkup(e.Request), cardLink(e.Request))))},
		actions(buttons(e.Request, whole, true)...),
		[]slack.Block{slack.NewDividerBlock()},
	)
}
