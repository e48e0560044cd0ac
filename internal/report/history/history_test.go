package history_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/report/history"
	"github.com/gatepost-bot/gatepost/internal/testkit/gatetest"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

func scan(t *testing.T, d *gatetest.Fixture, period history.Period) (map[string]history.Entry, history.Coverage) {
	t.Helper()
	entries := map[string]history.Entry{}
	coverage, err := d.Scan(t.Context(), period, func(e history.Entry) { entries[e.ID] = e })
	if err != nil {
		t.Fatal(err)
	}
	return entries, coverage
}

func TestEachRequestIsReadAsWhatPeopleDid(t *testing.T) {
	t.Parallel()
	ctx, d := t.Context(), gatetest.Open(t, testenv.Redis(t), gatetest.Defaults+`rules:
- {name: reads, tools: get, risk: read_only}
- {name: drops, tools: drop, action: deny}
- {name: tags, tools: tag, grant_for: 1h}
- {name: large, tools: pay, when: args.n > 9, quorum: 2}
- {name: small, tools: pay}`)
	ask := func(tool, args string) *request.Request { return d.Ask(gatetest.Call(tool, args)) }
	small, large := func() *request.Request { return ask("pay", `{"n":1}`) }, func() *request.Request { return ask("pay", `{"n":10}`) }
	answer := gatetest.Click(gatetest.Ben, ask("ask_human", `{"question":"Which?"}`))
	answer.Text = "The first."
	cases := []struct {
		r    *request.Request
		want string
	}{
		{ask("get", `{}`), "allowed reads [] "},
		{ask("drop", `{}`), "denied drops [] "},
		{d.Must(d.Gate.ApproveAlike(ctx, gatetest.Click(gatetest.Ana, ask("tag", `{}`)))), "approved tags [U0ANA approved] "},
		{ask("tag", `{}`), "granted tags [] "},
		{small(), "pending small [] "},
		{d.Must(d.Gate.Cancel(ctx, "billing", small().ID)), "cancelled small [] "},
		{d.Must(d.Gate.Respond(ctx, answer)), "responded defaults [U0BEN responded] responded"},
		{d.Edit(gatetest.Ana, small(), `{"n":2}`), "edited small [U0ANA edited] edited"},
		{d.Approve(gatetest.Ben, d.Approve(gatetest.Ana, large())), "approved large [U0ANA approved U0BEN approved] "},
		{d.Reject(gatetest.Ben, d.Approve(gatetest.Ana, large()), ""), "rejected large [U0ANA approved U0BEN rejected] rejected"},
		{d.Approve(gatetest.Ben, d.Edit(gatetest.Ana, small(), `{"n":10}`)), "edited small [U0ANA edited U0BEN approved] edited"},
		{d.Edit(gatetest.Ana, large(), `{"n":11}`), "pending large [U0ANA edited] edited"},
	}
	entries, coverage := scan(t, d, d.LastDay())
	if coverage.Requests != len(cases) || coverage.Gaps() != "" { // the grant's own record is no request
		t.Errorf("coverage: %+v", coverage)
	}
	for _, c := range cases {
		e, acts := entries[c.r.ID], []string{}
		for _, act := range e.Acts {
			acts = append(acts, act.By.ID, string(act.Outcome))
		}
		if got := fmt.Sprint(e.Outcome, " ", e.Rule, " ", acts, " ", e.Objection()); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestAScanKeepsToItsPeriodAndSkipsWhatItCannotRead(t *testing.T) {
	testenv.SkipIfShort(t, "more than a page of requests")
	t.Parallel()
	ctx, d := t.Context(), gatetest.Open(t, testenv.Redis(t), gatetest.Defaults)
	since := time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	period := history.Period{Since: since, Until: since.Add(history.Day)}
	put := func(at time.Time, head any, call string) {
		commit := store.Commit{
			ID: store.NewID("req", store.PartitionFor(fmt.Sprint(at, head))), Head: head,
			Parts: map[string][]byte{"call": []byte(call)}, Index: map[string]time.Time{"all": at},
		}
		if r, ok := head.(request.Request); ok {
			r.ID, r.CreatedAt = commit.ID, at
			commit.Head = r
		}
		if err := d.Store.Commit(ctx, commit); err != nil {
			t.Fatal(err)
		}
	}
	const sound = 1100 // more than a page, with many in each millisecond
	for i := range sound {
		put(since.Add(time.Duration(i/50)*time.Millisecond), request.Request{}, `{}`)
	}
	put(since.Add(-time.Millisecond), request.Request{}, `{}`)
	put(period.Until, request.Request{}, `{}`)
	put(since, "no request", `{}`)
	put(since, request.Request{}, `no call`)
	rowless := request.Request{AskedAt: since}
	rowless.Ledger.Rows = 1
	put(since, rowless, `{}`)

	entries, coverage := scan(t, d, period)
	if want := (history.Coverage{Period: period, Requests: sound, Damaged: 3}); coverage != want || len(entries) != sound {
		t.Errorf("got %+v with %d different requests, want %+v", coverage, len(entries), want)
	}

	ended, end := context.WithCancel(ctx)
	end()
	if _, err := d.Scan(ended, period, func(history.Entry) {}); !errors.Is(err, context.Canceled) {
		t.Errorf("a scan that cannot read gives %v, and would pass for complete", err)
	}
}

func TestAnApprovalIsTooQuickByTheTextAndFromWhenItWasShown(t *testing.T) {
	t.Parallel()
	made := time.Unix(1_800_000_000, 0)
	at := func(seconds float64) time.Time { return made.Add(time.Duration(seconds * float64(time.Second))) }
	args := func(characters int) string { return `{"v":"` + strings.Repeat("é", characters-len(`tagv""`)) + `"}` }
	act := func(kind, by string, seconds float64) audit.Row {
		return audit.Row{Type: kind, Actor: audit.Actor{ID: by}, At: at(seconds), Decision: "approve"}
	}
	lengthen := act("edited", "U0BEN", 100)
	lengthen.Changes = []audit.Change{{Name: "w", After: []byte(`"` + strings.Repeat("x", 397) + `"`)}}
	for name, c := range map[string]struct {
		args, reason string
		redact       []string
		posted       float64
		rows         []audit.Row
		want         []bool
	}{
		"100 characters take 3 s":     {args: args(100), rows: []audit.Row{act("voted", "U0ANA", 2.99), act("decided", "U0BEN", 3)}, want: []bool{true, false}},
		"the reason is read too":      {args: args(100), reason: strings.Repeat("x", 50), rows: []audit.Row{act("decided", "U0ANA", 3.9)}, want: []bool{true}},
		"what is masked is not":       {args: args(5000), redact: []string{"v"}, rows: []audit.Row{act("decided", "U0ANA", 2)}, want: []bool{false}},
		"a late card starts late":     {args: args(100), posted: 60, rows: []audit.Row{act("decided", "U0ANA", 62)}, want: []bool{true}},
		"before the card, from birth": {args: args(100), posted: 60, rows: []audit.Row{act("decided", "U0ANA", 59)}, want: []bool{false}},
		"an edit starts again, with its own length": {
			args: args(100), posted: 1, want: []bool{false, true, false},
			rows: []audit.Row{lengthen, act("voted", "U0BEN", 100), act("voted", "U0ANA", 110.9), act("decided", "U0CY", 111)},
		},
		"a vote to retry is no approval": {args: args(100), rows: []audit.Row{act("decided", "U0ANA", 9), act("voted", "U0BEN", 9)}, want: []bool{false}},
	} {
		r := &request.Request{
			Call: gatetest.Call("tag", c.args), CreatedAt: made, AskedAt: made, Decision: &request.Decision{Type: request.DecisionApprove},
			Cards: []request.Card{{Message: request.Message{TS: fmt.Sprintf("%d.000100", at(c.posted).Unix())}}},
		}
		r.Reason, r.Gate.Redact = c.reason, c.redact
		e, got := history.Interpret(r, c.rows), []bool{}
		for _, act := range e.Acts {
			got = append(got, act.TooQuick)
		}
		if !slices.Equal(got, c.want) || e.TooQuick() == slices.Contains(c.want, false) {
			t.Errorf("%s: got %v, and %v in all; want %v", name, got, e.TooQuick(), c.want)
		}
	}
}

func TestParsePeriod(t *testing.T) {
	t.Parallel()
	now := time.Date(2026, 3, 31, 11, 59, 59, 500, time.UTC)
	for flags, want := range map[[2]string]string{
		{"30d", ""}:                            "1 Mar 2026 12:00 to 31 Mar 2026 12:00 UTC",
		{"", "2w"}:                             "the start of the record to 17 Mar 2026 12:00 UTC",
		{"2026-03-01", "2027-01-01"}:           "1 Mar 2026 00:00 to 31 Mar 2026 12:00 UTC",
		{"2026-03-01T09:00:00+02:00", "12h"}:   "1 Mar 2026 07:00 to 31 Mar 2026 00:00 UTC",
		{"2026-03-01", "2026-03-08"}:           "1 Mar 2026 to 8 Mar 2026 UTC",
		{"last week", ""}:                      `--since "last week" is not a time`,
		{"1d", "-3d"}:                          `--until "-3d" is not a time`,
		{"99999999999999999999d", ""}:          "is not a time",
		{"1d", "2d"}:                           "give an earlier --since",
		{"2026-04-01", "2026-05-01T00:00:00Z"}: "give an earlier --since",
	} {
		period, err := history.ParsePeriod(flags[0], flags[1], now)
		got := period.String()
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%q: got %q, want %q", flags, got, want)
		}
	}
}
