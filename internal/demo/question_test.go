package demo_test

import (
	"testing"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
)

func TestTheAgentAnswersAQuestionUnderItsCard(t *testing.T) {
	t.Parallel()
	v := start(t)
	card := v.play("ask-back")
	v.sees(ana, slacksim.InThread(card), slacksim.Says("I was told: “refund 95 on order A-1043 because"))
	v.click(ana, v.sees(ana, slacksim.Is(card), slacksim.HasButton("Approve")), "Approve")
	v.sees(ana, slacksim.Is(card), slacksim.Says("Succeeded"))
}
