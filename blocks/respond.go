package blocks

import (
	"slices"
	"strconv"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/blocks/internal/form"
	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
)

// RespondModal asks for an answer to a question, for a note on a task that is done,
// or for words that the agent gets in place of its tool's result.
func RespondModal(r *approvals.Request) slack.ModalViewRequest {
	c := prepare(r)
	q, asked := c.question()
	var body kit.Rich
	if asked {
		q.draw(&body, 2*kit.MaxText, false)
	} else {
		c.drawArguments(&body, reminderBytes)
		c.drawEdits(&body, reminderBytes/2)
	}
	blocks, control := slices.Concat(c.modalHead(), body.Blocks()), controlOf(r, SubmitRespond)
	if f := answerForm(r); f != nil {
		return control.modal("Respond", "Send", slices.Concat(blocks, f.Blocks))
	}

	message := textInput(messageBlock, "Your response", "The call does not run. The agent is told this instead.", kit.MaxText)
	if asked {
		message = textInput(messageBlock, "Your answer", "The agent is told this.", kit.MaxText)
	} else if r.Reserved() == approvals.RequestTask {
		message = textInput(messageBlock, "Your note", "The agent is told that it is done, and this.", kit.MaxText)
		message.Optional = !r.Gate.RequireReason
	}
	if len(q.choices) > 0 {
		blocks = append(blocks, choiceInput(q.choices))
		message.Hint, message.Optional = kit.Label("In place of a choice, or in addition to it."), true
	}
	return control.modal(voiceOf(r).respond, "Send", append(blocks, message))
}

// answerForm is the inputs for a question that has a schema, or nil.
func answerForm(r *approvals.Request) *form.Form {
	if f := form.Blank(r.Form()); f.LastBlockID() != "" {
		return f
	}
	return nil
}

// AnswerErrors is EditErrors for the form of a question.
func AnswerErrors(r *approvals.Request, byProperty map[string]string) map[string]string {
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
	var element slack.BlockElement = slack.NewRadioButtonsBlockElement(inputAction, options...)
	if len(options) > maxListed {
		element = slack.NewOptionsSelectBlockElement(slack.OptTypeStatic, kit.Label("Choose one"), inputAction, options...)
	}
	input := slack.NewInputBlock(choiceBlock, kit.Label("Your choice"), nil, element)
	input.Optional = true
	return input
}

// ReadRespond reads a submitted RespondModal, or returns its errors by block id.
// A choice comes back as the agent wrote it, and any further words on a new line.
// A form comes back as a JSON object.
func ReadRespond(r *approvals.Request, state *slack.ViewState) (Submission, map[string]string) {
	if f := answerForm(r); f != nil {
		answer, problems := f.Read(valuesOf(state))
		return Submission{Message: string(answer)}, problems
	}
	var chosen string
	if value := valuesOf(state)[choiceBlock][inputAction].SelectedOption.Value; value != "" {
		q, _ := prepare(r).question()
		i, err := strconv.Atoi(value)
		if err != nil || i < 0 || i >= len(q.choices) {
			return Submission{}, map[string]string{messageBlock: "That is not one of the choices. Write your answer here."}
		}
		chosen = q.choices[i].raw
	}
	message := joinPresent("\n", chosen, typedIn(state, messageBlock))
	if message == "" && r.Reserved() != approvals.RequestTask {
		return Submission{}, map[string]string{messageBlock: "Give an answer."}
	}
	return Submission{Message: message}, nil
}
