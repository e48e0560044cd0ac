package replay_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/record/jobs"
	"github.com/gatepost-bot/gatepost/internal/report/replay"
	"github.com/gatepost-bot/gatepost/internal/testkit/gatetest"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

const (
	servers  = "servers: {shop: {command: [shop]}}\n"
	reviewed = "risk: soft_write, action: review, undo: {server: shop, tool: back}"
)

func run(t *testing.T, d *gatetest.Fixture, rules string) *replay.Result {
	t.Helper()
	result, err := replay.Run(t.Context(), d.Source, d.LastDay(), gatetest.Parse(t, gatetest.Defaults+servers+rules).Policy, func(call policy.Call) policy.Call { return call }, nil, d.Config.Policy)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestObjectionsAreJudgedOnWhatTheAgentProposed(t *testing.T) {
	t.Parallel()
	d := gatetest.Open(t, testenv.Redis(t), gatetest.Defaults+`rules: [{tools: wire, quorum: 2}, {tools: mail, decisions: [approve, respond]}]`)
	ask := func(tool, args string) *request.Request { return d.Ask(gatetest.Call(tool, args)) }
	answer := gatetest.Click(gatetest.Ana, ask("mail", `{}`))
	answer.Text = "I sent it myself."
	want := map[string]string{
		d.Reject(gatetest.Ben, ask("pay", `{"n":1}`), "A twin.").ID: `rejected [Ben Example] {"n":1}  A twin. allow`,
		d.Edit(gatetest.Ana, ask("pay", `{"n":2}`), `{"n":200}`).ID: `edited [Ana Example] {"n":2} {"n":200}  allow`,
		d.Edit(gatetest.Ana, ask("wire", `{"n":3}`), `{"n":4}`).ID:  `edited [Ana Example] {"n":3} {"n":4}  review`, // and still pending
		d.Must(d.Gate.Respond(t.Context(), answer)).ID:              `responded [Ana Example] {}  I sent it myself. allow`,
	}
	d.Edit(gatetest.Ana, ask("pay", `{"n":200}`), `{"n":2}`)
	d.Reject(gatetest.Ben, ask("pay", `{"n":"1"}`), "")
	d.Reject(gatetest.Ben, ask("propose_plan", `{"steps":["Pay"]}`), "No.")
	d.Approve(gatetest.Ana, ask("pay", `{"n":1}`))

	result := run(t, d, `rules: [{tools: pay, when: args.n > 9}, {tools: wire, `+reviewed+`}, {tools: "*", action: allow}]`)
	if len(result.LetThrough) != len(want) || !strings.HasPrefix(result.Text(0), "This policy would let through 4 calls") {
		t.Error(result.Text(0))
	}
	for _, f := range result.LetThrough {
		if got := fmt.Sprintf("%s %s %s %s %s %s", f.Objection, f.By, f.Args, f.Edited, f.Message, f.Action); got != want[f.ID] {
			t.Errorf("got %q, want %q", got, want[f.ID])
		}
	}
}

func TestCardsAndChangesAreCountedAgainstWhatHappened(t *testing.T) {
	t.Parallel()
	const today = `rules:
- {name: reads, tools: "get*", risk: read_only}
- {name: drops, tools: "drop*", action: deny}
- {name: tags, tools: tag, grant_for: 1h}
- {name: labels, tools: label, ` + reviewed + `}`
	d := gatetest.Open(t, testenv.Redis(t), gatetest.Defaults+servers+today)
	d.Must(d.Gate.ApproveAlike(t.Context(), gatetest.Click(gatetest.Ana, d.Ask(gatetest.Call("tag", `{}`)))))
	for tool := range strings.FieldsSeq("tag get get get_keys drop drop_temp drop_all label note note note pay") {
		d.Ask(gatetest.Call(tool, `{}`))
	}
	summarise := func(r *replay.Result) string {
		return fmt.Sprintln(r.Cards, r.NewlyAllowed, r.NewlyAsked, r.NewlyDenied, r.LetThrough)
	}
	if got := summarise(run(t, d, today)); got != "{6 6 0} [] [] [] []\n" {
		t.Errorf("today's policy changes %s", got)
	}
	result := run(t, d, `rules:
- {name: fine, tools: [note, label, drop_temp, get], action: allow}
- {name: never, tools: [get_keys, pay, drop_all], action: deny}`)
	want := "{6 3 3} [{note fine asked allow 3} {drop_temp fine denied allow 1} {label fine reviewed allow 1}] " +
		"[{drop defaults denied ask 1} {tag defaults granted ask 1}] [{get_keys never allowed deny 1} {pay never asked deny 1}] []\n"
	if got := summarise(result); got != want || !strings.Contains(result.Text(0), "3 fewer cards (50%): 3 in place of 6.") {
		t.Errorf("got  %swant %s%s", got, want, result.Text(0))
	}
}

func TestAFindingShowsNothingMaskedAndNoControlCharacter(t *testing.T) {
	t.Parallel()
	d := gatetest.Open(t, testenv.Redis(t), gatetest.Defaults+`rules: [{tools: pay, redact: then}]`)
	args := `{"then":"hidden-1","now":{"pin":"hidden-2"},"next":"hidden-3","cmd":"TOKEN=xoxb-1234567890-hidden4abcdef",` +
		`"\u001b[2J":"\u001b]0;x\u0007\u009b31m\u202e\nok","id":9007199254740993,"long":"` + strings.Repeat("x", 100_000) + `"}`
	edited := d.Must(d.Gate.Edit(t.Context(), gatetest.Click(gatetest.Ana, d.Ask(gatetest.Call("pay", args))), []byte(`{"then":"hidden-5"}`), false))
	d.Reject(gatetest.Ben, edited, "Neither hidden-1 nor hidden-5\x1b[1m\nis right.")
	d.Config = gatetest.Parse(t, gatetest.Defaults+`rules: [{tools: pay, redact: now.pin}]`)

	result := run(t, d, `rules: [{tools: pay, action: allow, redact: next}]`)
	encoded, err := json.Marshal([]any{result.LetThrough, result})
	if err != nil {
		t.Fatal(err)
	}
	for _, out := range []string{result.Text(0), string(encoded)} {
		if strings.Contains(out, "hidden") || strings.ContainsAny(out, "\x1b\x07\u009b\u202e") || len(out) > 2000 ||
			!strings.Contains(out, `"id":9007199254740993`) || !strings.Contains(out, "Neither ⟦redacted⟧ nor") {
			t.Errorf("%.3000s", out)
		}
	}
}

func TestAnUndoneCallIsAnObjectionOnceNobodyWouldReviewIt(t *testing.T) {
	t.Parallel()
	const labels = `{tools: label, when: "has(annotations.mild)", `
	ctx, d := t.Context(), gatetest.Open(t, testenv.Redis(t), gatetest.Defaults+servers+`rules: [`+labels+reviewed+`}]`)
	undoJob := d.Gate.Jobs()[slices.IndexFunc(d.Gate.Jobs(), func(h jobs.Handler) bool { return h.Kind == jobs.Undo })]
	review := func(args string) *request.Request {
		call := gatetest.Call("label", args)
		call.Annotations = []byte(`{"mild":true}`)
		ran := approvals.Execution{RequestID: d.Ask(call).ID, Agent: call.Agent, Claimant: "worker"}
		d.Must(d.Gate.Claim(ctx, ran, false))
		done := d.Must(d.Gate.Report(ctx, ran, true, nil))
		testenv.Eventually(t, "the review", func() bool {
			_, err := undoJob.Do(ctx, done.ID)
			done = d.Must(d.Gate.GetStored(ctx, done.ID))
			return err == nil && done.UndoID != ""
		})
		return d.Must(d.Gate.GetStored(ctx, done.UndoID))
	}
	undone := d.Approve(gatetest.Ana, review(`{"text":"two\nlines"}`)).Undoes.RequestID
	d.Reject(gatetest.Ben, review(`{"text":"kept"}`), "")

	if result := run(t, d, `rules: [`+labels+reviewed+`}]`); len(result.LetThrough) > 0 {
		t.Errorf("under today's policy:\n%s", result.Text(0))
	}
	result := run(t, d, `rules: [`+labels+`action: allow}]`)
	if len(result.LetThrough) != 1 {
		t.Fatal(result.Text(0))
	}
	f := result.LetThrough[0]
	if got := fmt.Sprintf("%s %s %s %s", f.Tool, f.Objection, f.By, f.Args); f.ID != undone || got != `label undone [Ana Example] {"text":"two\nlines"}` {
		t.Errorf("got %s for %s", got, f.ID)
	}
}

func TestARepeatThatARejectionHeldBackIsNoNewCard(t *testing.T) {
	t.Parallel()
	d := gatetest.Open(t, testenv.Redis(t), gatetest.Defaults)
	ask := func() *request.Request {
		r, _, err := d.Gate.Ask(t.Context(), approvals.Ask{Call: gatetest.Call("pay", `{}`), Rejoin: true})
		return d.Must(r, err)
	}
	rejected := d.Reject(gatetest.Ben, ask(), "No.")
	d.Must(d.Gate.Ack(t.Context(), "billing", rejected.ID))
	if repeat := ask(); repeat.ID == rejected.ID || repeat.Status != request.Rejected {
		t.Fatalf("the repeat is %s, and %s", repeat.ID, repeat.Status)
	}
	if result := run(t, d, ""); result.Cards != (replay.Cards{Before: 1, After: 1}) || len(result.NewlyAsked) > 0 {
		t.Errorf("the same policy gives:\n%s", result.Text(0))
	}
}

func TestEveryCallThatWouldBeGuardedLessWellIsListed(t *testing.T) {
	t.Parallel()
	const a, b = "U0ANA", "U0BEN"
	changes := map[string][3]string{ // by tool: its keys today, its new keys, and how that weakens it
		"votes":    {"quorum: 2", "quorum: 1", "fewer votes"},
		"people":   {"approvers: " + a, "approvers: [" + a + ", " + b + "]", "other approvers"},
		"stages":   {"approvers: " + a + ", then: {approvers: [" + b + ", U0CY]}", "approvers: [" + a + ", " + b + ", U0CY], quorum: 2", "other approvers"},
		"self":     {"self_approval: false, quorum: 2", "quorum: 2", "self-approval"},
		"mask":     {"action: allow, redact: iban", "action: allow", "a lost mask"},
		"denied":   {"action: deny", "action: ask", "no longer denied"},
		"grants":   {"require_reason: true", "grant_for: 1h", "longer grants, no reason needed"},
		"opened":   {"action: deny", "action: allow", "no longer denied"},
		"unasked":  {"quorum: 2", "action: allow", "no longer asked"},
		"stakes":   {"risk: high_stakes, self_approval: true", "risk: irreversible", "no confirmation"},
		"edits":    {"editable: note", "editable: [note, iban]", "more decisions"},
		"lasting":  {"valid_for: 1m", "valid_for: 1h", "longer approvals"},
		"again":    {"quorum: 2", "quorum: 2, idempotent: true", "one vote to run it again"},
		"absent":   {"redact: salary", "action: ask", ""},
		"stricter": {"approvers: [" + a + ", " + b + "]", "approvers: " + a + ", then: {approvers: " + b + "}, redact: iban", ""},
	}
	today, candidate := "rules:\n", "rules:\n"
	for tool, change := range changes {
		today += fmt.Sprintf("- {tools: %s, %s}\n", tool, change[0])
		candidate += fmt.Sprintf("- {tools: %s, %s}\n", tool, change[1])
	}
	d := gatetest.Open(t, testenv.Redis(t), gatetest.Defaults+today)
	ids := map[string]string{}
	for tool := range changes {
		ids[tool] = d.Ask(gatetest.Call(tool, `{"iban":"private"}`)).ID
	}
	result, got := run(t, d, candidate), map[string]string{}
	for _, w := range result.Weakened {
		got[w.Requests[0]] = strings.Join(w.How, ", ")
	}
	for tool, change := range changes {
		if id := ids[tool]; got[id] != change[2] || strings.Contains(result.Text(0), id) != (change[2] != "") {
			t.Errorf("%s: got %q, want %q", tool, got[id], change[2])
		}
	}
	if same := run(t, d, today); len(same.Weakened) > 0 {
		t.Error(same.Text(0))
	}
}

func TestAReplaySpendsTheNewBudgetsInOrder(t *testing.T) {
	t.Parallel()
	d := gatetest.Open(t, testenv.Redis(t), gatetest.Defaults)
	for range 5 {
		d.Ask(gatetest.Call("pay", `{"n":4}`))
	}
	result := run(t, d, "budgets: {day: {limit: 12, sum: args.n, window: 1d}}\nrules: [{tools: pay, action: allow, within: day}]")
	if result.Cards != (replay.Cards{Before: 5, After: 2, Fewer: 3}) {
		t.Error(result.Text(0))
	}
}
