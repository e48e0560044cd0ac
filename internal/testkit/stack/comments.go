package stack

import "github.com/gatepost-bot/gatepost/internal/demo/slacksim"

// Question writes a text under a request's card.
func (s *Stack) Question(person *slacksim.Person, id, text string) {
	s.T.Helper()
	_, err := person.Reply(s.Card(id), text)
	s.Check(err)
}
