package demo_test

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/browsertest"
)

type tab struct{ browsertest.Browser }

const lastMessage = "#messages > :last-child"

// look checks the page at a phone's width, and photographs it at both.
func (b tab) look(name string) {
	const toEnd = `(document.getElementById("toast").hidePopover(), document.getElementById("messages").scrollTop = 1e6)`
	b.Do(chromedp.EmulateViewport(390, 800))
	b.Until(`[document.documentElement, ...document.querySelectorAll(".scroll, dialog")].every((e) => e.scrollWidth <= e.clientWidth)`)
	b.Until(toEnd)
	b.Screenshot(name + "-phone")
	b.Do(chromedp.EmulateViewport(1280, 800))
	b.Until(toEnd)
	b.Screenshot(name)
}

// take clicks "Show me" and waits for the step's hint, which follows its card.
func (b tab) take(step string) {
	b.Press("#step-"+step, "Show me")
	b.Until(fmt.Sprintf(`document.querySelector("#step-%s:is(.done, :has(.note))") && !document.querySelector("#panel [aria-busy]")`, step))
}

func (b tab) ticks(step string) {
	b.Until(fmt.Sprintf(`document.querySelector("#step-%s.done")`, step))
}

func (b tab) fill(input, text string) {
	b.Until(fmt.Sprintf(`[...document.querySelectorAll(%q)].map((input) => (input.value = "")).length`, input))
	b.Write(input, text)
}

func TestANewcomersFirstMinute(t *testing.T) {
	t.Parallel()
	b, v := tab{browsertest.New(t)}, start(t)
	b.Do(chromedp.EmulateViewport(1280, 800), chromedp.Navigate(v.url))
	b.Reads(lastMessage, "Refund $80.00 on order A-1042")
	b.Reads("#steps", "0 of 6")
	b.Reads("#balance", "$25,000.00")
	b.look("pending")

	b.Press(lastMessage, "Approve")
	b.ticks("approve")
	b.Reads("#balance", "$24,920.00")
	v.sees(ana, slacksim.Says("Refunded $80.00 on order A-1042"), isReply)

	b.take("edit")
	b.Press(lastMessage, "Edit")
	const amount = "#modal .input:nth-child(2 of .input) input"
	b.fill(amount, "-5\r")
	b.Until(`document.querySelector("#modal .error:not(:empty)")`)
	b.look("edit")
	b.fill(amount, "20\r")
	b.ticks("edit")
	b.Reads("#balance", "$24,900.00")
	b.Reads(lastMessage, "Succeeded")
	v.sees(ana, slacksim.Says("An approver edited my call first. Refunded $20.00 on order A-1043"))
	b.look("edited")
	b.Until(`!document.querySelector("#messages > :nth-last-child(2) .replies").click()`)
	b.Reads("#replies", "An approver edited my call first.")
	b.look("thread")
	b.Click("#close-thread")

	b.take("outsider")
	b.Press("#messages", "Approve")
	b.Reads(".ephemeral", "Only visible to you")
	b.ticks("outsider")
	b.look("outsider")

	b.take("reject")
	b.Press(lastMessage, "Reject")
	b.Write("#modal textarea", "A change of taste is no fault.")
	b.Press("#modal", "Reject")
	b.ticks("reject")
	v.sees(ana, slacksim.Says("Order A-1044: This call never ran. A person rejected it. Their reason: A change of taste is no fault."))

	b.take("reminder")
	b.ticks("reminder")
	b.Reads(lastMessage+" .replies", "Reminder")
	b.look("reminded")
	b.Reads(lastMessage, "Expired")
	b.Reads("#steps", "6 of 6")
	v.sees(ana, slacksim.Says("Order A-1045: This call never ran. Nobody answered"))
	v.ledgerHolds("Refund on A-1042 $80.00", "Refund on A-1043 $20.00")
	b.look("expired")

	b.Write("#conversation textarea", "@gatepost refund 12.50 on order b-7")
	b.Press("#conversation", "Send")
	b.Reads(lastMessage, "Refund $12.50 on order B-7")

	b.Press("#scenarios", "Two approvers")
	b.Reads(lastMessage, "0 of 2 approvals")
	b.Press(lastMessage, "Approve")
	b.Press("#confirm", "Approve")
	b.Reads(lastMessage, "1 of 2 approvals")
	b.look("quorum")
	b.Press("#scenarios", "Switch to Finn Finance")
	b.Until(`document.getElementById("persona").value === "U0FINN"`)

	b.Press("#scenarios", "A batch")
	b.Reads(lastMessage, "3 of 3 waiting")
	b.look("batch")

	b.Press("#scenarios", "A long argument")
	b.Press("#messages", "Review")
	b.Reads("#modal", "a year of free tea")
	b.look("review")
	b.Press("#modal", "Approve")
	b.Reads("#ledger", "Emailed the customer of A-1049")

	b.Press("#scenarios", "The inbox")
	b.Reads("#home", "5 requests waiting for you")
	b.look("home")

	b.Do(chromedp.EmulateViewport(390, 800))
	b.Click("#toggle-panel")
	b.Reads("#ask", v.printed(`(curl .*)`))
	b.Screenshot("panel-phone")
	v.stop() // with the page still open
}
