package blocks_test

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks"
	"github.com/gatepost-bot/gatepost/internal/demo/slacksim/blockkit"
)

// These are on cards that have been posted. Add rows, and never change one.
func TestFormatOneIsReadForEver(t *testing.T) {
	about := func(verb blocks.Verb) blocks.Control {
		return blocks.Control{Verb: verb, RequestID: "req_1", Revision: 2, Attempts: 3, Page: 4}
	}
	for actionID, verb := range map[string]blocks.Verb{
		"gp1.approve": blocks.Approve, "gp1.grant": blocks.ApproveAndGrant, "gp1.ran": blocks.SettleRan,
		"gp1.failed": blocks.SettleFailed, "gp1.retry": blocks.Retry, "gp1.review": blocks.OpenReview,
		"gp1.review.2": blocks.OpenReview, "gp1.edit": blocks.OpenEdit, "gp1.reject": blocks.OpenReject,
		"gp1.respond": blocks.OpenRespond, "gp1.page": blocks.TurnPage, "gp1.page.2": blocks.TurnPage,
		"gp1.keep": blocks.Keep, "gp1.choose.n4": blocks.Choose, "gp1.reading": blocks.OpenReading, "gp1.reading.2": blocks.OpenReading,
	} {
		if got, err := blocks.ParseButton(actionID, "req_1/2/3/4"); err != nil || !reflect.DeepEqual(got, about(verb)) {
			t.Errorf("%s: got %+v, %v", actionID, got, err)
		}
	}
	for callbackID, verb := range map[string]blocks.Verb{
		"gp1.submit_review": blocks.SubmitReview, "gp1.submit_retry": blocks.SubmitRetry, "gp1.submit_edit": blocks.SubmitEdit,
		"gp1.submit_reject": blocks.SubmitReject, "gp1.submit_respond": blocks.SubmitRespond,
	} {
		if got, err := blocks.ParseModal(callbackID, "req_1/2/3/4"); err != nil || !reflect.DeepEqual(got, about(verb)) {
			t.Errorf("%s: got %+v, %v", callbackID, got, err)
		}
	}
	for button, want := range map[[2]string]blocks.Control{
		{"gp1.revoke", "grant%2F1"}:            {Verb: blocks.Revoke, GrantID: "grant/1"},
		{"gp1.approve_all", "req_1/1,req_2/5"}: {Verb: blocks.ApproveAll, Items: []blocks.Item{{"req_1", 1}, {"req_2", 5}}},
	} {
		if got, err := blocks.ParseButton(button[0], button[1]); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", button, got, err)
		}
	}
}

func TestFormatOneIsWritten(t *testing.T) {
	r := newRequest(refund, in(request.Unknown), func(r *request.Request) { r.ID, r.Revision = "req_1", 2 })
	ran, review := blockkit.Buttons(card(t, r).blocks)[0], blocks.ReviewModal(r, 0)
	equal(t, ran.ActionID+" "+ran.Value, "gp1.ran req_1/2/1/0")
	equal(t, review.CallbackID+" "+review.PrivateMetadata, "gp1.submit_retry req_1/2/1/0")
}

func TestAnythingElseIsNotAControl(t *testing.T) {
	refused := map[string][]string{
		"gp1.approve": {
			"", "r", "r/1/0", "r/1/0/0/0", "/1/0/0", "r/0/0/0", "r/01/0/0", "r/+1/0/0", "r/1/-1/0", "r/1/0/0 ",
			"r/99999999999999999999/0/0", "%zz/1/0/0", "%72/1/0/0", strings.Repeat("r", 2000) + "/1/0/0",
		},
		"gp1.approve_all":   {"", "r/1,", "r/1,r/2", "r/0", "a/1,b/1,c/1,d/1,e/1,f/1,g/1,h/1,i/1"},
		"gp1.revoke":        {"", "g/1"},
		"gp2.approve":       {"r/1/0/0"},
		"approve":           {"r/1/0/0"},
		"gp1.approve.n0":    {"r/1/0/0"},
		"gp1.choose":        {"r/1/0/0"},
		"gp1.choose.n1":     {"r/1/0/0"},
		"gp1.approve.3":     {"r/1/0/0"},
		"gp1.submit_review": {"r/1/0/0"},
	}
	for actionID, values := range refused {
		for _, value := range values {
			if got, err := blocks.ParseButton(actionID, value); !errors.Is(err, blocks.ErrNotControl) || got.Verb != "" {
				t.Errorf("%s %q: got %+v, %v", actionID, value, got, err)
			}
		}
	}
	if _, err := blocks.ParseModal("gp1.approve", "r/1/0/0"); !errors.Is(err, blocks.ErrNotControl) {
		t.Errorf("a button's verb was taken for a modal's: %v", err)
	}
}

func FuzzParseButton(f *testing.F) {
	f.Add("gp1.approve", "req_1/1/0/0")
	f.Add("gp1.approve_all", "a/1,b%2C/2")
	f.Fuzz(func(t *testing.T, actionID, value string) {
		c, err := blocks.ParseButton(actionID, value)
		namesSomething := c.RequestID != "" && c.Revision > 0 || c.GrantID != "" || len(c.Items) > 0
		equal(t, namesSomething, err == nil)
	})
}
