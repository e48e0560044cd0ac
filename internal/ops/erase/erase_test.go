package erase_test

import (
	"encoding/json"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/agent"
	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks"
	"github.com/gatepost-bot/gatepost/internal/base/search"
	"github.com/gatepost-bot/gatepost/internal/ops/erase"
	"github.com/gatepost-bot/gatepost/internal/record/jobs"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/testkit/gatetest"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

const config = gatetest.Defaults + `
servers: {shop: {command: [shop]}}
rules:
  - {name: labels, tools: label, risk: soft_write, action: review, undo: {server: shop, tool: back}}
  - {name: mails, tools: mail, risk: soft_write, grant_for: 1h}
  - {name: wires, tools: wire, when: 'has(args.to)', approvers: [U0BEN], quorum: 1, idempotent: true}
  - {name: pairs, tools: pay, quorum: 2}
`

type fixture struct{ *gatetest.Fixture }

func open(t *testing.T) fixture {
	t.Parallel()
	d := fixture{gatetest.Open(t, testenv.Redis(t), config)}
	d.Check(d.Store.Upgrade(t.Context(), nil))
	return d
}

// erase erases "lovelace", and checks that no head or part of any record still has it.
func (d fixture) erase() {
	d.T.Helper()
	ctx := d.T.Context()
	text, err := search.For("lovelace")
	d.Check(err)
	host := agent.NewHost(d.Store, d.Gate, nil, nil, slog.Default())
	_, err = erase.Erasure{Store: d.Store, Gate: d.Gate, Host: host, Text: text, Found: func(erase.Match) error { return nil }}.Erase(ctx)
	d.Check(err)
	ids, err := d.Store.RecordIDs(ctx)
	d.Check(err)
	outlines, err := d.Store.Outlines(ctx, ids...)
	d.Check(err)
	for _, outline := range outlines {
		var record store.Record
		record, err = d.Store.Load(ctx, outline.ID, outline.PartNames...)
		d.Check(err)
		record.Parts["head"] = record.Head()
		for name, part := range record.Parts {
			if text.In(string(part)) {
				d.T.Errorf("%s of %s: %s", name, record.ID, part)
			}
		}
	}
}

func (d fixture) get(r *request.Request) *request.Request {
	return d.Must(d.Gate.Get(d.T.Context(), r.ID))
}

func (d fixture) runJob(kind, subject string) {
	all := d.Gate.Jobs()
	_, err := all[slices.IndexFunc(all, func(h jobs.Handler) bool { return h.Kind == kind })].Do(d.T.Context(), subject)
	d.Check(err)
}

func executionOf(r *request.Request) approvals.Execution {
	return approvals.Execution{RequestID: r.ID, Agent: r.Agent, Claimant: "worker"}
}

func TestAnUnknownOutcomeIsSettledUnderItsOwnRuleAndNeverRunAgain(t *testing.T) {
	d, ctx := open(t), t.Context()
	r := d.Approve(gatetest.Ben, d.Ask(gatetest.Call("wire", `{"to": "Lovelace"}`)))
	d.Must(d.Gate.Claim(ctx, executionOf(r), false))
	d.Must(d.Gate.Abandon(ctx, executionOf(r), "Lovelace's bank hung up."))
	ben, ana := gatetest.Click(gatetest.Ben, r), gatetest.Click(gatetest.Ana, r)
	ben.Attempt, ana.Attempt = 1, 1
	d.Must(d.Gate.Retry(ctx, ben))
	d.erase()

	_, retry := d.Gate.Retry(ctx, ben)
	_, stranger := d.Gate.Settle(ctx, ana, true)
	if r = d.get(r); r.Status != request.Unknown || request.CodeOf(retry) != request.Forbidden || request.CodeOf(stranger) != request.Forbidden {
		t.Fatal(r.Status, retry, stranger)
	}
	if r = d.Must(d.Gate.Settle(ctx, ben, true)); r.Status != request.Succeeded {
		t.Fatal(r.Status)
	}
}

func TestAnErasedCallIsNotUndone(t *testing.T) {
	d, ctx := open(t), t.Context()
	run := func() *request.Request {
		r := d.Ask(gatetest.Call("label", `{}`))
		d.Must(d.Gate.Claim(ctx, executionOf(r), false))
		return d.Must(d.Gate.Report(ctx, executionOf(r), true, []byte(`"Lovelace"`)))
	}
	offered, due := run(), run()
	testenv.Eventually(t, "the review", func() bool {
		d.runJob(jobs.Undo, offered.ID)
		return d.get(offered).UndoID != ""
	})
	d.erase()

	d.runJob(jobs.Undo, due.ID)
	if undo := d.Must(d.Gate.Get(ctx, d.get(offered).UndoID)); undo.Status != request.Cancelled || d.get(due).UndoID != "" {
		t.Fatal(undo.Status, d.get(due).UndoID)
	}
}

func TestAGrantThatLosesItsRequesterCoversNobody(t *testing.T) {
	d := open(t)
	call := gatetest.Call("mail", `{}`)
	call.Requester = "lovelace@example.com"
	r := d.Must(d.Gate.ApproveAlike(t.Context(), gatetest.Click(gatetest.Ana, d.Ask(call))))
	d.runJob(jobs.Grant, r.ID)
	if granted := d.Ask(call); granted.Status != request.Approved {
		t.Fatal(granted.Status)
	}
	d.erase()

	for _, call.Requester = range []string{"", "lovelace@example.com"} {
		if r := d.Ask(call); r.Status != request.Pending {
			t.Errorf("a call for %q is %s", call.Requester, r.Status)
		}
	}
}

func TestARepeatOfABatchOrOfARejoinedCallFindsItCancelled(t *testing.T) {
	d, ctx := open(t), t.Context()
	call := gatetest.Call("refund", `{"to": "Lovelace"}`)
	ask := func() []*request.Request {
		batch, _, err := d.Gate.AskBatch(ctx, "key", []request.Call{call, gatetest.Call("refund", `{"to": "Babbage"}`)})
		d.Check(err)
		rejoined, _, err := d.Gate.Ask(ctx, approvals.Ask{Call: call, Rejoin: true, Claimant: "worker"})
		return append(batch, d.Must(rejoined, err))
	}
	before := ask()
	d.erase()
	for i, r := range ask() {
		if want := []request.Status{request.Cancelled, request.Pending, request.Cancelled}[i]; r.ID != before[i].ID || r.Status != want {
			t.Errorf("call %d: %s is %s", i, r.ID, r.Status)
		}
	}
}

func TestEveryKindOfRequestIsDrawnAsErased(t *testing.T) {
	d := open(t)
	vote := gatetest.Click(gatetest.Ana, d.Ask(gatetest.Call("pay", `{}`)))
	vote.Text = "Lovelace asked for it."
	all := []*request.Request{
		d.Must(d.Gate.Approve(t.Context(), vote)),
		d.Edit(gatetest.Ana, d.Edit(gatetest.Ana, d.Ask(gatetest.Call("pay", `{"to": "x"}`)), `{"to": "Lovelace"}`), `{"to": "y"}`),
		d.Ask(gatetest.Call(request.AskHuman, `{"question": "Lovelace?", "choices": ["yes", "no"]}`)),
		d.Ask(gatetest.Call(request.RequestTask, `{"task": "Call Lovelace."}`)),
		d.Edit(gatetest.Ana, d.Ask(gatetest.Call(request.ProposePlan, `{"steps": ["Pay."]}`)), `{"steps": ["Pay Lovelace."]}`),
		d.Ask(gatetest.Call(request.ReviewOutput, `{"output": "Dear Lovelace"}`)),
	}
	d.erase()
	for _, r := range all {
		r = d.get(r)
		for _, message := range []blocks.Message{blocks.Show(r, nil), blocks.BatchCard([]*request.Request{r}, request.Message{}, nil)} {
			if drawn, _ := json.Marshal(message); !strings.Contains(string(drawn), "contents have been erased") {
				t.Errorf("%s: %s", r.Tool, drawn)
			}
		}
	}
}
