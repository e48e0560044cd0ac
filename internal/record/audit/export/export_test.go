package export_test

import (
	"cmp"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/record/audit/export"
	"github.com/gatepost-bot/gatepost/internal/testkit/audittest"
	"github.com/gatepost-bot/gatepost/internal/testkit/gatetest"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

func newWorld(t *testing.T) *audittest.Fixture {
	t.Parallel()
	return audittest.New(t, testenv.Redis(t))
}

// sheet returns the rows of a CSV export, each by column.
func sheet(w *audittest.Fixture, filter export.Filter) (rows []map[string]string) {
	text, marked := strings.CutPrefix(w.Export(export.Options{CSV: true, Filter: filter}), "\uFEFF")
	records, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	if w.Check(err); !marked {
		w.T.Error("no byte order mark")
	}
	for _, record := range records[1:] {
		row := map[string]string{}
		for i, column := range records[0] {
			row[column] = record[i]
		}
		rows = append(rows, row)
	}
	return rows
}

func TestASheetTellsARequestsWholeStory(t *testing.T) {
	w := newWorld(t)
	w.Edited()
	byType := map[string]map[string]string{}
	for _, row := range sheet(w, export.Filter{}) {
		if byType[row["type"]] = row; row["agent"] != "billing" || row["tool"] != "refund" || row["requester"] != "sam@example.com" {
			t.Errorf("a row lacks its call: %v", row)
		}
	}
	for _, c := range [][3]string{
		{"requested", "args", `{"amount":9007199254740993,"to":"Zoë"}`}, {"requested", "reason", "'=1+1"},
		{"refused", "actor_name", "zed Exämple"},
		{"edited", "args", `{"amount":40,"to":"Zoë"}`}, {"edited", "message", "'007"},
		{"edited", "changes", `[{"name":"amount","before":9007199254740993,"after":40}]`},
		{"decided", "by", "U0ANA ana Exämple ana@example.com"}, {"decided", "decision", "edit"},
		{"finished", "output", `{"receipt":"<R-1>"}`}, {"finished", "status", "succeeded"},
	} {
		if got := byType[c[0]][c[1]]; got != c[2] {
			t.Errorf("%s of %s is %q, want %q", c[1], c[0], got, c[2])
		}
	}
}

func TestTextStaysTextInASheet(t *testing.T) {
	w := newWorld(t)
	guarded := []string{
		"=cmd|x", "+1", "-2+3", "@SUM(A1)", "＝1", "\t=1", "\r=1", "007", "12345678901234567890", "1e5", "1/2", "TRUE", "$5", "(5)", "#N/A", "'a",
		"Mar 3", "Mar3 2026 1:00 PM", "Mar\u00a03", "March 3, 2026 10:00 PM", "Tuesday, March 3, 2026", "Tue 3 Mar 2026",
	}
	plain := []string{"Zoë", "日本語", "a, \"b\"\nc", "Order 5 is late", "U0AB12", "req_0a2"}
	for _, text := range slices.Concat(guarded, plain) {
		call := gatetest.Call("refund", `{}`)
		call.Reason = text
		want := text
		if slices.Contains(guarded, text) {
			want = "'" + text
		}
		if got := sheet(w, export.Filter{Request: w.Ask("", call)})[0]["reason"]; got != want {
			t.Errorf("%q became %q", text, got)
		}
	}
}

// A spreadsheet may split at these too, but not within quotes.
func TestASemicolonOrATabStartsNoCell(t *testing.T) {
	w := newWorld(t)
	for _, text := range []string{"a;=1+1", "a\t=1+1", "a =1+1"} {
		call := gatetest.Call("refund", `{}`)
		call.Reason = text
		if file := w.Export(export.Options{CSV: true, Filter: export.Filter{Request: w.Ask("", call)}}); !strings.Contains(file, `,"`+text+`",`) {
			t.Errorf("%q is not quoted in:\n%s", text, file)
		}
	}
}

func TestLargeCallsAreWholeInJSONAndCutInASheet(t *testing.T) {
	testenv.SkipIfShort(t, "megabytes of calls")
	w := newWorld(t)
	args := fmt.Sprintf(`{"text":"%s"}`, strings.Repeat("é", 450_000))
	var calls []request.Call
	for range 6 { // a batch is in one partition, and this one is more than one read
		calls = append(calls, gatetest.Call("refund", args))
	}
	_, _, err := w.Gate.AskBatch(t.Context(), "key", calls)
	w.Check(err)
	if n := strings.Count(w.Export(export.Options{}), args); n != len(calls) {
		t.Errorf("%d calls are whole", n)
	}
	got := sheet(w, export.Filter{})[5]["args"]
	if !strings.HasSuffix(got, "é… [cut: 900011 bytes in all]") || len(got) > 32_767 {
		t.Errorf("the cell has %d bytes, and ends in %q", len(got), got[len(got)-40:])
	}
}

func TestFilters(t *testing.T) {
	w := newWorld(t)
	tick := func() time.Time {
		start := w.Store.Now().Add(5 * time.Millisecond)
		testenv.Eventually(t, "the clock to move", func() bool { return w.Store.Now().After(start.Add(5 * time.Millisecond)) })
		return start
	}
	names := map[string]string{w.Edited(): "edited"}
	tick()
	tagged := w.Ask("", gatetest.Call("tag", `{}`))
	names[tagged] = "tagged"
	middle := tick()
	w.Must(w.Gate.ApproveAlike(t.Context(), audittest.Click(audittest.Ana, tagged, "")))
	tick()
	w.Check(w.Gate.Freeze(t.Context(), audittest.Ana, "other"))

	for filter, want := range map[export.Filter]string{
		{Agent: "billing"}:                 "edited tagged grant",
		{Agent: "other"}:                   "",
		{Tool: "tag"}:                      "tagged grant",
		{Rule: "refunds"}:                  "edited",
		{Person: "U0ZED"}:                  "edited",
		{Person: "SAM@example.com"}:        "edited",
		{Person: "ana@example.com"}:        "edited tagged grant event",
		{Request: tagged}:                  "tagged",
		{Since: middle}:                    "tagged grant event",
		{Until: middle}:                    "edited tagged",
		{Since: middle, Rule: "refunds"}:   "",
		{Person: "U0ANA", Tool: "nothing"}: "",
	} {
		var got []string
		lines := json.NewDecoder(strings.NewReader(w.Export(export.Options{Filter: filter})))
		rows := 0
		for lines.More() {
			var line export.Line
			if w.Check(lines.Decode(&line)); line.Kind == export.KindHeader {
				continue
			}
			row, err := line.ParseRow()
			if w.Check(err); row.At.Before(filter.Since) || !filter.Until.IsZero() && !row.At.Before(filter.Until) {
				t.Errorf("%+v selects a row of %v", filter, row.At)
			}
			kind, _, _ := strings.Cut(row.Subject, "_")
			got, rows = append(got, cmp.Or(names[row.Subject], kind)), rows+1
		}
		if got := strings.Join(slices.Compact(got), " "); got != want || len(sheet(w, filter)) != rows {
			t.Errorf("%+v selects %q, want %q", filter, got, want)
		}
	}
	if _, err := export.Write(t.Context(), w.Store, io.Discard, export.Options{Filter: export.Filter{Request: "req_x"}}); err == nil {
		t.Error("an unknown request is no error")
	}
}

func TestADamagedRecordIsMarkedAndSpoilsNoOther(t *testing.T) {
	w := newWorld(t)
	w.Allowed()
	id := w.Allowed()
	w.Check(w.Redis.HSet(t.Context(), w.Key(id, "r:"+id), ".row:2", "junk").Err())
	for _, o := range []export.Options{{}, {CSV: true}, {Filter: export.Filter{Agent: "billing"}}} {
		var out strings.Builder
		summary, err := export.Write(t.Context(), w.Store, &out, o)
		if w.Check(err); summary.Rows != 7 || summary.Unreadable != 1 || !strings.Contains(out.String(), "unreadable") {
			t.Errorf("%+v gives %+v", o, summary)
		}
	}
}
