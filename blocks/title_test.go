package blocks_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks"
)

func of(tool string) change { return func(r *request.Request) { r.Tool = tool } }

func (s screen) firstLine() string {
	line, _, _ := strings.Cut(s.text, "\n")
	return line
}

func TestACallWithoutATitleGetsOne(t *testing.T) {
	for _, c := range []struct{ tool, args, want string }{
		{"Bash", `{"timeout":5,"command":"terraform apply tfplan"}`, "Run terraform apply tfplan"},
		{"shell", `{"command":"cd app\nmake\n"}`, "Run cd app ↵ make"},
		{"drop_table", `{"table":"users","command":"ls"}`, "Drop table: ls"},
		{"sendEmail", `{"body":"Hello.","to":["a@example.com","b@example.com"]}`, "Send email to a@example.com, b@example.com"},
		{"Write", `{"content":"a\nb","file_path":"/app/notes.txt"}`, "Write: /app/notes.txt"},
		{"mcp__github__merge_pull_request", `{"repo":"shop","pullNumber":12}`, "Merge pull request: pull number 12"},
		{"refund", refund, "Refund: order A-1001, amount 42.50"},
		{"refund", `{"amount":8000,"currency":"usd","charge_id":"ch_1"}`, "Refund: charge id ch_1, amount 8000 (currency usd)"},
		{"cancel_order", `{"order":"A-1"}`, "Cancel order: A-1"},
		{"post", `{"text":"Private words."}`, "Post"},
		{"unlock", `{"pin":"4711","door":"front"}`, "Unlock: door front"},
		{"restart_DB", `{"force":true}`, "Restart DB"},
	} {
		equal(t, card(t, newRequest(c.args, of(c.tool), redacting("pin"))).firstLine(), c.want)
	}
}

func TestOneTitleNamesARequestEverywhere(t *testing.T) {
	const want = "Refund $80.00 on A-1"
	r := newRequest(`{"cents":8000,"order":"A-1"}`, titled(`Refund {{money(args.cents, "usd")}} on {{order}}`))
	one := []*request.Request{r}
	for _, m := range []blocks.Message{blocks.Card(r, nil), blocks.Nudge(one), blocks.Pending(one, 1), blocks.Notice(r, request.NoticeInvite, nil)} {
		message(t, m).shows(t, want)
		equal(t, strings.Contains(m.Text, want), true)
	}
	view(t, blocks.Home(blocks.Inbox{Rows: rowsOf(r)})).shows(t, want)
	view(t, blocks.Home(blocks.Inbox{Recent: one})).shows(t, want)
}

func TestALongCommandIsInTheNotification(t *testing.T) {
	command := "kubectl delete pod " + strings.Repeat("web-1 ", 35) + "--now"
	equal(t, strings.HasPrefix(card(t, newRequest(fmt.Sprintf(`{"command":%q}`, command), of("Bash"))).push, "Run "+command+" · "), true)
}

func TestAnAnswerUnderReviewIsNotInItsTitle(t *testing.T) {
	r := newRequest(`{"output":"A rude draft."}`, reserved(request.ReviewOutput), in(request.Rejected))
	message(t, blocks.Notice(r, request.NoticeOutcome, nil)).hides(t, "rude")
}

func TestLabelsComeFromTheSchemaButHideNoName(t *testing.T) {
	schema := withSchema(`{"properties":{
		"order_id":{"title":"Order ID"}, "amt":{"title":"Amount","description":"In cents. At most the price."},
		"from":{"title":"To"}, "x":{"title":"x: 1"}, "y":{"title":"Checked by Gatepost"}, "z":true, "n":{"description":"A number."}}}`)
	card(t, newRequest(`{"order_id":"A-1","amt":8000,"from":"a","x":2,"y":3,"z":4,"n":5}`, schema)).
		shows(t, "Order ID: A-1\nAmount (amt): 8000 (In cents)\nTo (from): a\nx: 2\ny: 3\nz: 4\nn: 5\n")
}

func TestALongEmailLeadsWithItsRecipientsAndItsOpening(t *testing.T) {
	body := "Dear customer,\n" + strings.Repeat("More.\n", 90)
	s := card(t, newRequest(fmt.Sprintf(`{"body":%q,"html":false,"bcc":"b@example.com","to":"a@example.com"}`, body), of("send_email")))
	s.shows(t, "bcc: b@example.com\n"+"to: a@example.com\nhtml: false\nbody (text, 91 lines, ends with a line break)\nDear customer,\n", "[Review]")
	equal(t, strings.Count(s.text, "More."), 6)
}

func TestADecidedCardShrinksToItsTitleMainArgumentAndOutcome(t *testing.T) {
	r := newRequest(`{"order":"A-1001","amount":42.50,"method":"card"}`, titled("A refund"), in(request.Rejected))
	s := card(t, r)
	s.shows(t, "A refund\norder: A-1001\n🚫 Rejected: it did not run\nRejected by Ada Example\nToo much.\n", "/gatepost show "+r.ID)
	s.hides(t, "method", "arrived broken")
	message(t, blocks.Show(r, nil)).shows(t, "method: card", "arrived broken")
}

func TestKeepOrUndoSaysWhatWasDoneAndWhatUndoWouldDo(t *testing.T) {
	card(t, newRequest(`{"id":7}`, of("remove_label"), undoing(`{"name":"urgent"}`, `"ok"`))).
		shows(t, "Already done: Add label: urgent\nWhat was done: Add label\nname: urgent\n", "What Undo would do: Remove label\nid: 7\n")
}

func TestAnAnswerUnderReviewSaysWhereItGoes(t *testing.T) {
	for want, origin := range map[string]change{
		"is sent":            func(*request.Request) {},
		"is posted in Slack": func(r *request.Request) { r.Hosted, r.Thread = true, posted },
		"goes to planner":    func(r *request.Request) { r.Origin.Chain = []string{"desk", "planner", r.Agent} },
	} {
		r := newRequest(`{"output":"Sorry."}`, reserved(request.ReviewOutput), origin)
		equal(t, card(t, r).firstLine(), "Check an answer by refund-bot before it "+want)
	}
}

func TestABatchSaysWhatItAddsUpTo(t *testing.T) {
	money := titled(`Pay {{money(args.cents, args.currency)}}`)
	pay := func(cents, currency string, more ...change) *request.Request {
		return newRequest(`{"cents":`+cents+`,"currency":"`+currency+`"}`, append(more, money)...)
	}
	for want, requests := range map[string][]*request.Request{
		"3 × Refund, $0.30 and ¥500 in all":     {pay("10", "usd"), pay("500", "jpy"), pay("20", "USD")},
		"2 × Refund, amount 0.3 in all":         {newRequest(`{"amount":0.1}`), newRequest(`{"amount":0.2}`)},
		"2 × Refund, $0.02 in all; Wire, €1.00": {pay("1", "usd"), pay("100", "eur", of("wire")), pay("1", "usd")},
		"2 × Refund": {pay("1000", "usd"), pay("-999", "usd")},
		"3 × Refund": {pay("1", "usd"), pay("1", "usd"), pay("1", "usd", redacting("cents"))},
	} {
		equal(t, message(t, blocks.BatchCard(batchOf(requests...), posted, nil)).firstLine(), want)
	}
	s := message(t, blocks.BatchCard(batchOf(pay("100", "usd", in(request.Rejected)), pay("200", "usd"), pay("300", "usd")), posted, nil))
	s.shows(t, "The same in each:\ncurrency: usd\n", "2. Pay $2.00\ncents: 200\n⏳", "Approve all covers: 2 × Refund, $5.00 in all.")
}
