package blocks

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
)

// cardBudgets are tried in turn until a card fits. Each has a Cost for the
// arguments, and one for each other text.
var cardBudgets = []struct{ arguments, text int }{{6000, 1200}, {4000, 1200}, {4000, 400}, {1500, 200}, {0, 0}}

// Card shows a request as it stands, with the controls that its status allows.
func Card(r *request.Request, mentions Mentions) Message {
	message, _ := prepare(r).card(mentions, messageBytes)
	return message
}

// card draws the fullest card within limit bytes, and reports whether it shows the whole request.
func (c *call) card(mentions Mentions, limit int) (message Message, whole bool) {
	waiting, pings := mentions.waitingFor(c.Request)
	for _, budget := range cardBudgets {
		var body, reason, history kit.Rich
		who, named := identity(c.Request, nameBytes)
		whole = all(named, c.drawArguments(&body, budget.arguments), c.drawMeta(&body, budget.text),
			c.drawReason(&reason, budget.text), c.drawEdits(&history, budget.text))
		c.drawEvents(&history, budget.text)
		c.drawCautions(&history, budget.text)
		history.Line(waiting)

		blocks := slices.Concat(
			[]slack.Block{kit.Header(c.title())},
			statusBlocks(joinPresent("\n", statusAndRiskMarkup(c.Request), absenceMarkup(c.Request), grantMarkup(c.Request)), deadlineMarkup(c.Request)),
			who.Then(mentions.requester(c.Request)).Blocks(),
			body.Blocks(),
			reason.Blocks(),
			history.Blocks(),
			actions(c.choiceButtons(whole)...),
			actions(buttons(c.Request, whole, true)...),
			[]slack.Block{kit.Small(joinPresent(" ", omissionNote(c.Request, whole), finePrint(c.Request)))},
		)
		if kit.Size(blocks) <= limit {
			return Message{Text: c.push() + pings, Blocks: blocks}, whole
		}
	}
	return FallbackCard(c.Request), false
}

// all is && for parts that must each be drawn, whether or not the earlier ones fit.
func all(fit ...bool) bool { return !slices.Contains(fit, false) }

// Fits reports whether a card or a row can show the whole request. If neither
// can, only Review approves it, whatever button is sent.
func Fits(r *request.Request) bool {
	e := newEntry(r)
	if _, named := identity(r, nameBytes); named && e.drawCall(new(kit.Rich), entryBudget, e.drawReason) {
		return true
	}
	_, whole := e.now.card(nil, messageBytes)
	return whole
}

// omissionNote says where to find what a card leaves out, or is "".
func omissionNote(r *request.Request, whole bool) string {
	switch {
	case whole:
		return ""
	case r.Open():
		return "Not everything fits here. Review shows all of it."
	default:
		return "Not everything fits here. For all of it, use /gatepost show with the id below.\n"
	}
}

// push is the card in one line, for a push notification.
func (c *call) push() string {
	q, _ := c.question()
	draft, _ := c.draft()
	text := statusOf(c.Request).label + ": " + kit.Push(summary(c.Request), pushBytes)
	if detail := cmp.Or(c.headline, q.text, draft, c.shortArguments()); detail != "" {
		text += " (" + kit.Push(detail, headlineBytes) + ")"
	}
	if c.Open() && !isReserved(c.Request) {
		text += ". " + risk(c.Request)
	}
	return text + "."
}

// shortArguments lists the first few arguments that are short enough to read in passing.
func (c *call) shortArguments() string {
	const most = 3
	var short []string
	for _, argument := range c.own {
		if len(short) < most && len(argument.Masked.JSON) <= shortNameBytes {
			if row := argument.Row(); !row.Boxed {
				short = append(short, kit.Clip(row.Name, shortNameBytes)+": "+row.Value)
			}
		}
	}
	if len(short) == 0 {
		return ""
	}
	return strings.Join(short, ", ") + andMore(len(c.own)-len(short))
}

// MovedCard replaces a card whose request went on to other approvers. It shows no
// arguments, as they are now another audience's.
func MovedCard(r *request.Request) Message {
	what := pastSummary(r)
	return Message{
		Text: "Moved to other approvers: " + kit.Push(what, pushBytes) + ".",
		Blocks: []slack.Block{
			kit.Header(what),
			kit.Markup(joinPresent("  ·  ", "↪️ *Moved*: it now falls to other approvers", cardLink(r))),
			kit.Small(finePrint(r)),
		},
	}
}

var unusual = regexp.MustCompile(`[^\w .-]`)

// FallbackCard is for when Slack refuses a Card. It holds only a few plain words
// and buttons, and the request is decided through Review.
func FallbackCard(r *request.Request) Message {
	what := unusual.ReplaceAllString(summary(r), "?")
	hint := ""
	if r.Open() {
		hint = "The details could not be shown here. Review shows all of them."
	}
	return Message{
		Text: statusOf(r).label + ": " + kit.Push(what, pushBytes) + ".",
		Blocks: slices.Concat(
			[]slack.Block{kit.Header(what), kit.Markup(joinPresent("\n", statusMarkup(r), hint))},
			actions(buttons(r, false, false)...),
			[]slack.Block{kit.Small(unusual.ReplaceAllString(shortName(r.ID), "?"))},
		),
	}
}
