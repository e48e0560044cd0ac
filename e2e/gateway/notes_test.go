package gateway_test

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestANoteReachesAClientThatDropsTextBesideStructuredContent(t *testing.T) {
	inBothForms(t, func(w *world) {
		c := w.connect(patient)
		// The first tool's output schema allows further members, the second's does not, and the third has none.
		for i, tool := range []string{"refund", "void", "browse"} {
			call := c.start("tools/call", strings.Replace(refund, "refund", tool, 1))
			w.Edit(w.Ana, w.request(i+1), "amount", "45")
			var result struct {
				Content, StructuredContent json.RawMessage
				IsError                    bool
			}
			w.Check(json.Unmarshal([]byte(c.answer(call)), &result))
			w.Contains(string(result.Content), "A person edited", `\"amount\":45`, "Done.")
			if closed := tool == "void"; result.IsError != closed || (result.StructuredContent == nil) != closed {
				w.T.Errorf("%s: isError is %v, with the structured content %s", tool, result.IsError, result.StructuredContent)
			} else if closed {
				w.Contains(string(result.Content), "The call succeeded", `{\"asked\":{\"name\":\"void\"`)
			} else {
				w.Contains(string(result.StructuredContent), `{"gatepost_note":"[Gatepost] A person edited`, `\"amount\":45`, `"asked":{`)
			}
			w.Lacks(string(w.Await(w.request(i+1), "succeeded").Result.Output), "Gatepost]")
		}
	})
}

func TestTheModelIsToldWhoRefusedARepeatOfARejectedCall(t *testing.T) {
	inBothForms(t, func(w *world) {
		c := w.connect(patient)
		call := c.start("tools/call", refundWith(`{"claudecode/toolUseId":"1"}`))
		w.Answer(w.Ana, w.request(1), "Reject", "Paid already.")
		w.Contains(c.answer(call), "A person rejected it", "10 minutes", "Paid already.")
		repeat := c.call(refundWith(`{"claudecode/toolUseId":"2"}`))
		w.Contains(repeat, "never ran", "A person rejected this same call", "holds for another", "Paid already.")
		w.Lacks(repeat, "Policy")
	})
}

func TestAStoredResultCarriesBothItsNotesInItsStructuredContent(t *testing.T) {
	inBothForms(t, func(w *world) {
		c := w.connect(patient)
		call := c.start("tools/call", slowRefund)
		w.Edit(w.Ana, w.request(1), "amount", "45")
		w.awaitRuns(1)
		c.cancel(call)
		w.awaitWaiting(w.request(1), false)
		w.release()
		_, structured, _ := strings.Cut(c.call(slowRefund), `"structuredContent":`)
		w.Contains(structured, "A person edited", "not run again")
	})
}
