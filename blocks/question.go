package blocks

import (
	"slices"
	"strconv"
	"strings"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks/internal/form"
	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
	"github.com/gatepost-bot/gatepost/blocks/internal/layout"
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
	others []layout.Argument
}

type choice struct{ shown, raw string }

func (c *call) question() (q question, ok bool) {
	if c.Reserved() != request.AskHuman {
		return q, false
	}
	for _, argument := range c.arguments {
		if text, _ := layout.AsString(argument.Masked.JSON); argument.Name == "question" && text != "" {
			q.text = text
		} else if choices := choicesIn(argument); choices != nil {
			q.choices = choices
		} else if !leftOffCard(argument) {
			q.others = append(q.others, argument)
		}
	}
	return q, true
}

// leftOffCard reports whether an argument is the schema of a form, which Respond shows, or an empty list of choices.
func leftOffCard(argument layout.Argument) bool {
	value := string(argument.Value)
	return argument.Name == "schema" && (value == "null" || value[0] == '{') || argument.Name == "choices" && (value == "null" || value == "[]")
}

func choicesIn(argument layout.Argument) (choices []choice) {
	raw, shown := textsIn(argument.Value), layout.Items(argument.Masked.JSON)
	if argument.Name != "choices" || len(raw) > maxChoices || len(raw) != len(shown) || slices.Contains(raw, "") {
		return nil
	}
	for i, item := range shown {
		text, _ := layout.AsString(item)
		choices = append(choices, choice{mask.OneLine(text), raw[i]})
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
	text, whole := kit.Excerpt(q.text, min(budget*2/3, kit.MaxExcerpt), questionLines)
	to.Quote(text)
	if list == "" {
		return whole
	}
	list, listed := kit.Excerpt(list[1:], min(budget-kit.Cost(text), kit.MaxExcerpt), maxListed)
	to.Line(kit.Bold("Choices")).Quote(list)
	return whole && listed
}

// maxChoiceLabel is about what a button shows before Slack cuts it.
const maxChoiceLabel = 30

// ownLabels are those of the card's own buttons. A choice with such a label is put in quotes.
var ownLabels = []string{"approve", "approve all", "edit", "reject", "respond", "review", strings.ToLower(readLabel)}

// asButtons reports whether a button can say each choice in full.
func (q question) asButtons() bool {
	return len(q.choices) > 0 && len(q.choices) <= maxListed &&
		!slices.ContainsFunc(q.choices, func(c choice) bool { return kit.Length(c.shown) > maxChoiceLabel })
}

// choiceButtons answer a pending question in one click, if the card shows the whole of it.
func (c *call) choiceButtons(whole bool) []*slack.ButtonBlockElement {
	q, _ := c.question()
	if !whole || c.Status != request.Pending || !q.asButtons() {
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
func Chosen(r *request.Request, control Control) (string, error) {
	q, _ := prepare(r).question()
	if control.Page >= len(q.choices) {
		return "", ErrNotControl
	}
	return q.choices[control.Page].raw, nil
}

// RespondModal asks for an answer to a question, for a note on a task that is done,
// or for words that the agent gets in place of its tool's result.
func RespondModal(r *request.Request) slack.ModalViewRequest {
	c := prepare(r)
	q, asked := c.question()
	var body kit.Rich
	if asked {
		q.draw(&body, 2*kit.MaxText, false)
	} else {
		c.drawArguments(&body, reminderBytes)
		c.drawEdits(&body, reminderBytes/2)
	}
	blocks, control := slices.Concat(c.modalHeading(), body.Blocks()), controlOf(r, SubmitRespond)
	if f := answerForm(r); f != nil {
		return control.modal("Respond", "Send", slices.Concat(blocks, f.Blocks))
	}

	k := kindOf(r)
	message := textInput(messageBlock, k.response, k.responseHint, kit.MaxText)
	message.Optional = r.Reserved() == request.RequestTask && !r.Gate.RequireReason
	if len(q.choices) > 0 {
		blocks = append(blocks, choiceInput(q.choices))
		message.Hint, message.Optional = kit.Label("In place of a choice, or in addition to it."), true
	}
	return control.modal(k.respond, "Send", append(blocks, message))
}

// answerForm is the inputs for a question that has a schema, or nil.
func answerForm(r *request.Request) *form.Form {
	if f := form.Blank(r.Form()); f.LastBlockID() != "" {
		return f
	}
	return nil
}

// AnswerErrors is EditErrors for the form of a question.
func AnswerErrors(r *request.Request, byProperty map[string]string) map[string]string {
	if f := answerForm(r); f != nil {
		return prepare(r).errorsOn(f, f.LastBlockID(), byProperty)
	}
	return nil
}

func choiceInput(choices []choice) slack.Block {
	options := make([]*slack.OptionBlockObject, len(choices))
	for i, choice := range choices {
		options[i] = slack.NewOptionBlockObject(strconv.Itoa(i), kit.Plain(choice.shown, kit.MaxOption), nil)
	}
	var element slack.BlockElement = slack.NewRadioButtonsBlockElement(form.ActionID, options...)
	if len(options) > maxListed {
		element = slack.NewOptionsSelectBlockElement(slack.OptTypeStatic, kit.Label("Choose one"), form.ActionID, options...)
	}
	return slack.NewInputBlock(choiceBlock, kit.Label("Your choice"), nil, element).WithOptional(true)
}

// ReadRespond reads a submitted RespondModal, or returns its errors by block id.
// A choice comes back as the agent wrote it, and any further words on a new line.
// A form comes back as a JSON object.
func ReadRespond(r *request.Request, state *slack.ViewState) (Submission, map[string]string) {
	if f := answerForm(r); f != nil {
		answer, problems := f.Read(valuesOf(state))
		return Submission{Message: string(answer)}, problems
	}
	var chosen string
	if value := valuesOf(state)[choiceBlock][form.ActionID].SelectedOption.Value; value != "" {
		q, _ := prepare(r).question()
		i, err := strconv.Atoi(value)
		if err != nil || i < 0 || i >= len(q.choices) {
			return Submission{}, map[string]string{messageBlock: "That is not one of the choices. Write your answer here."}
		}
		chosen = q.choices[i].raw
	}
	message := joinPresent("\n", chosen, typedIn(state, messageBlock))
	if message == "" && r.Reserved() != request.RequestTask {
		return Submission{}, map[string]string{messageBlock: "Give an answer."}
	}
	return Submission{Message: message}, nil
}
