package blocks

import (
	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
)

// maxConfirm is Slack's limit on the text of a confirmation dialog.
const maxConfirm = 300

func controlOf(r *approvals.Request, verb Verb) Control {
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
			button.ActionID += twinSuffix
		}
		taken[button.ActionID], elements[i] = true, button
	}
	return []slack.Block{slack.NewActionBlock("", elements...)}
}

// buttons are the controls of a request in its present state. Every one that
// approves is made here, and only if whole says that everything is shown. The
// extras are those that a cramped card can do without.
func buttons(r *approvals.Request, whole, extras bool) []*slack.ButtonBlockElement {
	row := decidingButtons(r, whole, extras)
	if extras && isOpen(r) && len(r.Origin.Read) > 0 {
		row = append(row, controlOf(r, OpenReading).button(readLabel))
	}
	return row
}

func decidingButtons(r *approvals.Request, whole, withGrant bool) []*slack.ButtonBlockElement {
	v := voiceOf(r)
	var row []*slack.ButtonBlockElement
	add := func(verb Verb, label string, style slack.Style) {
		row = append(row, controlOf(r, verb).button(label).WithStyle(style))
	}
	approving := func(verb Verb, label string, style slack.Style) {
		if r.Gate.RequireReason {
			add(OpenReview, label, style)
			return
		}
		add(verb, label, style)
		if r.Gate.Risk == policy.HighStakes {
			row[len(row)-1].Confirm = confirmation(r, label)
		}
	}

	if r.Status == approvals.Unknown {
		add(SettleRan, "It ran", slack.StyleDefault)
		add(SettleFailed, "It failed", slack.StyleDefault)
		if whole {
			approving(Retry, "Run it again", slack.StyleDanger)
		} else {
			add(OpenReview, "Review", slack.StyleDefault)
		}
	}
	if r.Status != approvals.Pending {
		return row
	}

	if r.Undoes != nil {
		keep := Keep
		if r.Gate.RequireReason {
			keep = OpenReject
		}
		if add(keep, v.reject, slack.StylePrimary); whole {
			approving(Approve, v.approve, slack.StyleDanger)
		} else {
			add(OpenReview, "Review", slack.StyleDefault)
		}
		return row
	}

	if wantsAnswer(r) {
		add(OpenRespond, v.respond, slack.StylePrimary)
	}
	switch {
	case !whole && approvable(r):
		add(OpenReview, "Review", slack.StylePrimary)
	case !whole:
		add(OpenReview, "Review", slack.StyleDefault)
	case approvable(r):
		approving(Approve, "Approve", slack.StylePrimary)
	}
	if r.Gate.Offers(policy.Edit) && !wantsAnswer(r) {
		add(OpenEdit, "Edit", slack.StyleDefault)
	}
	if r.Gate.Offers(policy.Reject) {
		add(OpenReject, v.reject, slack.StyleDanger)
	}
	if r.Gate.Offers(policy.Respond) && !wantsAnswer(r) {
		add(OpenRespond, "Respond", slack.StyleDefault)
	}
	if whole && withGrant && grantable(r) {
		approving(ApproveAndGrant, grantLabel(r), slack.StyleDefault)
	}
	return row
}

// isOpen reports whether the request waits for a person.
func isOpen(r *approvals.Request) bool {
	return r.Status == approvals.Pending || r.Status == approvals.Unknown
}

func approvable(r *approvals.Request) bool {
	return r.Status == approvals.Pending && r.Gate.Offers(policy.Approve) && !wantsAnswer(r)
}

func grantable(r *approvals.Request) bool { return approvable(r) && r.Gate.Grantable() }

func grantLabel(r *approvals.Request) string { return "Allow the like for " + span(r.Gate.GrantFor) }

func confirmation(r *approvals.Request, label string) *slack.ConfirmationBlockObject {
	text := "You are letting " + shortName(r.Agent) + " run " + shortName(r.Tool) + " with the arguments shown."
	dialog := slack.NewConfirmationBlockObject(kit.Label("High stakes"), kit.Plain(text, maxConfirm), kit.Label(label), kit.Label("Go back"))
	dialog.Style = slack.StyleDanger
	return dialog
}
