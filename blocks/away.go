package blocks

import (
	"cmp"
	"slices"
	"strings"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks/internal/form"
	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
)

// The verbs with which a person says when not to ask them. The value of Snooze is a list of requests' ids.
const (
	OpenAway   Verb = "away"
	SubmitAway Verb = "submit_away"
	Back       Verb = "back"
	Snooze     Verb = "snooze"
)

// ParseAwayControl reads a button or a modal with one of those verbs, or reports that it is none.
func ParseAwayControl(actionOrCallbackID string) (verb Verb, ok bool) {
	name, ours := strings.CutPrefix(actionOrCallbackID, formatPrefix)
	return Verb(name), ours && slices.Contains([]Verb{OpenAway, SubmitAway, Back, Snooze}, Verb(name))
}

func awayButton(verb Verb, value, label string) *slack.ButtonBlockElement {
	return slack.NewButtonBlockElement(formatPrefix+string(verb), value, kit.Label(label))
}

// homeAway is the Home tab's line about the reader's own absence, which may be nil.
func homeAway(absence *request.Absence) slack.Block {
	if absence == nil {
		return kit.MarkupBeside("Going away? Say until when, and who stands in.", awayButton(OpenAway, string(OpenAway), "I'm away"))
	}
	text := "🌴 *You are away* until " + kit.Date(absence.Until) + "."
	if slackID.MatchString(absence.Deputy.ID) {
		text += " <@" + absence.Deputy.ID + "> stands in for you."
	}
	return kit.MarkupBeside(text, awayButton(Back, string(Back), "I'm back"))
}

// The ids of AwayModal's inputs, which are also the Field of a refusal.
const (
	UntilBlock  = "until"
	DeputyBlock = "deputy"
)

// AwayModal asks until when a person is away. It offers the deputies, or asks for an email if there are too many to list.
func AwayModal(deputies []request.Person, tooMany bool) slack.ModalViewRequest {
	line := func() *slack.PlainTextInputBlockElement {
		return slack.NewPlainTextInputBlockElement(nil, form.ActionID).WithMaxLength(100)
	}
	deputy := func(label string, element slack.BlockElement) slack.Block {
		hint := "They also get the requests that are already open, and decide in your name."
		return slack.NewInputBlock(DeputyBlock, kit.Label(label), kit.Label(hint), element).WithOptional(true)
	}
	inputs := []slack.Block{slack.NewInputBlock(UntilBlock, kit.Label("Back on"), kit.Label("Such as tomorrow, Friday, next week or 5 Jan."), line())}
	switch {
	case tooMany:
		inputs = append(inputs, deputy("Deputy's email", line()))
	case len(deputies) > 0:
		options := lists.Map(deputies, func(person request.Person) *slack.OptionBlockObject {
			return slack.NewOptionBlockObject(person.ID, kit.Plain(nameOf(person), shortNameBytes), nil)
		})
		inputs = append(inputs, deputy("Deputy", slack.NewOptionsSelectBlockElement(slack.OptTypeStatic, kit.Label("Nobody"), form.ActionID, options...)))
	default:
		inputs = append(inputs, kit.Small("No rule that asks you allows a deputy. Requests go to the other approvers, or escalate."))
	}
	view := modal("Away", inputs)
	view.Submit, view.Close, view.CallbackID = kit.Label("Save"), kit.Label("Cancel"), formatPrefix+string(SubmitAway)
	return view
}

// ReadAway reads a submitted AwayModal. deputy is a user id, an email or "".
func ReadAway(state *slack.ViewState) (until, deputy string) {
	return typedIn(state, UntilBlock), cmp.Or(valuesOf(state)[DeputyBlock][form.ActionID].SelectedOption.Value, typedIn(state, DeputyBlock))
}

func nameOf(person request.Person) string { return shortName(cmp.Or(person.Name, person.ID)) }

// drawRouting says why an open request waits for other people than usual.
func (c *call) drawRouting(to *kit.Rich, budget int) {
	if c.Gate.Fallback != "" {
		to.Line(kit.Text("⚠️ " + kit.Clip(c.prose(c.Gate.Fallback), max(budget, 2*shortNameBytes))))
	}
	shown := c.Away[:min(len(c.Away), maxNamed, budget/(2*shortNameBytes))]
	for i, absence := range shown {
		line := kit.Text("🌴 " + nameOf(absence.Person) + " is away")
		if absence.Deputy.ID != "" {
			line = line.Text(", and " + nameOf(absence.Deputy) + " stands in")
		}
		if line = line.Text("."); i == len(shown)-1 && len(c.Away) > len(shown) {
			line = line.Text(" Others are away too.")
		}
		to.Line(line)
	}
}

// whyEscalated starts a sentence about the request's latest escalation.
func whyEscalated(r *request.Request) string {
	if r.EscalatedEarly {
		return "Everyone who could decide is away"
	}
	return "Nobody decided in time"
}

// forAbsent follows the name of a person who acted as a deputy.
func forAbsent(person request.Person) string {
	if person.For.ID == "" {
		return ""
	}
	return " for " + nameOf(person.For.Person())
}
