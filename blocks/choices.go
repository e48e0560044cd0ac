package blocks

import (
	"slices"
	"strings"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
)

// maxChoiceLabel is about what a button shows before Slack cuts it.
const maxChoiceLabel = 30

// ownLabels are those of the card's own buttons, for which a choice must not pass.
var ownLabels = []string{"approve", "approve all", "edit", "reject", "respond", "review", strings.ToLower(readLabel)}

// asButtons reports whether a button can say each choice in full.
func (q question) asButtons() bool {
	return len(q.choices) > 0 && len(q.choices) <= maxListed &&
		!slices.ContainsFunc(q.choices, func(c choice) bool { return kit.Length(c.shown) > maxChoiceLabel })
}

// choiceButtons answer a pending question in one click.
func (c *call) choiceButtons() []*slack.ButtonBlockElement {
	q, _ := c.question()
	if c.Status != approvals.Pending || !q.asButtons() {
		return nil
	}
	var row []*slack.ButtonBlockElement
	for i, choice := range q.choices {
		label := choice.shown
		if slices.Contains(ownLabels, strings.ToLower(strings.TrimSpace(label))) {
			label = "“" + label + "”"
		}
		control := controlOf(c.Request, Choose)
		control.Page = i
		row = append(row, slack.NewButtonBlockElement(control.name(), control.value(), kit.Plain(label, kit.MaxOption)))
	}
	return row
}

// Chosen returns the choice that a Choose button stands for, as the agent wrote it.
func Chosen(r *approvals.Request, control Control) (string, error) {
	q, _ := prepare(r).question()
	if control.Page >= len(q.choices) {
		return "", ErrNotControl
	}
	return q.choices[control.Page].raw, nil
}
