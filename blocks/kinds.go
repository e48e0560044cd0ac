package blocks

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks/internal/form"
	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
	"github.com/gatepost-bot/gatepost/blocks/internal/layout"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
)

// kind is what sets one kind of request apart on its card. The kinds share their
// controls and their statuses, but a plan is not "run", nor is a kept call "rejected".
type kind struct {
	// asks and asked follow the agent's name, while the request is pending and after.
	asks, asked string
	// The labels of the controls that decide, and the words for what each did.
	approve, reject, respond      string
	approved, rejected, responded string
	// The label and the hint of what a person writes to reject, and to respond.
	rejection, rejectionHint string
	response, responseHint   string
	// explanation says what the buttons of a pending request do.
	explanation string
	// wantsAnswer is for a question or a task, which nobody approves.
	wantsAnswer bool
	// textArgument names the argument that is shown as prose, if any.
	textArgument string
	// statuses replace the words that an ordinary call has for those statuses.
	statuses map[request.Status]statusWords
}

// kindOf has one case for each kind of card other than an ordinary call's.
func kindOf(r *request.Request) kind {
	k := kind{
		approve: "Approve", reject: "Reject", respond: "Respond",
		approved: "Approved", rejected: "Rejected", responded: "Answered",
		rejection: "Your reason", rejectionHint: "The agent is told this, so say what it should do instead.",
		response: "Your response", responseHint: "The call does not run. The agent is told this instead.",
	}
	switch r.Reserved() {
	case request.AskHuman:
		k.asks, k.asked, k.statuses = "has a question", "asked a question", questionStatuses
		k.wantsAnswer, k.response, k.responseHint = true, "Your answer", "The agent is told this."
		k.explanation = "Your answer goes to the agent. “Respond” lets you write one, and “Reject” declines to answer."
	case request.RequestTask:
		k.asks, k.asked, k.statuses = "needs a person to do something", "asked a person to do something", taskStatuses
		k.wantsAnswer, k.response, k.responseHint = true, "Your note", "The agent is told that it is done, and this."
		k.respond, k.responded, k.reject, k.rejected = "Done", "Marked done", "Could not", "Declined"
		k.rejection, k.rejectionHint, k.textArgument = "Your note", "The agent is told this, so say what stood in the way.", "task"
		k.explanation = "Do it yourself first. Then “Done” or “Could not” tells the agent, with your note."
	case request.ProposePlan:
		k.asDraft("proposes a plan", "proposed a plan", stepsName)
		k.explanation = "“Approve” lets the agent start. Any step here may then go ahead at once, unless your team's rules make the agent ask again first. " +
			"“Send back” asks for another plan."
	case request.ReviewOutput:
		k.asDraft("has an answer to be reviewed", "had an answer reviewed", "output")
		k.explanation = "“Approve” makes this text the agent's answer. “Send back” asks the agent to write it again."
		if len(r.Origin.Chain) > 1 {
			k.explanation = "“Approve” hands this text to the other agent, and sends it to nobody else. “Send back” asks for it to be written again."
		}
	}
	if r.Undoes != nil {
		k.asks, k.statuses = "ran "+shortName(r.Undoes.Tool), undoStatuses
		k.asked, k.approve, k.approved, k.reject, k.rejected = k.asks, "Undo", "Undo approved", "Keep", "Kept"
		k.rejectionHint = "Why the call may stand. It goes on the record."
	}
	return k
}

// asDraft sets the words for a text that is approved, or sent back with feedback.
func (k *kind) asDraft(asks, asked, argument string) {
	k.asks, k.asked, k.textArgument, k.statuses = asks, asked, argument, draftStatuses
	k.reject, k.rejected = "Send back", "Sent back"
	k.rejection, k.rejectionHint = "Your feedback", "The agent is told this, so say what it should change."
}

var (
	questionStatuses = map[request.Status]statusWords{
		request.Pending: {"⏳", "Waiting for an answer", ""},
		request.Expired: {"🚫", "Expired", "nobody answered in time"},
	}
	taskStatuses = map[request.Status]statusWords{
		request.Pending:   {"⏳", "Waiting for someone to do it", ""},
		request.Responded: {"✅", "Done", ""},
		request.Rejected:  {"🚫", "Could not be done", ""},
		request.Expired:   {"🚫", "Expired", "nobody answered in time"},
	}
	draftStatuses = map[request.Status]statusWords{
		request.Running:   {"✅", "Approved", ""},
		request.Succeeded: {"✅", "Approved", ""},
		request.Rejected:  {"↩️", "Sent back", ""},
		request.Expired:   {"🚫", "Expired", "nobody decided in time"},
	}
	undoStatuses = map[request.Status]statusWords{
		request.Pending:   {"👀", "Keep or undo", "it has already run"},
		request.Rejected:  {"✅", "Kept", ""},
		request.Expired:   {"✅", "Kept", "nobody undid it in time"},
		request.Approved:  {"⏳", "To be undone", "the undo has not run yet"},
		request.Running:   {"▶️", "Undoing", ""},
		request.Succeeded: {"↩️", "Undone", ""},
		request.Unknown:   {"❓", "Undo unconfirmed", "the undo may or may not have run"},
		request.Failed:    {"🚨", "Not undone", "the undo failed"},
		request.Lapsed:    {"🚨", "Not undone", "the undo could not start in time"},
		request.Cancelled: {"🚨", "Not undone", "the undo cannot run"},
	}
)

// isReserved reports whether the request is for a person's words or opinion, so that nothing runs.
func isReserved(r *request.Request) bool { return r.Reserved() != "" }

const (
	draftLines = 40
	stepsName  = "steps"
)

// draft returns a task, a plan's numbered steps or an output as masked text,
// with the arguments that it does not cover. It is "" for any other request.
func (c *call) draft() (text string, others []layout.Argument) {
	name := kindOf(c.Request).textArgument
	i := slices.IndexFunc(c.arguments, func(argument layout.Argument) bool { return argument.Name == name })
	if name == "" || i < 0 {
		return "", c.arguments
	}
	text, _ = layout.AsString(c.arguments[i].Masked.JSON)
	if name == stepsName {
		steps := textsIn(c.arguments[i].Masked.JSON)
		for n, step := range steps {
			// A step keeps to its line, so that it cannot pass for two.
			steps[n] = strconv.Itoa(n+1) + ". " + mask.OneLine(step)
		}
		text = strings.Join(steps, "\n")
	}
	if strings.TrimSpace(text) == "" {
		return "", c.arguments
	}
	return text, slices.Delete(slices.Clone(c.arguments), i, i+1)
}

// textsIn returns the items of a list of texts, and nil for anything else.
func textsIn(list json.RawMessage) []string {
	var texts []string
	for _, item := range layout.Items(list) {
		text, ok := layout.AsString(item)
		if !ok {
			return nil
		}
		texts = append(texts, text)
	}
	return texts
}

// planAsLines returns a plan's arguments with one text in place of its list of
// steps, if that text would give the same steps back and hides nothing. Otherwise it returns nil.
func planAsLines(r *request.Request) json.RawMessage {
	arguments := layout.Arguments(r.CurrentArgs(), r.Gate.Redact)
	if r.Reserved() != request.ProposePlan || len(arguments) != 1 || arguments[0].Name != stepsName {
		return nil
	}
	steps := textsIn(arguments[0].Value)
	text := strings.Join(steps, "\n")
	lines := jsonarg.String(text)
	if steps == nil || !slices.Equal(stepsIn(text), steps) || arguments[0].Masked.Hides() || mask.Argument(stepsName, lines, nil).Hides() {
		return nil
	}
	return jsonarg.Object([]jsonarg.Field{{Name: stepsName, Value: lines}})
}

// planFromLines undoes planAsLines.
func planFromLines(args json.RawMessage) json.RawMessage {
	var text string
	for _, field := range jsonarg.Fields(args) {
		text, _ = layout.AsString(field.Value)
	}
	list, _ := jsonarg.Marshal(stepsIn(text)) // a list of strings
	return jsonarg.Object([]jsonarg.Field{{Name: stepsName, Value: list}})
}

func stepsIn(text string) []string {
	steps := []string{}
	for line := range strings.Lines(text) {
		if step := strings.TrimSpace(line); step != "" {
			steps = append(steps, step)
		}
	}
	return steps
}

// drawUndo adds the call that ran, as far as it fits, and then the call that
// would undo it. It reports whether all of the second is shown, as that is what
// a click would run.
func (c *call) drawUndo(to *kit.Rich, budget int) (whole bool) {
	to.Line(kit.Bold("What was done: ").Text(c.action()))
	drawRows(to, c.own, budget/4)
	if output := c.reviewedOutput(); output != "" && budget > 0 {
		excerpt, _ := kit.Excerpt(output, budget/10, outputLines)
		to.Line(kit.Text("Its result:")).Box(excerpt)
	}
	if c.Status == request.Cancelled && len(c.arguments) == 0 {
		return true // it could not be built
	}
	lead := "The undo: "
	if c.Status == request.Pending {
		lead = "What Undo would do: "
	}
	to.Line(kit.Text("\n").Bold(lead).Text(toolInWords(c.Tool)))
	return drawRows(to, c.arguments, budget*2/3)
}

// reviewedRows is the call that ran, in full.
func (c *call) reviewedRows() []layout.Row {
	rows := layout.Rows(c.own)
	for i := range rows {
		rows[i].Name = "In the call that ran, " + rows[i].Name
	}
	if output := c.reviewedOutput(); output != "" {
		rows = append(rows, layout.Row{Name: "The output of the call that ran", Value: output, Boxed: true})
	}
	return rows
}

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
	if f := form.Blank(r.Form()); f != nil {
		return answerModal(r, f.Draw())
	}
	c, k := prepare(r), kindOf(r)
	q, _ := c.question()
	blocks := c.respondHeading()
	message := textInput(messageBlock, k.response, k.responseHint, kit.MaxText)
	message.Optional = r.Reserved() == request.RequestTask && !r.Gate.RequireReason
	if len(q.choices) > 0 {
		blocks = append(blocks, choiceInput(q.choices))
		message.Hint, message.Optional = kit.Label("In place of a choice, or in addition to it."), true
	}
	return controlOf(r, SubmitRespond).modal(k.respond, "Send", append(blocks, message))
}

func (c *call) respondHeading() []slack.Block {
	var body kit.Rich
	if q, asked := c.question(); asked {
		q.draw(&body, 2*kit.MaxText, false)
	} else {
		c.drawArguments(&body, reminderBytes)
		c.drawEdits(&body, reminderBytes/2)
	}
	return slices.Concat(c.modalHeading(), body.Blocks())
}

// answerModal is RespondModal for a question that has a schema.
func answerModal(r *request.Request, f form.View) slack.ModalViewRequest {
	return controlOf(r, SubmitRespond).modal("Respond", "Send", slices.Concat(prepare(r).respondHeading(), f.Blocks))
}

// AnswerErrors is EditErrors for the form of a question.
func (s ModalState) AnswerErrors(r *request.Request, state *slack.ViewState, byProperty map[string]string) map[string]string {
	if f := form.Blank(r.Form()); f != nil && s.LastInput() != "" {
		return prepare(r).errorsOn(f, state, s.LastInput(), byProperty)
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
	if f := form.Blank(r.Form()); f != nil {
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
