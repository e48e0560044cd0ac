package blocks

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
)

// rooms are the budgets that a card tries in turn until it fits: the first for
// its arguments, the second for each other text.
var rooms = []struct{ arguments, text int }{{6000, 1200}, {4000, 1200}, {4000, 400}, {1500, 200}, {0, 0}}

// Card shows a request as it stands, with the controls that its status allows.
func Card(r *approvals.Request, mentions Mentions) Message {
	message, _ := prepare(r).card(mentions, messageBytes)
	return message
}

func (c *call) card(mentions Mentions, limit int) (message Message, whole bool) {
	waiting, pings := mentions.waitingFor(c.Request)
	for _, room := range rooms {
		var body, reason, history kit.Rich
		who, named := identity(c.Request, nameBytes)
		whole = all(named, c.drawArguments(&body, room.arguments), c.drawMeta(&body, room.text),
			c.drawReason(&reason, room.text), c.drawEdits(&history, room.text))
		c.drawEvents(&history, room.text)
		c.drawCautions(&history, room.text)
		history.Line(waiting)
		var choices []*slack.ButtonBlockElement
		if whole {
			choices = c.choiceButtons()
		}

		blocks := slices.Concat(
			[]slack.Block{kit.Header(c.title())},
			statusBlocks(joinPresent("\n", standingMarkup(c.Request), absenceMarkup(c.Request), grantMarkup(c.Request)), deadlineMarkup(c.Request)),
			who.Then(mentions.requester(c.Request)).Blocks(),
			body.Blocks(),
			reason.Blocks(),
			history.Blocks(),
			actions(choices...),
			actions(buttons(c.Request, whole, true)...),
			[]slack.Block{kit.Small(joinPresent(" ", omission(c.Request, whole), finePrint(c.Request)))},
		)
		if encoded, err := json.Marshal(blocks); err == nil && len(encoded) <= limit {
			return Message{Text: c.push() + pings, Blocks: blocks, measured: encoded}, whole
		}
	}
	return FallbackCard(c.Request), false
}

// all is && for parts that must each be drawn, whether or not the earlier ones fit.
func all(fit ...bool) bool { return !slices.Contains(fit, false) }

// Fits reports whether a card or a row can show the whole request. If neither
// can, only Review approves it, whatever button is sent.
func Fits(r *approvals.Request) bool {
	e := newEntry(r)
	if _, named := identity(r, nameBytes); named && e.drawCall(new(kit.Rich), roomiest, e.drawReason) {
		return true
	}
	_, whole := e.now.card(nil, messageBytes)
	return whole
}

func omission(r *approvals.Request, whole bool) string {
	switch {
	case whole:
		return ""
	case isOpen(r):
		return "Not everything fits here. Review shows all of it."
	default:
		return "Not everything fits here. For all of it, use /gatepost show with the id below.\n"
	}
}

// push is the card in one line, for a locked phone.
func (c *call) push() string {
	detail := c.headline
	if q, ok := c.question(); ok && detail == "" {
		detail = q.text
	}
	if detail == "" {
		detail, _ = c.draft()
	}
	if detail == "" {
		detail = c.gist()
	}
	text := standingOf(c.Request).label + ": " + kit.Push(summary(c.Request), pushBytes)
	if detail != "" {
		text += " (" + kit.Push(detail, headlineBytes) + ")"
	}
	if isOpen(c.Request) && !isReserved(c.Request) {
		text += ". " + risk(c.Request)
	}
	return text + "."
}

// gist is the first few arguments that are short enough to read in passing.
func (c *call) gist() string {
	const most = 3
	var short []string
	for _, argument := range c.agentsArguments() {
		if len(short) < most && len(argument.Masked.JSON) <= shortNameBytes {
			if row := argument.Row(); !row.Boxed {
				short = append(short, kit.Clip(row.Name, shortNameBytes)+": "+row.Value)
			}
		}
	}
	if len(short) == 0 {
		return ""
	}
	return strings.Join(short, ", ") + andMore(len(c.agentsArguments())-len(short))
}

// MovedCard replaces a card whose request went on to other approvers. It shows no
// arguments, as they are now another audience's.
func MovedCard(r *approvals.Request) Message {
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
func FallbackCard(r *approvals.Request) Message {
	what := unusual.ReplaceAllString(summary(r), "?")
	hint := ""
	if isOpen(r) {
		hint = "The details could not be shown here. Review shows all of them."
	}
	return Message{
		Text: standingOf(r).label + ": " + kit.Push(what, pushBytes) + ".",
		Blocks: slices.Concat(
			[]slack.Block{kit.Header(what), kit.Markup(joinPresent("\n", statusMarkup(r), hint))},
			actions(buttons(r, false, false)...),
			[]slack.Block{kit.Small(unusual.ReplaceAllString(shortName(r.ID), "?"))},
		),
	}
}
