package gateway_test

import (
	"testing"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
)

func TestAQuestionEndsTheWaitAndTheNextCallAnswersIt(t *testing.T) {
	inBothForms(t, func(w *world) {
		c := w.connect(patient)
		call := c.start("tools/call", refund)
		id := w.request(1)
		w.Question(w.Ana, id, "Why 80?")
		w.Contains(c.answer(call), "pending", "Why 80?", "gatepost_reply")

		call = c.start("tools/call", `{"arguments":{"amount":80,"gatepost_reply":"Both mugs broke.","order":"A-1"},"name":"refund"}`)
		w.Message("C0APPROVALS", slacksim.Says("Both mugs broke."))
		w.want(1, 0)
		w.Click(w.Ana, id, "Approve")
		w.Contains(c.answer(call), "Done.")
		w.want(1, 1)
		w.Lacks(w.read("wire"), "gatepost_reply")
	})
}
