package suggest_test

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/report/history"
	"github.com/gatepost-bot/gatepost/internal/report/replay"
	"github.com/gatepost-bot/gatepost/internal/report/suggest"
	"github.com/gatepost-bot/gatepost/internal/testkit/gatetest"
	"github.com/gatepost-bot/gatepost/internal/testkit/proptest"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

// paste does what a suggestion's Where says, in a file that ends with its rules.
func paste(text string, s suggest.Suggestion) string {
	lines := strings.SplitAfter(text, "\n")
	return strings.Join(slices.Insert(lines, cmp.Or(s.Line, len(lines)+1)-1, s.YAML), "")
}

// approved is a call that a person read and approved under a policy.
func approved(file *config.File, call request.Call) history.Entry {
	e := history.Entry{Request: &request.Request{Call: call, Revision: 1}, Outcome: history.Approved, Acts: []history.Act{{}}}
	e.Gate = file.Policy.Match(e.Proposed())
	return e
}

func suggestions(t rapid.TB, today *config.File, entries ...history.Entry) []suggest.Suggestion {
	t.Helper()
	evidence := suggest.NewEvidence(today)
	for _, e := range entries {
		evidence.Add(e)
	}
	found, err := evidence.Suggestions()
	if err != nil {
		t.Fatal(err)
	}
	return found
}

func times(n int, e history.Entry) []history.Entry { return slices.Repeat([]history.Entry{e}, n) }

func TestAPastedSuggestionHasExactlyThePromisedEffect(t *testing.T) {
	t.Parallel()
	const text = gatetest.Defaults + `rules:
  - {name: vip, tools: tag, when: args.label == "vip", risk: high_stakes}
  - {name: tags, tools: "tag*", when: args.n < 10 || args.n == 99, risk: soft_write, grant_for: 1h}
`
	ctx, d := t.Context(), gatetest.Open(t, testenv.Redis(t), text)
	tag := gatetest.Call("tag", `{"label":"new","n":1}`)
	d.ApproveMany(suggest.Needed, tag)
	d.Ask(tag)
	d.Must(d.Gate.ApproveAlike(ctx, gatetest.Click(gatetest.Ana, d.Ask(tag))))
	d.Ask(tag) // under the grant
	otherAgent, otherServer := tag, tag
	otherAgent.Agent, otherServer.Server = "helper", "crm"
	for _, neighbour := range []request.Call{
		otherAgent, otherServer, gatetest.Call("tag_all", `{"n":1}`), gatetest.Call("tag", `{"label":"vip","n":1}`),
		gatetest.Call("tag", `{"label":"new","n":10}`), gatetest.Call("tag", `{"label":"new","n":"1"}`),
	} {
		d.Reject(gatetest.Ben, d.Ask(neighbour), "")
	}

	var entries []history.Entry
	if _, err := d.Scan(ctx, d.LastDay(), func(e history.Entry) { entries = append(entries, e) }); err != nil {
		t.Fatal(err)
	}
	found := suggestions(t, d.Config, entries...)
	if len(found) != 1 {
		t.Fatalf("got %+v", found)
	}
	s := found[0]
	if got, want := strings.Join([]string{s.Evidence, s.Effect, s.Where, s.YAML}, "\n"), ""+
		"60 of 60 calls of tag by billing were approved unchanged; the rate of refusal is under 4.9% at 95% confidence.\n"+
		"This rule would have saved 61 cards. It would also have run 1 call that nobody decided.\n"+
		`Paste it directly above the rule "tags" (line 4), since the first match wins.
  - name: allow tag by billing
    tools: [tag]
    agents: [billing]
    when: server == "" && (args.n < 10 || args.n == 99)
    risk: soft_write
    action: allow
`; got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}

	pasted := gatetest.Parse(t, paste(text, s))
	result, err := replay.Run(ctx, d.Source, d.LastDay(), pasted.Policy, func(call policy.Call) policy.Call { return call }, nil)
	if err != nil {
		t.Fatal(err)
	}
	want := []replay.Change{
		{Tool: "tag", Rule: "allow tag by billing", Was: "asked", Action: policy.Allow, Calls: s.FewerCards},
		{Tool: "tag", Rule: "allow tag by billing", Was: "granted", Action: policy.Allow, Calls: 1},
	}
	others := len(pasted.Warnings) + len(result.LetThrough) + len(result.NewlyAsked) + len(result.NewlyDenied)
	if result.Cards.Fewer != s.FewerCards || !slices.Equal(result.NewlyAllowed, want) || others > 0 {
		t.Errorf("%v\n%s", pasted.Warnings, result.Text(0))
	}
}

func TestWhatIsNeverSuggested(t *testing.T) {
	t.Parallel()
	under := func(keys string) *config.File {
		return gatetest.Parse(t, gatetest.Defaults+`rules: [{name: all, tools: "*", `+keys+`}]`)
	}
	soft, tag := under("risk: soft_write"), gatetest.Call("tag", `{}`)
	good := approved(soft, tag)
	enough, short := slices.Clip(times(suggest.Needed, good)), slices.Clip(times(suggest.Needed-1, good))
	if found := suggestions(t, soft, enough...); len(found) != 1 {
		t.Fatalf("sound evidence gives %+v", found)
	}
	like := func(change func(*history.Entry)) history.Entry {
		e := approved(soft, tag)
		change(&e)
		return e
	}
	ended := func(outcome history.Outcome) history.Entry {
		return like(func(e *history.Entry) { e.Outcome = outcome })
	}
	undone := like(func(e *history.Entry) {
		e.Outcome, e.Tool, e.Decision = history.Review, "untag", &request.Decision{Type: request.DecisionApprove}
		e.Undoes = &request.Reviewed{Tool: "tag", Args: tag.Args}
	})
	for name, c := range map[string]struct {
		today   *config.File
		entries []history.Entry
	}{
		"irreversible today":      {under("risk: irreversible"), enough},
		"high stakes today":       {under("risk: high_stakes"), enough},
		"unclassified today":      {under("action: ask"), enough},
		"denied today":            {under("risk: soft_write, action: deny"), enough},
		"allowed today":           {under("risk: soft_write, action: allow"), enough},
		"a quorum today":          {under("risk: soft_write, quorum: 2"), enough},
		"in doubt today":          {gatetest.Parse(t, gatetest.Defaults+`rules: [{when: args.n > 1, risk: soft_write}, {tools: tag, risk: read_only}]`), enough},
		"once irreversible":       {soft, append(enough, approved(under("risk: irreversible"), tag))},
		"once high stakes":        {soft, append(enough, approved(under("risk: high_stakes"), tag))},
		"once unclassified":       {soft, append(enough, approved(under("action: ask"), tag))},
		"once rejected":           {soft, append(enough, ended(history.Rejected))},
		"once answered in words":  {soft, append(enough, ended(history.Responded))},
		"once edited":             {soft, append(enough, like(func(e *history.Entry) { e.Outcome, e.Revision = history.Expired, 2 }))},
		"once undone":             {soft, append(enough, undone)},
		"made up by a grant":      {soft, append(short, ended(history.Granted))},
		"made up by policy":       {soft, append(short, ended(history.Allowed))},
		"made up by silence":      {soft, append(short, ended(history.Expired))},
		"made up at unknown risk": {soft, append(short, like(func(e *history.Entry) { e.Regated = true }))},
		"a reserved tool":         {soft, times(suggest.Needed, approved(soft, gatetest.Call("propose_plan", `{}`)))},
	} {
		if found := suggestions(t, c.today, c.entries...); len(found) > 0 {
			t.Errorf("%s: %s", name, found[0].YAML)
		}
	}
}

func TestASuggestionSaysWhenItsApprovalsWereMostlyTooQuick(t *testing.T) {
	t.Parallel()
	file := gatetest.Parse(t, gatetest.Defaults+`rules: [{tools: tag, risk: soft_write}]`)
	read, unread := approved(file, gatetest.Call("tag", `{}`)), approved(file, gatetest.Call("tag", `{}`))
	unread.Acts[0].TooQuick = true
	for quick, warns := range map[int]bool{106: false, 107: true} {
		s := suggestions(t, file, append(times(quick, unread), times(212-quick, read)...)...)[0]
		if strings.Contains(s.Warning, "107 of those approvals were too quick") != warns || (s.Warning != "") != warns ||
			!strings.HasPrefix(s.Evidence, "212 of 212") || !strings.Contains(s.Evidence, "under 1.5% at 95% confidence") {
			t.Errorf("%d too quick: %+v", quick, s)
		}
	}
}

func TestASuggestionKeepsItsRulesSafeguards(t *testing.T) {
	t.Parallel()
	const text = `defaults: {channel: C0APPROVALS, approvers: [U0ANA, U0BEN], quorum: 2, then: [{approvers: U0CY}], redact: pin}
servers: {shop: {command: [shop]}}
rules:
  - {tools: get_order, risk: read_only}
  - name: allow note by billing
    tools: note
    risk: soft_write
    approvers: [dot@example.com]
    quorum: 1
    then: []
    self_approval: false
    channel: "#notes"
    redact: [card.number]
    valid_for: 90s
    lease: 2d
    idempotent: true
    precondition: {server: shop, tool: get_order, args: {id: "{{args.id}}", at: [9007199254740993, 1.10, "1", null]}, condition: result.open}
`
	file := gatetest.Parse(t, text)
	call := gatetest.Call("note", `{}`)
	call.Requester = "U0SAM"
	e := approved(file, call)
	s := suggestions(t, file, times(suggest.Needed, e)...)[0]
	want := e.Gate
	want.Rule, want.Action = "allow note by billing 2", policy.Allow
	if got := gatetest.Parse(t, paste(text, s)).Policy.Match(e.Proposed()); !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v\n%s", got, want, s.YAML)
	}
}

func TestASuggestionAllowsItsOwnKindOfCallAndChangesNoOther(t *testing.T) {
	t.Parallel()
	names := rapid.SampledFrom([]string{"tag", "tag*", "*", "tags", "t[a]g?", `a "b\`, "${HOME}", "null", "1e3", "-", "@x: #y", "étiqueter", "tag\u3164"})
	calls := rapid.Custom(func(t *rapid.T) request.Call {
		return request.Call{
			Tool: names.Draw(t, "tool"), Agent: names.Draw(t, "agent"), Server: rapid.OneOf(rapid.Just(""), names).Draw(t, "server"),
			Args: []byte(rapid.SampledFrom([]string{`{}`, `{"n":0.1}`, `{"n":5}`, `{"n":5.0000000000000001}`, `{"n":"5"}`}).Draw(t, "args")),
		}
	})
	rules := rapid.Custom(func(t *rapid.T) string {
		return rapid.SampledFrom([]string{`tools: "*"`, `tools: "tag*"`, `agents: tag`, `servers: "t*"`}).Draw(t, "match") +
			rapid.SampledFrom([]string{"", ", when: args.n > 5.00000000000000005", `, when: "!has(args.n) || args.n < 1"`}).Draw(t, "when") +
			rapid.SampledFrom([]string{", risk: soft_write", ", risk: read_only, action: ask", ", risk: high_stakes", ", action: deny"}).Draw(t, "gate")
	})
	proptest.Check(t, func(rt *rapid.T) {
		text := "defaults: {channel: C0APPROVALS, approvers: [U0ANA], risk: soft_write}\nrules:\n"
		for i, rule := range rapid.SliceOfN(rules, 0, 3).Draw(rt, "rules") {
			text += fmt.Sprintf("  - {name: r%d, %s}\n", i, rule)
		}
		before := gatetest.Parse(t, text)
		seen := approved(before, calls.Draw(rt, "call"))
		for _, s := range suggestions(rt, before, times(suggest.Needed, seen)...) {
			after, err := config.Parse("pasted.yaml", []byte(paste(text, s)), nil)
			if err != nil {
				rt.Fatalf("%v\n%s", err, s.YAML)
			}
			for _, other := range rapid.SliceOfN(calls, 8, 8).Draw(rt, "others") {
				near := slices.Repeat([]policy.Call{seen.Proposed()}, 5)
				near[1].Tool, near[2].Agent, near[3].Server, near[4].Args = other.Tool, other.Agent, other.Server, other.Args
				for _, call := range near {
					was, now := before.Policy.Match(call), after.Policy.Match(call)
					own := call.Tool == seen.Tool && call.Agent == seen.Agent && call.Server == seen.Server && was.Rule == seen.Gate.Rule && was.Doubt == ""
					// A call in doubt keeps its action, but the strictest of its candidates may now be another.
					kept := now.Action == was.Action && (now.Rule == was.Rule || was.Doubt != "")
					if own && now.Action != policy.Allow || !own && !kept {
						rt.Fatalf("%+v went from %s (%s) to %s (%s) under\n%s", call, was.Action, was.Rule, now.Action, now.Rule, paste(text, s))
					}
				}
			}
		}
	})
}

func TestApprovalsGivenAtAHigherRiskAreNoEvidenceAfterAReload(t *testing.T) {
	t.Parallel()
	d := gatetest.Open(t, testenv.Redis(t), gatetest.Defaults+`rules: [{name: tags, tools: tag, risk: high_stakes, self_approval: true}]`)
	r := d.Approve(gatetest.Ana, d.Ask(gatetest.Call("tag", `{}`)))
	d.Config = gatetest.Parse(t, gatetest.Defaults+`rules: [{name: tags, tools: tag, risk: soft_write}]`)
	// A claim puts the request under today's rule, which leaves no trace of the old risk.
	r = d.Must(d.Gate.Claim(t.Context(), approvals.Execution{RequestID: r.ID, Agent: r.Agent, Claimant: "worker"}, false))

	var entries []history.Entry
	if _, err := d.Scan(t.Context(), d.LastDay(), func(e history.Entry) { entries = times(suggest.Needed, e) }); err != nil {
		t.Fatal(err)
	}
	if found := suggestions(t, d.Config, entries...); r.Gate.Risk != policy.SoftWrite || len(entries) == 0 || len(found) > 0 {
		t.Errorf("with the risk now %s: %+v", r.Gate.Risk, found)
	}
}

func TestABudgetIsSuggestedForTheAmountsThatPeopleAlwaysApprove(t *testing.T) {
	const rules = "rules:\n  - {name: refunds, tools: refund, risk: irreversible%s}\n"
	suggested := func(keys string, rejected int) []suggest.Suggestion {
		today := gatetest.Parse(t, gatetest.Defaults+fmt.Sprintf(rules, keys))
		evidence := suggest.NewEvidence(today)
		for n := range 81 {
			e := approved(today, gatetest.Call("refund", `{"cents":4999}`))
			if n == 80 {
				e = approved(today, gatetest.Call("refund", fmt.Sprintf(`{"cents":%d}`, rejected)))
				e.Outcome = history.Rejected
			}
			e.CreatedAt = time.Date(2030, 1, 1+2*min(n/10, 6), 9, n, 0, 0, time.UTC) // 10 a day, and 20 on the last
			evidence.Add(e)
		}
		found, err := evidence.Budgets()
		if err != nil {
			t.Fatal(err)
		}
		return found
	}
	found := suggested("", 9000)
	if len(found) != 1 || found[0].FewerCards != 70 || !strings.Contains(found[0].YAML, "{limit: 50000, sum: args.cents, window: 1d}") {
		t.Fatalf("got %+v", found)
	}
	pasted := gatetest.Parse(t, gatetest.Defaults+found[0].YAML)
	for args, want := range map[string]policy.Action{`{"cents":5000}`: policy.Allow, `{"cents":5001}`: policy.Ask} {
		if gate := gatetest.Call("refund", args).MatchWithin(pasted.Policy, policy.Unspent); gate.Action != want {
			t.Errorf("%s: got %s under\n%s", args, gate.Action, found[0].YAML)
		}
	}
	if found := slices.Concat(suggested("", 4999), suggested(", quorum: 2", 9000), suggested(", redact: cents", 9000)); len(found) > 0 {
		t.Errorf("got %+v", found)
	}
}

func TestAProgramIsSuggestedOnlyWhereItAloneMadePeopleApprove(t *testing.T) {
	today := gatetest.Parse(t, gatetest.Defaults+`rules: [{tools: Bash, when: 'effects(args.command).all(e, e in ["read", "local"])', action: allow}]`)
	evidence := suggest.NewEvidence(today)
	add := func(n int, outcome history.Outcome, command string) {
		call := gatetest.Call("Bash", fmt.Sprintf(`{"command":%q}`, command))
		call.Context = []byte(`{"cwd":"/app","project":"/app"}`)
		e := approved(today, call)
		for e.Outcome = outcome; n > 0; n-- {
			evidence.Add(e)
		}
	}
	add(30, history.Approved, "acme gen api | tail")
	add(30, history.Approved, "cd web && acme gen docs")
	for _, command := range []string{"git push", "python -c 'print(1)'", "other && git push", "risky --all"} {
		add(suggest.Needed, history.Approved, command)
	}
	add(1, history.Rejected, "risky --everything")
	if found := evidence.Programs(); len(found) != 1 || found[0].YAML != "programs:\n  local: [\"acme gen\"]\n" || found[0].FewerCards != 60 {
		t.Errorf("got %+v", found)
	}
}
