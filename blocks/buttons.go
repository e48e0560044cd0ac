package blocks

import (
	"time"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
	"github.com/gatepost-bot/gatepost/internal/base/figures"
)

// maxConfirm is Slack's limit on the text of a confirmation dialog.
const maxConfirm = 300

func controlOf(r *request.Request, verb Verb) Control {
	return Control{Verb: verb, RequestID: r.ID, Revision: r.Revision, Attempts: r.Attempts}
}

func (c Control) button(label string) *slack.ButtonBlockElement {
	return slack.NewButtonBlockElement(c.name(), c.value(), kit.Label(label))
}

// idleButton holds a button's place. It has no value, so a click on it does nothing.
func idleButton(label string) *slack.ButtonBlockElement {
	return slack.NewButtonBlockElement("idle", "", kit.Label(label))
}

// actions puts buttons in a row, or returns nothing if there are none.
func actions(buttons ...*slack.ButtonBlockElement) []slack.Block {
	if len(buttons) == 0 {
		return nil
	}
	elements := make([]slack.BlockElement, len(buttons))
	taken := map[string]bool{}
	for i, button := range buttons {
		if taken[button.ActionID] {
			button.ActionID += secondSuffix
		}
		taken[button.ActionID], elements[i] = true, button
	}
	return []slack.Block{slack.NewActionBlock("", elements...)}
}

// buttons are the controls of a request in its present state. Every one that
// approves is made here, and only if whole says that everything is shown. The
// extras, a grant and "What it read", are left out where space is short.
func buttons(r *request.Request, whole, extras bool) []*slack.ButtonBlockElement {
	row := decidingButtons(r, whole, extras)
	if extras && r.Open() && len(r.Origin.Read) > 0 {
		row = append(row, controlOf(r, OpenReading).button(readLabel))
	}
	return row
}

func decidingButtons(r *request.Request, whole, withGrant bool) []*slack.ButtonBlockElement {
	k := kindOf(r)
	var row []*slack.ButtonBlockElement
	add := func(verb Verb, label string, style slack.Style) {
		row = append(row, controlOf(r, verb).button(label).WithStyle(style))
	}
	approving := func(verb Verb, label string, style slack.Style) {
		switch {
		case !whole:
			add(OpenReview, "Review", slack.StyleDefault)
		case r.Gate.RequireReason:
			add(OpenReview, label, style)
		case r.Gate.Risk == policy.HighStakes:
			row = append(row, controlOf(r, verb).button(label).WithStyle(style).WithConfirm(confirmation(r, label)))
		default:
			add(verb, label, style)
		}
	}

	if r.Status == request.Unknown {
		add(SettleRan, "It ran", slack.StyleDefault)
		add(SettleFailed, "It failed", slack.StyleDefault)
		approving(Retry, "Run it again", slack.StyleDanger)
	}
	if r.Status != request.Pending {
		return row
	}

	if r.Undoes != nil {
		keep := Keep
		if r.Gate.RequireReason {
			keep = OpenReject
		}
		add(keep, k.reject, slack.StylePrimary)
		approving(Approve, k.approve, slack.StyleDanger)
		return row
	}

	if k.wantsAnswer {
		add(OpenRespond, k.respond, slack.StylePrimary)
	}
	if !whole && approvable(r) {
		add(OpenReview, "Review", slack.StylePrimary)
	} else if !whole || approvable(r) {
		approving(Approve, "Approve", slack.StylePrimary)
	}
	if r.Gate.Offers(policy.Edit) && !k.wantsAnswer {
		add(OpenEdit, "Edit", slack.StyleDefault)
	}
	if r.Gate.Offers(policy.Reject) {
		add(OpenReject, k.reject, slack.StyleDanger)
	}
	if r.Gate.Offers(policy.Respond) && !k.wantsAnswer {
		add(OpenRespond, "Respond", slack.StyleDefault)
	}
	if whole && withGrant && grantable(r) {
		approving(ApproveAndGrant, grantLabel(r), slack.StyleDefault)
	}
	return row
}

func approvable(r *request.Request) bool {
	return r.Status == request.Pending && r.Gate.Offers(policy.Approve) && !kindOf(r).wantsAnswer
}

func grantable(r *request.Request) bool { return approvable(r) && r.Gate.Grantable() }

func grantLabel(r *request.Request) string {
	return "Allow the like for " + durationText(r.Gate.GrantFor)
}

func confirmation(r *request.Request, label string) *slack.ConfirmationBlockObject {
	text := "You are letting " + shortName(r.Agent) + " run " + shortName(r.Tool) + " with the arguments shown."
	dialog := slack.NewConfirmationBlockObject(kit.Label("High stakes"), kit.Plain(text, maxConfirm), kit.Label(label), kit.Label("Go back"))
	return dialog.WithStyle(slack.StyleDanger)
}

// durationText writes a duration in the largest unit that measures it exactly.
func durationText(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d%day == 0:
		return figures.Count(int(d/day), "day")
	case d%time.Hour == 0:
		return figures.Count(int(d/time.Hour), "hour")
	case d%time.Minute == 0:
		return figures.Count(int(d/time.Minute), "minute")
	default:
		return figures.Count(int((d+time.Second-1)/time.Second), "second")
	}
}
