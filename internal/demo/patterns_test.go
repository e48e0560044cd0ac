package demo_test

import (
	"testing"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
)

const riley = "U0RILEY"

func TestEachPatternsScenarioDoesWhatItsHintSays(t *testing.T) {
	t.Parallel()
	v := start(t)
	answered := func(text string) { v.Helper(); v.sees(riley, isReply, slacksim.FromApp, slacksim.Says(text)) }

	v.click(riley, v.play("question"), "The green one")
	answered("A person answered: The green one")
	v.sees(riley, slacksim.Is(v.play("task")), slacksim.HasButton("Done"))

	v.click(ana, v.play("plan"), "Approve")
	v.click(ana, v.sees(ana, slacksim.Says("Refund $20.00 on order A-1045"), slacksim.HasButton("Reject")), "Approve")
	answered("Refunded $20.00")

	v.click(ana, v.play("draft"), "Approve")
	answered("We regret any inconvenience in connection with order A-1046")

	queued := v.play("queued")
	answered("has not run yet")
	v.click(ana, queued, "Approve")
	answered("Sent a new parcel for A-1047")

	v.click(ana, v.play("undo"), "Undo")
	v.ledgerHolds("Refund on A-1045 $20.00", "Sent a new parcel for A-1047", "Put a hold on A-1048", "Lifted the hold on A-1048")

	v.click(ana, v.play("precondition"), "Approve")
	answered("precondition")

	status := v.play("controls")
	v.click(riley, status, "Stop")
	v.sees(riley, slacksim.Is(status), slacksim.Says("Stopped"))
	if slacksim.Is(status)(v.play("controls")) {
		t.Error("playing it again shows the run that was stopped")
	}
}
