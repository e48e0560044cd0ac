package blocks

import (
	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
	"github.com/gatepost-bot/gatepost/blocks/internal/sheet"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
)

const (
	questionLines = 30
	// maxChoices is how many options Slack's menus hold, and maxListed its radio buttons.
	maxChoices = 100
	maxListed  = 10
)

// question is the arguments of ask_human.
type question struct {
	text    string
	choices []choice
	// others are the arguments that are neither, such as choices that are no list of texts.
	others []sheet.Argument
}

type choice struct{ shown, raw string }

func (c *call) question() (q question, ok bool) {
	if c.Reserved() != approvals.AskHuman {
		return q, false
	}
	for _, argument := range c.arguments {
		if text, _ := sheet.AsString(argument.Masked.JSON); argument.Name == "question" && text != "" {
			q.text = text
		} else if choices := choicesIn(argument); choices != nil {
			q.choices = choices
		} else if !saysNothing(argument) {
			q.others = append(q.others, argument)
		}
	}
	return q, true
}

// saysNothing picks a form, which Respond shows, and an argument that was left empty.
func saysNothing(argument sheet.Argument) bool {
	value := string(argument.Value)
	return argument.Name == "schema" && (value == "null" || value[0] == '{') || argument.Name == "choices" && (value == "null" || value == "[]")
}

func choicesIn(argument sheet.Argument) []choice {
	if argument.Name != "choices" {
		return nil
	}
	raw := sheet.Items(argument.Value)
	if len(raw) > maxChoices {
		return nil
	}
	var choices []choice
	for i, item := range sheet.Items(argument.Masked.JSON) {
		shown, _ := sheet.AsString(item)
		text, _ := sheet.AsString(raw[i])
		if text == "" {
			return nil
		}
		choices = append(choices, choice{mask.OneLine(shown), text})
	}
	return choices
}

// draw adds the question and its choices, and reports whether they fit in budget.
// Beside buttons, it leaves out the choices that those can show.
func (q question) draw(to *kit.Rich, budget int, besideButtons bool) (whole bool) {
	var list string
	if !besideButtons || !q.asButtons() {
		for _, choice := range q.choices {
			list += "\n• " + choice.shown
		}
	}
	text, whole := kit.Excerpt(q.text, min(budget*2/3, kit.MaxText-100), questionLines)
	to.Quote(text)
	if list == "" {
		return whole
	}
	list, listed := kit.Excerpt(list[1:], min(budget-kit.Cost(text), kit.MaxText-100), maxListed)
	to.Line(kit.Bold("Choices")).Quote(list)
	return whole && listed
}
