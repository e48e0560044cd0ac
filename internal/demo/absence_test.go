package demo_test

import (
	"testing"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
)

func TestADeputyDecidesForSomeoneWhoIsAway(t *testing.T) {
	t.Parallel()
	v := start(t)
	card := v.play("deputy")
	v.sees(ana, slacksim.Is(card), slacksim.Says("Wes Warehouse is away, and Ana Approver stands in"))
	v.click(ana, card, "Approve")
	v.sees(ana, slacksim.Is(card), slacksim.Says("Ana Approver for Wes Warehouse"))
	v.ledgerHolds("Sent by express A-1043")
}
