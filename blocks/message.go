package blocks

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/policy"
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
	// measured is Blocks as JSON, from a card that was encoded to see that it fits.
	// To add to a card, make a new Message.
	measured []byte
}

// BlocksJSON encodes the blocks.
func (m Message) BlocksJSON() ([]byte, error) {
	if m.measured != nil {
		return m.measured, nil
	}
	return json.Marshal(m.Blocks)
}

// Plain is a message of one or two sentences, shown literally.
func Plain(text string) Message {
	shown := kit.Clip(mask.Text(text), kit.MaxText-1)
	if strings.TrimSpace(shown) == "" {
		shown = "—"
	}
	return Message{Text: kit.Push(shown, kit.MaxText), Blocks: kit.Text(shown).Blocks()}
}

// Answer is a hosted agent's words, in as many messages as they need and at
// least one. They are shown literally, with credentials masked and fenced code
// in boxes.
func Answer(text string) []Message {
	const passagesPerMessage, answerPushBytes = 40, 1000
	var messages []Message
	var rich *kit.Rich
	var count, size int
	for _, p := range passages(mask.Text(strings.ReplaceAll(text, "\r\n", "\n"))) {
		cost := kit.Cost(p.text) + passageFrame
		if rich == nil || count == passagesPerMessage || size+cost > messageBytes-passageFrame {
			rich, count, size = new(kit.Rich), 0, 0
			messages = append(messages, Message{Text: kit.Push(strings.TrimSpace(p.text), answerPushBytes)})
		}
		if p.code {
			rich.Box(p.text)
		} else {
			rich.Paragraph(p.text)
		}
		count, size = count+1, size+cost
		messages[len(messages)-1].Blocks = rich.Blocks()
	}
	if len(messages) == 0 {
		return []Message{Plain("The agent finished without saying anything.")}
	}
	return messages
}

// passageFrame is at least the JSON around one passage.
const passageFrame = 100

// passage is prose or code that is short enough for one element.
type passage struct {
	text string
	code bool
}

func passages(text string) []passage {
	var all []passage
	var current strings.Builder
	code := false
	flush := func() {
		for _, piece := range kit.Split(strings.Trim(current.String(), "\n"), kit.MaxText) {
			if strings.TrimSpace(piece) != "" {
				all = append(all, passage{piece, code})
			}
		}
		current.Reset()
	}
	for line := range strings.Lines(text) {
		if isFence(line) {
			flush()
			code = !code
		} else {
			current.WriteString(line)
		}
	}
	flush()
	return all
}

// isFence reports whether a line is three backticks and at most a language's name.
func isFence(line string) bool {
	const maxLanguage = 16
	language, fenced := strings.CutPrefix(strings.TrimSpace(line), "```")
	return fenced && len(language) <= maxLanguage && !strings.ContainsAny(language, "` ")
}

// Notice is the message about a request that an occasion calls for. None holds
// an argument, since its readers may not be the card's.
//
// Reminders, escalations and the like ping those who can still decide, whatever
// the gate's Notify says; a new stage is announced as a new card would be.
func Notice(r *approvals.Request, kind approvals.NoticeKind, mentions Mentions) Message {
	n := notice{lead: standingOf(r).label}
	undecided := mentions.crowd(mentions.undecided(r, r.Called()))
	switch kind {
	case approvals.NoticeInvite:
		n.lead, n.link = "Your decision is needed", true
	case approvals.NoticeNudge:
		n.lead, n.link = "Still waiting for you", true
	case approvals.NoticeLink:
		// This message is never updated, so it says nothing that a decision would make untrue.
		n.lead, n.link, n.timeless = "Sent for a decision", true, true
	case approvals.NoticeOutcome:
		n.link, n.detail = true, outcome(r)
	case approvals.NoticeStage:
		n.lead = "Your turn"
		if stages := len(r.Gate.Stages); stages > 1 && len(r.Gate.Also) == 0 {
			n.lead += fmt.Sprintf(", at stage %d of %d", min(r.Stage+1, stages), stages)
		}
		if r.Gate.Notify == policy.NotifyMention {
			n.pings = undecided
		}
	case approvals.NoticeRemind:
		n.lead, n.pings = "Reminder", undecided
		n.detail.Line(progress(r))
	case approvals.NoticeEscalated:
		n.lead, n.pings = "Escalated", mentions.crowd(mentions.undecided(r, r.Newcomers()))
		n.detail.Line(kit.Text("Nobody decided in time, so you may now decide too."))
	case approvals.NoticeHeld:
		n.lead, n.pings = "Overdue", undecided
		if isReserved(r) || r.Undoes != nil {
			n.detail.Line(kit.Text("It stays open until someone decides."))
		} else {
			n.detail.Line(kit.Text("It stays open, and does not run until someone approves it."))
		}
	case approvals.NoticeUndoFailed:
		n.pings = mentions.crowd(r.Approvers())
		n.detail.Line(kit.Text("The call still stands. If it should not, someone must take it back by hand."))
	case approvals.NoticeUnknown:
		n.lead, n.pings = "Did it run?", undecided
		if r.Undoes != nil {
			n.lead = "Did the undo run?"
		}
		n.detail.Line(kit.Text("Its result never arrived. Check whether it took effect, then say so on the card."))
	}
	return n.message(r)
}

type notice struct {
	lead   string
	pings  crowd
	detail kit.Rich
	// link is for notices that are not in the card's own thread.
	link bool
	// timeless leaves out the status.
	timeless bool
}

func (n *notice) message(r *approvals.Request) Message {
	lead := n.lead
	if lead[len(lead)-1] != '?' {
		lead += ":"
	}
	line := kit.Bold(lead).Text(" " + summary(r) + ".")
	if len(n.pings) > 0 {
		line = line.Text(" ").Then(n.pings.mentions())
	}
	footer := statusMarkup(r)
	if n.timeless {
		footer = kit.Date(r.CreatedAt)
	}
	if n.link {
		footer = joinPresent("  ·  ", cardLink(r), footer)
	}
	return Message{
		Text:   lead + " " + kit.Push(summary(r), pushBytes) + "." + n.pings.push(),
		Blocks: append(append(line.Blocks(), n.detail.Blocks()...), kit.Markup(footer)),
	}
}

// outcome says who decided and in what words, and whether they changed the call.
func outcome(r *approvals.Request) kit.Rich {
	const messageRoom = 600
	var detail kit.Rich
	if len(r.Editors) > 0 {
		detail.Line(kit.Bold("Edited").Then(by(r.Editors)))
	}
	prepare(r).drawDecision(&detail, messageRoom)
	return detail
}
