package demo

import (
	"regexp"
	"slices"

	"github.com/gatepost-bot/gatepost/internal/demo/modelsim"
	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
)

// askUnder has Ana ask a question under a card.
func (d *demo) askUnder(card messageRef, question string) error {
	_, err := d.sim.Person("U0ANA").Reply(slacksim.Message{Channel: card.Channel, TS: card.TS}, question)
	return err
}

var questionPreface = regexp.MustCompile(`^\[Gatepost\] This is a question under the card`)

// answerQuestion tells an approver all that the model knows, whatever they ask: the message that set it to work.
func answerQuestion(messages []modelsim.Message) string {
	for _, message := range slices.Backward(messages[:len(messages)-1]) {
		if message.Role == "user" {
			return "I was told: “" + message.Content + "”. I have not checked that, and I know no more."
		}
	}
	return model().Help
}
