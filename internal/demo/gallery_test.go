package demo_test

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/browsertest"
)

// post calls the API as the visitor's own agent, and returns the request's id.
func (v *visit) post(route, body string) string {
	v.Helper()
	key := "Bearer " + v.printed(`Bearer ([^']+)`)
	return fetch[struct{ ID string }](v, "POST", "/v1/"+route, body, "Authorization", key, "Idempotency-Key", rand.Text()).ID
}

// With -screenshots FOLDER, it saves a picture of each card.
func TestEveryKindOfCardFitsAPhone(t *testing.T) {
	t.Parallel()
	b, v := browsertest.New(t), start(t)
	b.Do(chromedp.EmulateViewport(390, 1600, chromedp.EmulateScale(2)), chromedp.Navigate(v.url))
	b.Reads("#messages", "Approve")
	v.mayLog = "status=unknown"
	count := 0
	// look waits for a card to lead with a title, and checks that neither it nor a button's label is cut off.
	look := func(m slacksim.Message, title string) {
		t.Helper()
		card := fmt.Sprintf(`#messages [data-ts=%q]`, m.TS)
		if isReply(m) {
			card = fmt.Sprintf(`#replies [data-ts=%q]`, m.TS)
		}
		// The page follows a link to a message by itself, once it has the message.
		b.Until(fmt.Sprintf(`((link) => (link.click(), link.remove(), document.querySelector(%q)))(
			document.body.appendChild(Object.assign(document.createElement("a"), {href: %q})))`,
			card, "/archives/"+m.Channel+"/p"+strings.ReplaceAll(m.TS, ".", "")))
		b.Reads(card+" .blocks > :first-child", title)
		for _, button := range m.Buttons() {
			b.Reads(card, button.Label)
		}
		b.Until(fmt.Sprintf(`%t || !document.querySelector(%q)`, len(m.Buttons()) > 0, card+" .actions"))
		b.Until(fmt.Sprintf(`[...document.querySelectorAll(%q)].every((e) => e.scrollWidth <= e.clientWidth)`, card+", "+card+" .blocks *:is(button, pre)"))
		count++
		b.Portrait(fmt.Sprintf("%02d", count), card)
	}
	now := func(m slacksim.Message, says string) slacksim.Message {
		t.Helper()
		return v.sees(ana, slacksim.Is(m), slacksim.Says(says))
	}
	// withEvidence waits until the card has its evidence, and so can be decided.
	withEvidence := func(m slacksim.Message) slacksim.Message {
		t.Helper()
		return v.sees(ana, slacksim.Is(m), func(m slacksim.Message) bool {
			return !strings.Contains(m.Text(), "is fetching") && !strings.Contains(m.Text(), "No evidence yet")
		})
	}
	play := func(scenario string) slacksim.Message { t.Helper(); return withEvidence(v.play(scenario)) }
	cardOf := func(id string) slacksim.Message { t.Helper(); return v.sees(ana, slacksim.Says(id)) }

	refund := play("approve")
	look(refund, "Refund $80.00 on order A-1042")
	b.Reads(fmt.Sprintf(`[data-ts=%q]`, refund.TS), "Expires in 2 days")
	look(play("quorum"), "Refund $4,800.00")
	batch := play("batch")
	look(batch, "3 × Refund, $45.00 in all")
	look(play("review"), "to customer@example.com")
	undo := play("undo")
	look(undo, "Already done: Put a hold")
	look(play("grant"), "Add a note")
	look(play("precondition"), "Send a free gift")
	look(play("question"), "Question: Which teapot")
	look(play("task"), "Look on the returns shelf")
	look(play("plan"), "Plan: Refund $20")
	look(play("draft"), "Check an answer")
	v.play("budget")
	v.play("budget")
	look(play("budget"), "Refund $4.00")

	look(cardOf(v.post("requests", `{"tool": "shell", "args": {"command": "terraform apply tfplan", "cwd": "/srv/infra"}, "reason": "The orders database is full, so this doubles its disk to 200 GB.",
		"attachments": [{"name": "terraform show tfplan", "text": "  # aws_db_instance.orders will be updated in-place\n  ~ allocated_storage = 100 -> 200\n\nPlan: 0 to add, 1 to change, 0 to destroy.\n"}]}`)),
		"Run terraform apply tfplan")
	file := `"# Opening hours\n\n` + strings.Repeat(`Weekdays, 9 to 5\nSaturdays, 10 to 2\n\n`, 20) + `"`
	look(cardOf(v.post("requests", `{"tool": "write_file", "args": {"content": `+file+`, "path": "site/hours.md"}, "reason": "Lists each branch."}`)),
		"Write file: site/hours.md")
	look(cardOf(v.post("requests", `{"tool": "edit_file", "args": {"path": "prices.yaml", "old_string": "tea: 3\ncake: 4", "new_string": "tea: 3\ncake: 5"}}`)),
		"Edit file: prices.yaml")

	id := v.post("requests", `{"tool": "deploy_service", "args": {"service": "checkout", "version": "1.4.2"}, "reason": "It fixes the cart total."}`)
	v.click(ana, cardOf(id), "Approve")
	now(cardOf(id), "Approved by")
	v.post("requests/"+id+"/claim", `{"claimant": "a"}`)
	v.post("requests/"+id+"/abandon", `{"claimant": "a"}`)
	look(v.sees(ana, slacksim.Says(id), slacksim.HasButton("It ran")), "Did it run? Deploy service")

	look(play("deputy"), "A-10")

	v.say("refund 30 on order A-1042 because a cup was missing too")
	second := withEvidence(v.sees(ana, slacksim.Says("Refund $30.00"), slacksim.HasButton("Approve")))
	v.click(ana, refund, "Approve")
	look(now(refund, "Succeeded"), "Refund $80.00")
	v.click(ana, second, "Approve") // its order has changed since the card was drawn
	look(now(second, "Cancelled"), "Refund $30.00")
	v.click(ana, undo, "Undo")
	look(now(undo, "Undone"), "Put a hold")
	v.click(ana, batch, "Approve all")
	look(now(batch, "3 succeeded"), "3 × Refund")
}
