package report

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/report/history"
	"github.com/gatepost-bot/gatepost/internal/report/suggest"
	"github.com/gatepost-bot/gatepost/internal/testkit/gatetest"
	"github.com/gatepost-bot/gatepost/internal/testkit/proptest"
)

func TestTheFiguresOfEachRuleToolAndApprover(t *testing.T) {
	t.Parallel()
	file := gatetest.Parse(t, `defaults: {channel: C0APPROVALS, approvers: [ana@example.com, U0BEN, S0TEAM]}
rules: [{name: reads, tools: get, risk: read_only}, {name: money, tools: [pay, wire]}]`)
	add := func(tool string, day int, decision request.DecisionType, by request.Person, seconds time.Duration) history.Entry {
		return past(file, gatetest.Call(tool, `{}`), march.Since.AddDate(0, 0, day), decision, by, seconds*time.Second)
	}
	r := reportOf(t, file,
		add("get", 0, request.DecisionApprove, request.Person{}, 0),
		add("pay", 0, request.DecisionExpire, request.Person{}, 9000),
		add("pay", 0, request.DecisionApprove, gatetest.Ana, 1),
		add("pay", 1, request.DecisionApprove, gatetest.Ana, 20),
		add("pay", 1, request.DecisionEdit, gatetest.Ben, 30),
		add("wire", 29, request.DecisionReject, gatetest.Ben, 600),
	)
	text := strings.Join(strings.Fields(r.Text(0)), " ")
	for _, want := range []string{
		"People were asked about 5 of 6 calls. Policy allowed 1 and denied 0",
		"QUICK money 5 5 40% 20% 20% 20% 20s 10m 50% reads 1 0 – – – – – – – TOOL",
		"pay 4 4 50% 25% 0% 25% 20s 30s 50% wire 1 1 0% 0% 100% 0% 10m 10m – get",
		"Ana Example 3 67% 0% 0% 33% 1.0s 20s 50% Ben Example 3 0% 33% 33% 33% 30s 10m – user group S0TEAM 1 0% 0% 0% 100% – – – QUICK",
		history.Method,
	} {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from\n%s", want, r.Text(0))
		}
	}
	steps := r.Timeline.Steps
	if got := fmt.Sprint(len(steps), steps[0].Asked, steps[1].Asked, steps[29].Rejected, r.Waits[:4], r.Total.Shares); got !=
		"30 2 2 1 [{0 1 1} {3 0 0} {10 1 0} {30 1 0}] {0.4 0.2 0.2 0.2 0.5}" {
		t.Errorf("the series and shares are %s", got)
	}
}

func TestAnExpiryDoesNotCountAgainstARequesterWhoCouldNotAnswer(t *testing.T) {
	t.Parallel()
	for selfApproval, want := range map[bool]int{true: 2, false: 1} {
		file := gatetest.Parse(t, fmt.Sprintf("%srules: [{tools: pay, self_approval: %t}]", gatetest.Defaults, selfApproval))
		call := gatetest.Call("pay", `{}`)
		call.Requester = gatetest.Ana.ID
		rows := reportOf(t, file, past(file, call, march.Since, request.DecisionExpire, request.Person{}, time.Hour)).Approvers
		if len(rows) != want || rows[want-1].ID != gatetest.Ben.ID {
			t.Errorf("with self_approval %t: %+v", selfApproval, rows)
		}
	}
}

func TestPercentilesAreWithinOnePercent(t *testing.T) {
	t.Parallel()
	proptest.Check(t, func(t *rapid.T) {
		waits := rapid.SliceOfN(rapid.Int64Range(0, 400*history.Day.Milliseconds()), 1, 200).Draw(t, "milliseconds")
		var h histogram
		for _, wait := range waits {
			h.add(time.Duration(wait) * time.Millisecond)
		}
		slices.Sort(waits)
		for _, percent := range []int{50, 90} {
			exact := float64(waits[(percent*len(waits)+99)/100-1])
			if got := float64(h.percentile(percent).Milliseconds()); math.Abs(got-exact) > exact/100+1 {
				t.Fatalf("p%d is %v ms, want %v", percent, got, exact)
			}
		}
	})
}

func TestAnyPeriodHasFewSteps(t *testing.T) {
	t.Parallel()
	for _, length := range []time.Duration{time.Second, 62 * time.Hour, 63 * time.Hour, 62 * history.Day, 90 * history.Day, 9999 * 7 * history.Day} {
		if steps := newTimeline(history.Period{Since: march.Until.Add(-length), Until: march.Until}).Steps; len(steps) < 1 || len(steps) > maxSteps+1 {
			t.Errorf("%v has %d steps", length, len(steps))
		}
	}
}

func TestEndlessToolNamesShareOneRow(t *testing.T) {
	t.Parallel()
	file := gatetest.Parse(t, gatetest.Defaults)
	var entries []history.Entry
	for i := range maxRows + 7 {
		entries = append(entries, past(file, gatetest.Call(fmt.Sprint("tool", i), `{}`), march.Since, request.DecisionReject, gatetest.Ana, time.Minute))
	}
	if r := reportOf(t, file, entries...); len(r.Tools) != maxRows+1 || r.Tools[0].Name != "⟦others⟧" || r.Tools[0].Rejected != 7 {
		t.Errorf("%d rows, of which the first is %+v", len(r.Tools), r.Tools[0])
	}
}

// hostile is a report in which every name tries to be more than text.
func hostile(t *testing.T) *Report {
	name := "\x1b[2J\u009b\u202e\r</pre><img src=x><script>document.title='taken'</script>" + strings.Repeat("W", 150)
	file := gatetest.Parse(t, gatetest.Defaults+`rules: [{name: "<img src=x>\e[1m", tools: "*", risk: soft_write}]`)
	call := request.Call{Agent: name, Server: name, Tool: name, Args: []byte(`{}`)}
	e := past(file, call, march.Since, request.DecisionApprove, request.Person{ID: "U0EVE", Name: name}, time.Second)
	return reportOf(t, file, slices.Repeat([]history.Entry{e}, suggest.Needed)...)
}

func TestNamesStayTextInEveryForm(t *testing.T) {
	t.Parallel()
	r := hostile(t)
	var page strings.Builder
	encoded, err := json.Marshal(r)
	if err == nil {
		err = r.WritePage(&page)
	}
	if err != nil || len(r.Suggestions) != 1 {
		t.Fatal(err, r.Suggestions)
	}
	for form, out := range map[string]string{"text": r.Text(0), "JSON": string(encoded), "page": page.String()} {
		if strings.ContainsAny(out, "\x1b\u009b\u202e\r") || !strings.Contains(out, "001B⟧[2J") {
			t.Errorf("%s: %q", form, out)
		}
	}
	for _, unwanted := range []string{"<img", "<script", "http:", "https:", "url(", "ZgotmplZ"} {
		if strings.Contains(page.String(), unwanted) {
			t.Errorf("the page has %s", unwanted)
		}
	}
}
