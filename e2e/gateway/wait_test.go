package gateway_test

import (
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
)

func says(text string, wanted bool) slacksim.Filter {
	return func(m slacksim.Message) bool { return slacksim.Says(text)(m) == wanted }
}

func TestACallRejoinsFromANewProcessUntilItsResultIsDelivered(t *testing.T) {
	inBothForms(t, func(w *world) {
		first := w.connect("200ms")
		w.Contains(first.call(refund), "pending", "has not run", "again", `"isError":true`)
		id := w.request(1)
		w.Card(id, says("stopped waiting", true))
		first.vanish()

		second := w.connect(patient)
		call := second.start("tools/call", `{"arguments":{"amount":80,"order":"A-1"},"name":"refund"}`)
		w.Card(id, says("stopped waiting", false))
		w.want(1, 0)
		w.Click(w.Ana, id, "Approve")
		w.Contains(second.answer(call), "Done.", `"gatepost/idempotency-key":"`+id)
		w.want(1, 1)

		second.start("tools/call", refund)
		w.Await(w.request(2), "pending")
		w.want(2, 1)
	})
}

func TestNothingRunsForACallerThatHasGone(t *testing.T) {
	inBothForms(t, func(w *world) {
		for i, leave := range []func(*client, int){(*client).cancel, func(c *client, _ int) { c.vanish() }} {
			c := w.connect(patient)
			call := c.start("tools/call", refund)
			id := w.request(i + 1)
			leave(c, call)
			w.awaitWaiting(id, false)
			w.Click(w.Ana, id, "Approve")
			w.Card(id, says("not run yet", true), says("stopped waiting", true))
			w.want(i+1, i)

			w.Contains(w.connect(hasty).call(refund), "Done.")
			w.want(i+1, i+1)
		}
	})
}

func TestAResultWaitsForACallerThatLeftWhileTheToolRan(t *testing.T) {
	inBothForms(t, func(w *world) {
		c := w.connect(patient)
		call := c.start("tools/call", slowRefund)
		id := w.request(1)
		w.Edit(w.Ana, id, "amount", "45")
		w.Eventually("the tool to start", func() bool { return w.runs() == 1 })
		c.cancel(call)
		w.awaitWaiting(id, false)
		w.Contains(w.connect("4s").call(slowRefund), "already running") // for longer than the lease

		w.release()
		w.Await(id, "succeeded")
		w.Contains(c.call(slowRefund), "Done.", "not run again", "A person edited", `"amount":45`)
		w.want(1, 1)
		w.Lacks(w.read("wire"), "notifications/cancelled")
	})
}

func TestIdenticalCallsShareOneApprovalAndOneRun(t *testing.T) {
	inBothForms(t, func(w *world) {
		c := w.connect(patient)
		one := c.start("tools/call", refund)
		id := w.request(1)
		// Only a caller that has joined the request takes this mark down at once.
		w.Send("POST", "/v1/requests/"+id+"/waiting", `{"waiting":false}`)
		other := c.start("tools/call", refund)
		w.awaitWaiting(id, true)
		w.Click(w.Ana, id, "Approve")
		answers := c.answer(one) + c.answer(other)
		if strings.Count(answers, "Done.") != 2 || strings.Count(answers, `"gatepost_note":"[Gatepost] This same call was already made`) != 1 {
			w.T.Errorf("want the result twice, once marked as shared: %s", answers)
		}
		w.want(1, 1)
	})
}

func TestIdenticalAllowedCallsEachRun(t *testing.T) {
	inBothForms(t, func(w *world) {
		const count = 5
		c := w.connect(patient)
		var calls []int
		for range count {
			calls = append(calls, c.start("tools/call", `{"name":"note","arguments":{"hold":true}}`))
		}
		w.Eventually("all to run at once", func() bool { return w.runs() == count })
		w.release()
		for _, call := range calls {
			w.Contains(c.answer(call), `{"content":[{"type":"text","text":"Done."}]`)
		}
		w.want(count, count)
	})
}

func TestAnAbandonedWriteIsRejoinedAndAnAbandonedReadIsCancelled(t *testing.T) {
	inBothForms(t, func(w *world) {
		const write, read = `{"name":"note","arguments":{"hold":true}}`, `{"name":"get_order","arguments":{"hold":true}}`
		c := w.connect(patient)
		for i, params := range []string{write, read} {
			call := c.start("tools/call", params)
			w.Eventually("the tool to start", func() bool { return w.runs() == i+1 })
			c.cancel(call)
			w.awaitWaiting(w.request(i+1), false)
		}
		w.Eventually("the server to hear of it", func() bool { return strings.Contains(w.read("wire"), "notifications/cancelled") })
		w.release()
		w.Contains(c.call(write), "Done.", "not run again")
		w.Contains(c.call(read), `{"content":[{"type":"text","text":"Done."}]`)
		w.want(3, 3)
	})
}

func TestALostAnswerIsUnknownAndIsNotRunAgain(t *testing.T) {
	inBothForms(t, func(w *world) {
		const fatal = `{"name":"note","arguments":{"crash":true}}`
		w.Contains(w.connect(patient).call(fatal), "unknown whether this call ran")
		id := w.request(1)
		w.Await(id, "unknown")
		c := w.connect(patient)
		w.Contains(c.call(fatal), "unknown whether this call ran")
		w.Click(w.Ana, id, "It ran")
		w.Await(id, "succeeded")
		answer := c.call(fatal)
		w.Contains(answer, "A person checked", "succeeded")
		w.Lacks(answer, "isError")
		w.want(1, 1)
	})
}

// A client throws away a success that lacks the structured content which its tool promised.
func TestWordsInPlaceOfAStructuredResultAreAnErrorResult(t *testing.T) {
	t.Parallel()
	w := newWorld(t, false)
	const fatal = `{"name":"refund","arguments":{"crash":true}}`
	w.connect(patient).start("tools/call", fatal)
	id := w.request(1)
	w.Click(w.Ana, id, "Approve")
	w.Click(w.Ana, id, "It ran")
	w.Await(id, "succeeded")
	w.Contains(w.connect(patient).call(fatal), "succeeded", "Do not repeat it", `"isError":true`)
	w.want(1, 1)
}

func TestTheModelIsToldWhyACallDidNotRun(t *testing.T) {
	inBothForms(t, func(w *world) {
		c := w.connect(patient)
		w.Contains(c.call(`{"name":"burn"}`), "never ran", "Policy forbids it", `"isError":true`)

		call := c.start("tools/call", refund)
		w.Answer(w.Ana, w.request(2), "Respond", "Offer a voucher.")
		w.Contains(c.answer(call), "never ran", "Offer a voucher.")

		w.Slash(w.Dot, "/gatepost freeze")
		w.Contains(c.call(`{"name":"get_order"}`), "has not run", "frozen")
		w.want(3, 0)
	})
}

func TestAPendingCallOutlivesTheService(t *testing.T) {
	inBothForms(t, func(w *world) {
		c := w.connect(patient)
		call := c.start("tools/call", refund)
		id := w.request(1)
		if status := w.Replicas[0].Stop(); status != 0 {
			w.T.Errorf("the service exited with %d", status)
		}
		w.Replicas[0].Start()
		if !w.stdio {
			w.Contains(c.answer(call), "pending")
			c = w.connect(patient)
			call = c.start("tools/call", refund)
		}
		w.Click(w.Ana, id, "Approve")
		w.Contains(c.answer(call), "Done.")
		w.want(1, 1)
	})
}
