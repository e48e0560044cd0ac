package gateway_test

import "testing"

func TestARepeatOfARejectedCallGetsNoNewCard(t *testing.T) {
	inBothForms(t, func(w *world) {
		c := w.connect(patient)
		call := c.start("tools/call", refund)
		w.Answer(w.Ana, w.request(1), "Reject", "Not today.")
		w.Contains(c.answer(call), "Not today.", "next 10 minutes")

		for _, repeating := range []*client{w.connect(hasty), w.connect(hasty)} {
			w.Contains(repeating.call(refund), "Not today.", `"isError":true`)
		}
		if pending := len(w.List("status=pending")); pending > 0 || w.runs() > 0 {
			w.T.Errorf("%d pending requests and %d runs", pending, w.runs())
		}
		w.Contains(w.connect(hasty).call(slowRefund), "pending")
	})
}
