package e2e

import (
	"testing"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

func TestOneTitleIsEverywhereUntilItIsErased(t *testing.T) {
	t.Parallel()
	const title = "Pay ¥8,000 to Lovelace"
	s := stack.Start(t, stack.Options{Config: stack.Defaults + `
rules: [{tools: pay, title: "Pay {{money(args.minor, args.currency)}} to {{to}}", notify: dm, remind: [1s, 2s]}]`})
	r := s.Ask("pay", `{"minor": 8000, "currency": "jpy", "to": "Lovelace"}`)
	card := s.Card(r.ID)
	for _, m := range []slacksim.Message{
		card,
		s.Message(s.Ana.ID, slacksim.Says("Your decision is needed")),
		s.Message(s.Ana.ID, slacksim.Says("still waiting for you")),
		s.Message(s.Ben.ID, slacksim.Says("still waiting for you")),
		s.Message("#approvals", slacksim.InThread(card), slacksim.Says("Reminder")),
		s.Slash(s.Ana, "/gatepost pending"),
	} {
		s.Contains(m.Text(), title)
		s.Contains(m.Fallback, title)
	}
	s.Ana.OpenHome()
	home(s, title)

	stdout, _, _ := s.Run("erase", "--find", "Lovelace", "--yes")
	s.Contains(stdout, r.ID)
	for _, channel := range []string{card.Channel, s.Ana.DMChannel(), s.Ben.DMChannel()} {
		s.Eventually("the title to go from "+channel, func() bool {
			return len(s.Sim.Messages(channel, slacksim.Says("Lovelace"), func(m slacksim.Message) bool { return m.OnlyFor == "" })) == 0
		})
	}
}
