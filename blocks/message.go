package blocks

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
)

const (
	// messageBytes bounds a message's blocks as JSON. Slack does not document its
	// own limit, which has been met at little over 11,000.
	messageBytes = 10_000
	// pushBytes bounds each piece of an agent's text in a notification.
	pushBytes = 200
)

// Message is the content of a message in Slack.
type Message struct {
	// Text is what notifications show and screen readers say. It is already escaped.
	Text   string
	Blocks []slack.Block
}

// Plain is a message of one or two sentences, shown literally.
func Plain(text string) Message {
	shown := kit.Clip(mask.Text(text), kit.MaxText-1)
	if strings.TrimSpace(shown) == "" {
		shown = "—"
	}
	return Message{Text: kit.Push(shown, kit.MaxText), Blocks: kit.Text(shown).Blocks()}
}

// Notice is a short message about a request, such as a reminder. Of the
// arguments it holds only the title, and a link from a run's thread not even that, since
// anyone may be reading there.
//
// Reminders, escalations and the like ping those who can still decide, whatever
// the gate's Notify says; a new stage is announced as a new card would be.
func Notice(r *request.Request, kind request.NoticeKind, mentions Mentions) Message {
	const reasonBudget = 600
	var detail kit.Rich
	var pinged []policy.Member
	c := prepare(r)
	what, push := c.title(), c.pushTitle()
	lead, footer, undecided := statusOf(r).label+":", statusMarkup(r), mentions.undecided(r, r.Called())
	// A notice outside the card's own thread leads to the card.
	linked := joinPresent("  ·  ", cardLink(r), footer)
	switch kind {
	case request.NoticeInvite:
		lead, footer = "Your decision is needed:", linked
	case request.NoticeNudge:
		lead, footer = "Still waiting for you:", linked
	case request.NoticeLink:
		// This message is never updated, so it says nothing that a decision would make untrue.
		lead, footer = "Sent for a decision:", joinPresent("  ·  ", cardLink(r), kit.Date(r.CreatedAt))
		what, push = summary(r), kit.Push(summary(r), pushBytes)
	case request.NoticeOutcome:
		footer = linked
		c.drawDecision(detail.Line(editedBy(r)), reasonBudget)
	case request.NoticeStage:
		lead = "Your turn:"
		if stages := len(r.Gate.Stages); stages > 1 && len(r.Gate.Also) == 0 {
			lead = fmt.Sprintf("Your turn, at stage %d of %d:", min(r.Stage+1, stages), stages)
		}
		if r.Gate.Notify == policy.NotifyMention {
			pinged = undecided
		}
	case request.NoticeRemind:
		lead, pinged = "Reminder:", mentions.unlessQuiet(r, undecided)
		detail.Line(progress(r))
	case request.NoticeEscalated:
		lead, pinged = "Escalated:", mentions.undecided(r, r.Newcomers())
		detail.Line(kit.Text(whyEscalated(r) + ", so you may now decide too."))
	case request.NoticeHeld:
		lead, pinged = "Overdue:", mentions.unlessQuiet(r, undecided)
		if isReserved(r) || r.Undoes != nil {
			detail.Line(kit.Text("It stays open until someone decides."))
		} else {
			detail.Line(kit.Text("It stays open, and does not run until someone approves it."))
		}
	case request.NoticeUndoFailed:
		pinged = r.Approvers()
		detail.Line(kit.Text("The call still stands. If it should not, someone must take it back by hand."))
	case request.NoticeUnknown:
		lead, pinged = "Did it run?", undecided
		if r.Undoes != nil {
			lead = "Did the undo run?"
		}
		detail.Line(kit.Text("Its result never arrived. Check whether it took effect, then say so on the card."))
	}
	line := kit.Bold(lead).Text(" " + what)
	names, pings := mentions.ping(pinged)
	if len(names) > 0 {
		line = line.Text("\n").Then(names)
	}
	return Message{
		Text:   lead + " " + push + pings,
		Blocks: slices.Concat(line.Blocks(), detail.Blocks(), []slack.Block{kit.Markup(footer)}, snoozeFor(kind, r), smallPrint(origin(r))),
	}
}
