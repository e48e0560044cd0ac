package slacksim

import "fmt"

// Seed puts back a message that an earlier Sim held, so that the app can update it and reply to it.
func (s *Sim) Seed(m Message) (err error) {
	s.change(func() {
		c := s.conversationByID(m.Channel)
		if c == nil {
			err = fmt.Errorf("there is no channel %s", m.Channel)
			return
		}
		if m = m.snapshot(); FromApp(m) {
			m.botID = BotID
		}
		c.messages = append(c.messages, &m)
	})
	return err
}

// Reopen puts a modal that an earlier Sim held in front of the person, in place of any others.
func (p *Person) Reopen(v View) {
	v = v.snapshot()
	v.rootID = v.ID
	p.sim.change(func() { p.sim.modals[p.ID] = []*View{&v} })
}
