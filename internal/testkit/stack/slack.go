package stack

import (
	"strings"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
)

// Message waits for a message in a channel, or in the DM with a user id.
func (s *Stack) Message(channel string, filters ...slacksim.Filter) slacksim.Message {
	s.T.Helper()
	message, err := s.Sim.WaitMessage(s.Context(), channel, filters...)
	s.Check(err)
	return message
}

// Card waits until a request has a card that passes the filters.
func (s *Stack) Card(id string, filters ...slacksim.Filter) slacksim.Message {
	s.T.Helper()
	var link string
	s.Eventually("the card of "+id, func() bool {
		link = s.Get(id).Permalink
		return link != ""
	})
	_, address, _ := strings.Cut(link, "/archives/")
	address, _, _ = strings.Cut(address, "?")
	channel, ts, _ := strings.Cut(address, "/p")
	return s.Message(channel, append(filters, func(m slacksim.Message) bool { return strings.ReplaceAll(m.TS, ".", "") == ts })...)
}

// Closed picks messages without buttons.
func Closed(m slacksim.Message) bool { return len(m.Buttons()) == 0 }

// Click waits for a button on a request's card, and clicks it.
func (s *Stack) Click(person *slacksim.Person, id, label string) {
	s.T.Helper()
	s.Check(person.Click(s.Card(id, slacksim.HasButton(label)), label))
}

// Open clicks a button that opens a modal, and waits for that.
func (s *Stack) Open(person *slacksim.Person, id, label string) slacksim.View {
	s.T.Helper()
	_ = person.CloseModal() // one that is still open would be taken for the new one
	s.Click(person, id, label)
	return s.Modal(person)
}

// Modal waits for a modal in which the person reads all the texts.
func (s *Stack) Modal(person *slacksim.Person, texts ...string) slacksim.View {
	s.T.Helper()
	view, err := person.WaitModal(s.Context(), texts...)
	s.Check(err)
	return view
}

// Submit fills the open modal with labels and values in turn, and submits it.
func (s *Stack) Submit(person *slacksim.Person, pairs ...string) slacksim.FieldErrors {
	s.T.Helper()
	for i := 0; i < len(pairs); i += 2 {
		s.Check(person.Fill(pairs[i], pairs[i+1]))
	}
	problems, err := person.Submit()
	s.Check(err)
	return problems
}

// Edit changes arguments, given as names and values in turn, through the Edit form.
func (s *Stack) Edit(person *slacksim.Person, id string, pairs ...string) {
	s.T.Helper()
	s.Open(person, id, "Edit")
	if problems := s.Submit(person, pairs...); len(problems) > 0 {
		s.T.Fatalf("the edit was refused: %v", problems)
	}
}

// Answer opens the modal behind a button such as Reject or Respond, and submits it with a text.
func (s *Stack) Answer(person *slacksim.Person, id, label, text string) {
	s.T.Helper()
	inputs := s.Open(person, id, label).Inputs()
	if problems := s.Submit(person, inputs[len(inputs)-1].Label, text); len(problems) > 0 {
		s.T.Fatalf("%s was refused: %v", label, problems)
	}
}

// Told waits until a person has privately been told a text.
func (s *Stack) Told(person *slacksim.Person, text string) slacksim.Message {
	s.T.Helper()
	message, err := person.WaitEphemeral(s.Context(), slacksim.Says(text))
	s.Check(err)
	return message
}

// Slash runs a slash command, and returns its answer.
func (s *Stack) Slash(person *slacksim.Person, line string) slacksim.Message {
	s.T.Helper()
	before := len(person.Ephemerals())
	s.Check(person.Command("#general", line))
	s.Eventually("the answer to "+line, func() bool { return len(person.Ephemerals()) > before })
	return person.Ephemerals()[before]
}

// Contains fails the test for each of wants that text lacks.
func (s *Stack) Contains(text string, wants ...string) {
	s.T.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			s.T.Errorf("%q is missing from:\n%s", want, text)
		}
	}
}

// Lacks fails the test for each of unwanted that text has.
func (s *Stack) Lacks(text string, unwanted ...string) {
	s.T.Helper()
	for _, bad := range unwanted {
		if strings.Contains(text, bad) {
			s.T.Errorf("%q must not be in:\n%s", bad, text)
		}
	}
}
