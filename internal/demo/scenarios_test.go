package demo_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

const ana, fay, finn, dee = "U0ANA", "U0FAY", "U0FINN", "U0DEE"

func isReply(m slacksim.Message) bool   { return m.ThreadTS != "" }
func isPrivate(m slacksim.Message) bool { return m.OnlyFor != "" }

func TestTheFirstCardIsThereAtOnceAndIsNotAskedForTwice(t *testing.T) {
	t.Parallel()
	v := start(t)
	messages := v.screen(ana).Messages["C0SUPPORT"]
	first := slices.IndexFunc(messages, slacksim.HasButton("Approve"))
	if first < 0 || !slacksim.Is(messages[first])(v.play("approve")) {
		t.Fatalf("the page opens with %v", messages)
	}
	v.ledgerHolds()
}

// say has Riley tell the agent something.
func (v *visit) say(sentence string) {
	v.Helper()
	if problem := v.act("say", `{"as": "U0RILEY", "channel": "C0SUPPORT", "text": "<@`+slacksim.BotUserID+`> `+sentence+`"}`); problem != "" {
		v.Fatal(problem)
	}
}

func TestARefundsCardShowsItsOrder(t *testing.T) {
	t.Parallel()
	v := start(t)
	v.click(ana, v.sees(ana, slacksim.Is(v.play("approve")), slacksim.Says("$320.00, paid by card. Refunded so far: $0.00.")), "Approve")
	v.ledgerHolds("Refund on A-1042 $80.00")
	v.say("refund 10 on order A-1042")
	v.sees(ana, slacksim.Says("Refund $10.00 on order A-1042"), slacksim.Says("Refunded so far: $80.00."))
}

func TestAQuorumNeedsTwoPeople(t *testing.T) {
	t.Parallel()
	v := start(t)
	card := v.play("quorum")
	v.click(fay, card, "Approve")
	v.sees(fay, slacksim.Is(card), slacksim.Says("High stakes"), slacksim.Says("1 of 2 approvals"))
	v.click(fay, card, "Approve")
	v.sees(fay, isPrivate)
	v.ledgerHolds()
	v.click(finn, card, "Approve")
	v.ledgerHolds("Refund on H-7 $4,800.00")
}

func TestAnEscalationLetsTheDirectorDecide(t *testing.T) {
	t.Parallel()
	v := start(t)
	card := v.play("escalation")
	if call := v.sees(dee, slacksim.InThread(card), slacksim.Says("Escalated")); !slices.Contains(call.Mentions(), dee) {
		t.Errorf("Dee is not called in by %q", call.Text())
	}
	v.ledgerHolds()
	v.click(dee, card, "Approve")
	v.ledgerHolds("Cancelled A-1043")
}

func TestABatchIsApprovedAtOnce(t *testing.T) {
	t.Parallel()
	v := start(t)
	v.click(ana, v.play("batch"), "Approve all")
	v.sees(ana, isReply, slacksim.Says("$15.00 on order A-1043"), slacksim.Says("$15.00 on order A-1044"), slacksim.Says("$15.00 on order A-1045"))
	if ledger := v.panel().Ledger; ledger.Balance != "$24,955.00" || len(ledger.Entries) != 3 {
		t.Errorf("the ledger is %v", ledger)
	}
}

func TestTheInboxHasWorkingButtons(t *testing.T) {
	t.Parallel()
	v := start(t)
	v.play("inbox")
	v.act("home", `{"as": "U0ANA"}`)
	testenv.Eventually(t, "a click in the inbox", func() bool {
		home := v.screen(ana).Home
		return home != nil && strings.Contains(home.Text(), "2 requests waiting") && v.act("click", clickBody(ana, *home, "Approve")) == ""
	})
	v.ledgerHolds("Refund on A-1043 $45.00")
}

func TestAGrantSparesTheNextCard(t *testing.T) {
	t.Parallel()
	v := start(t)
	card := v.play("grant")
	v.click(ana, card, "Allow similar for 1 hour")
	v.sees(ana, slacksim.Is(card), slacksim.Says("Succeeded"))
	v.sees(ana, slacksim.Is(v.play("grant")), isReply, slacksim.Says("Added a note to A-1044"))
	v.ledgerHolds("Added a note to A-1043", "Added a note to A-1044")
}

func TestABudgetLetsSmallRefundsRunUntilItIsSpent(t *testing.T) {
	t.Parallel()
	v := start(t)
	v.play("budget")
	v.play("budget")
	v.sees(ana, slacksim.Is(v.play("budget")), slacksim.Says("8 of 10 dollars used in the last day"), slacksim.HasButton("Approve"))
	v.ledgerHolds("Refund on A-1043 $4.00", "Refund on A-1044 $4.00")
}
