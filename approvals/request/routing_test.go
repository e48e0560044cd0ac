package request

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/internal/config"
)

// routed drives one request as the service does, with absences and a tool that answers look-ups.
type routed struct {
	t        *testing.T
	now      time.Time
	policy   *policy.Policy
	absences []Absence
	// answer is what the tool says, or "" for a tool that is down. asked are the arguments that it got.
	answer string
	asked  []string
	r      *Request
	rows   []Event
}

func staff(name string) Person {
	name = strings.TrimSuffix(strings.TrimPrefix(strings.ToLower(name), "u0"), "@example.com")
	person := Person{ID: "U0" + strings.ToUpper(name), Name: name, Email: name + "@example.com"}
	switch name {
	case "gone":
		person.Membership = Deactivated
	case "guest":
		person.Membership = Guest
	case "nobody":
		return Person{Membership: Outsider}
	}
	return person
}

func parseRouted(rule string) (*config.File, error) {
	text := "defaults: {channel: C0APPROVALS, approvers: [U0DEFAULT], timeout: 4h}\nservers: {hr: {url: 'http://127.0.0.1:1'}}\n" +
		"aliases: {octocat: ben@example.com, hubot: U0CY}\n"
	if strings.HasPrefix(rule, "defaults:") {
		return config.Parse("test.yaml", []byte(rule), nil)
	}
	return config.Parse("test.yaml", []byte(text+"rules: [{name: rule, tools: refund, "+rule+"}]"), nil)
}

func route(t *testing.T, rule string) *routed {
	t.Helper()
	file, err := parseRouted(rule)
	if err != nil {
		t.Fatal(err)
	}
	return &routed{t: t, now: time.Unix(1_800_000_000, 0).UTC(), policy: file.Policy}
}

func (o *routed) ask(requester string, verified bool) *routed {
	o.r = &Request{ID: "req_0", Call: Call{Agent: "agent", Tool: "refund", Args: []byte(`{"team":"a"}`), Requester: requester, RequesterVerified: verified}}
	o.r.Gate = o.r.Match(o.policy)
	o.must(o.apply(func(t *Transition) error { return t.Open(nil, "") }))
	return o
}

func (o *routed) apply(command func(*Transition) error) error {
	facts := &Facts{}
	facts.SetAbsences(o.absences)
	for {
		t := Begin(o.r, o.now, o.policy, facts)
		t.Tick()
		refusal := command(t)
		t.FollowAbsences()
		switch query := facts.MissingQuery; {
		case facts.Missing.Group != "":
			facts.Add(Fact{Members: []string{"U0ANA", "U0BEN"}})
		case facts.Missing.Person != "":
			facts.Add(Fact{Person: staff(facts.Missing.Person)})
		case query != nil:
			picked, err := o.callTool(query)
			facts.AddAnswer(picked, err, o.policy.Options().Aliases)
		default:
			o.must(t.Err())
			o.r, o.rows = t.After(), append(o.rows, t.Events...)
			return refusal
		}
	}
}

func (o *routed) callTool(query *Query) (json.RawMessage, error) {
	args, err := query.Arguments(query.Call)
	if o.asked = append(o.asked, string(args)); err != nil {
		return nil, err
	}
	if o.answer == "" {
		return nil, errors.New("it is down")
	}
	return query.Result(query.Call, o.answer)
}

func (o *routed) must(err error) {
	o.t.Helper()
	if err != nil {
		o.t.Fatal(err)
	}
}

func (o *routed) tick() { o.must(o.apply(func(*Transition) error { return nil })) }

func (o *routed) away(name, deputy string) *routed {
	absence := Absence{Person: staff(name), Until: o.now.Add(48 * time.Hour)}
	if deputy != "" {
		absence.Deputy = staff(deputy)
	}
	o.back(name)
	if o.absences = append(o.absences, absence); o.r != nil {
		o.tick()
	}
	return o
}

func (o *routed) back(name string) {
	if o.absences = slices.DeleteFunc(o.absences, func(a Absence) bool { return a.Person.Name == name }); o.r != nil {
		o.tick()
	}
}

func (o *routed) click(name string) Click {
	return Click{By: Person{ID: staff(name).ID}, Revision: o.r.Revision}
}

func (o *routed) approve(name string) error {
	return o.apply(func(t *Transition) error { return t.Approve(o.click(name)) })
}

func (o *routed) refuses(name, why string) {
	o.t.Helper()
	if err := o.approve(name); err == nil || !strings.Contains(err.Error(), why) {
		o.t.Errorf("%s's click got %v, want a refusal with %q", name, err, why)
	}
}

func (o *routed) is(status Status, called string) {
	o.t.Helper()
	if got := strings.Join(names(o.r.Called()), " "); o.r.Status != status || status == Pending && got != called {
		o.t.Errorf("the request is %s and calls on %q, want %s and %q", o.r.Status, got, status, called)
	}
}

func (o *routed) lookUps() (messages []string) {
	for _, row := range o.rows {
		if row.Type == "looked_up" {
			messages = append(messages, row.Message)
		}
	}
	return messages
}

func TestOnlyAVerifiedRequesterIsAsked(t *testing.T) {
	const inherited = "defaults: {channel: C0A, approvers: [requester, U0DEFAULT]}\nrules: [{tools: refund, risk: high_stakes}]"
	for _, c := range []struct {
		rule, requester string
		verified        bool
		called          string
		mayDecide       bool
	}{
		{"approvers: [requester]", "U0ANA", true, "U0ANA", true},
		{"approvers: [requester]", "Ana@example.com", true, "ana@example.com", true},
		{"approvers: [requester], risk: high_stakes", "U0ANA", true, "U0ANA", true},
		{"approvers: [requester]", "U0ANA", false, "U0DEFAULT", false},
		{"approvers: [requester]", "", false, "U0DEFAULT", false},
		{"approvers: [requester, U0ANA], risk: high_stakes", "U0ANA", false, "U0DEFAULT U0ANA", false},
		{"defaults: {channel: C0A, approvers: [requester]}\ngroups: {requester: [U0BEN]}", "U0ANA", true, "U0BEN", false},
		{"defaults: {channel: C0A, approvers: U0DEFAULT, self_approval: false}\nrules: [{tools: refund, approvers: requester}]", "U0ANA", true, "U0ANA", true},
		{inherited, "U0ANA", true, "U0DEFAULT", false},
		// A rule in doubt that forbids self-approval wins.
		{"when: args.missing, approvers: requester}, {tools: refund, when: args.other, approvers: U0DEFAULT, self_approval: false", "U0ANA", true, "U0DEFAULT", false},
	} {
		t.Run(c.rule, func(t *testing.T) {
			o := route(t, c.rule).ask(c.requester, c.verified)
			o.is(Pending, c.called)
			if err := o.approve("ana"); (err == nil) != c.mayDecide || (o.r.Status == Approved) != c.mayDecide {
				t.Errorf("the requester's click got %v, and the request is %s", err, o.r.Status)
			}
		})
	}
	o := route(t, "defaults: {channel: C0A, approvers: [requester]}").ask("U0ANA", false)
	if o.is(Cancelled, ""); !strings.Contains(o.r.Note, "gatepost login") {
		t.Errorf("the note does not give the fix: %s", o.r.Note)
	}
}

func TestARuleThatCouldNotWorkOrLetsAnAgentChooseIsRefused(t *testing.T) {
	from := func(rest string) string {
		return "approvers_from: {server: hr, tool: find, read_only: true, " + rest + "}"
	}
	for rule, want := range map[string]string{
		"approvers: requester, self_approval: false":               "remove one of the two",
		"risk: high_stakes, escalate: [{approvers: requester}]":    "may not decide",
		"deputies: requester":                                      "only directly under approvers",
		from(`args: {team: "{{args.team}}"}, pick: result`):        "add among",
		from(`args: {team: ["of {{ args.team }}"]}, pick: result`): "add among",
		from(`pick: "result[args.team]"`):                          "add among",
		from(`pick: args.approver, among: U0ANA`):                  "must read result",
		from(`pick: "result[context.team]", among: U0ANA`):         "beside it only args",
		from(`pick: "result[requester]"`):                          "beside it only args",
		from(`args: {who: "{{context.who}}"}, pick: result`):       "must start with args or requester",
		from(`args: {}`): "pick",
		"approvers_from: {server: hr, tool: promote, pick: result.who}": "read-only",
	} {
		if _, err := parseRouted(rule); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", rule, err, want)
		}
	}
}

const (
	manager = `approvers: U0FALLBACK, approvers_from: {server: hr, tool: get_manager, read_only: true, args: {email: "{{requester}}"}, pick: result.who}`
	owner   = `approvers: U0FALLBACK, approvers_from: {server: hr, tool: get_owner, read_only: true, args: {team: "{{args.team}}"}, pick: result.who, among: [S0TEAM]}`
)

func TestALookUpNamesTheApproversOrSaysWhyNot(t *testing.T) {
	for _, c := range []struct{ rule, answer, called, why string }{
		{manager, `{"who": " Ben@Example.com"}`, "U0BEN", ""},
		{manager, `{"who": ["U0BEN", "ben@example.com", "gone@example.com", "cy@example.com", "S0TEAM", null]}`, "U0BEN U0CY", ""},
		{manager, `{"who": ["OctoCat", "U0BEN", "hubot", "stranger"]}`, "U0BEN U0CY", ""},
		{owner, `{"who": ["octocat", "hubot"]}`, "U0BEN", ""},
		{manager, "", "U0FALLBACK", "failed"},
		{manager, `{}`, "U0FALLBACK", "result.who is missing"},
		{manager, `{"who": 7}`, "U0FALLBACK", "not a Slack user id"},
		{manager, `{"who": null}`, "U0FALLBACK", "named nobody"},
		{manager, `{"who": ["U0GONE", "U0GUEST", "nobody@example.com", "<!here>"]}`, "U0FALLBACK", "named nobody"},
		{manager, `{"who": [` + strings.Repeat(`"U0BEN",`, maxLookedUp) + `"U0CY"]}`, "U0FALLBACK", "more than 25"},
		{manager + ", self_approval: false", `{"who": "ana@example.com"}`, "U0FALLBACK", "named nobody"},
		{manager + ", then: [{approvers: ben@example.com}]", `{"who": "U0BEN"}`, "U0BEN U0FALLBACK", "too few"},
		{owner, `{"who": ["U0BEN", "U0CY"]}`, "U0BEN", ""},
		{owner, `{"who": "U0CY"}`, "U0FALLBACK", "named nobody"},
	} {
		t.Run(c.answer, func(t *testing.T) {
			o := route(t, c.rule)
			o.answer = c.answer
			o.ask("U0ANA", true).is(Pending, c.called)
			if why := o.r.Gate.Fallback; !strings.Contains(why, c.why) || (why == "") != (c.why == "") {
				t.Errorf("the card says %q, want %q", why, c.why)
			}
			if len(o.asked) != 1 || len(o.lookUps()) != 1 || c.rule == manager && o.asked[0] != `{"email":"ana@example.com"}` {
				t.Errorf("the tool got %v, and the rows say %q", o.asked, o.lookUps())
			}
		})
	}
}

func TestAClaimedRequesterIsNeverLookedUp(t *testing.T) {
	o := route(t, manager)
	o.answer = `{"who": "U0BEN"}`
	if o.ask("U0ANA", false).is(Pending, "U0FALLBACK"); o.asked != nil {
		t.Errorf("the tool got %v", o.asked)
	}
}

func TestOnlyAnEditLooksAgain(t *testing.T) {
	o := route(t, owner)
	o.answer = `{"who": "ana@example.com"}`
	o.ask("", false).refuses("fallback", "not an approver")

	o.answer, o.policy = `{"who": "ben@example.com"}`, route(t, owner+", valid_for: 2h").policy
	o.must(o.apply(func(t *Transition) error { t.Regate(); return nil }))
	o.is(Pending, "U0ANA")

	o.now = o.now.Add(time.Hour)
	o.must(o.apply(func(t *Transition) error { return t.Edit(o.click("ana"), []byte(`{"team":"b"}`), true) }))
	if o.is(Pending, "U0BEN"); !o.r.Deadline.Equal(o.now.Add(4 * time.Hour)) {
		t.Errorf("the new approver has until %v", o.r.Deadline)
	}
	o.refuses("ana", "not an approver")
	o.must(o.approve("ben"))

	o.answer, o.policy = "", route(t, owner).policy
	o.must(o.apply(func(t *Transition) error { return t.Claim("worker", false, Verdict{}) }))
	want := []string{"get_owner on hr named ana@example.com.", "get_owner on hr named ben@example.com."}
	if !slices.Equal(o.asked, []string{`{"team":"a"}`, `{"team":"b"}`}) || !slices.Equal(o.lookUps(), want) {
		t.Errorf("the tool got %v, and the rows say %q", o.asked, o.lookUps())
	}
}

func TestAGrantCoversOnlyCallsThatItsGiverWouldBeAsked(t *testing.T) {
	covers := func(o *routed, verified bool) (yes bool) {
		r := &Request{Call: Call{Tool: "refund", Args: []byte(`{"team":"a"}`), Requester: "U0ANA", RequesterVerified: verified}}
		r.Gate, o.r = r.Match(o.policy), r
		grant := Grant{By: staff("ana"), Since: o.now, Requesters: []string{"U0ANA"}}
		o.must(o.apply(func(t *Transition) error { yes = grant.Covers(r, o.now, t.people.facts); return nil }))
		return yes
	}
	if o := route(t, "approvers: requester, grant_for: 1h"); !covers(o, true) || covers(o, false) {
		t.Error("a requester's own grant must cover their calls, and none that only claims their name")
	}
	for who, want := range map[string]bool{"U0ANA": true, "U0BEN": false} {
		o := route(t, owner+", grant_for: 1h")
		if o.answer = `{"who": "` + who + `"}`; covers(o, false) != want {
			t.Errorf("Ana's grant covers a call for %s: %v", who, !want)
		}
	}
}

func TestAReviewIsForThoseLookedUpByTheCallThatRan(t *testing.T) {
	o := route(t, owner+", risk: soft_write, action: review, undo: {server: hr, tool: undo}").ask("", false)
	ran := o.r
	o.answer, o.r = `{"who": "U0BEN"}`, &Request{ID: "req_1"}
	o.must(o.apply(func(t *Transition) error { return t.OpenUndo(ran) }))
	if o.is(Pending, "U0BEN"); !slices.Equal(o.asked, []string{`{"team":"a"}`}) {
		t.Errorf("the tool got %v", o.asked)
	}
}

func TestADeputyDecidesOnlyWhileTheAbsenceLastsAndTheRuleListsThem(t *testing.T) {
	o := route(t, "approvers: S0TEAM, deputies: dee@example.com, grant_for: 1h, on_timeout: hold").ask("", false)
	o.refuses("dee", "not an approver")
	o.away("ana", "eve").refuses("eve", "nor among its deputies")
	o.away("ana", "dee").is(Pending, "S0TEAM U0DEE")
	o.back("ana")
	o.refuses("dee", "not an approver")
	o.away("ana", "dee").now = o.now.Add(48 * time.Hour)
	o.refuses("dee", "not an approver")

	o.away("ana", "dee")
	if err := o.apply(func(t *Transition) error { return t.ApproveAlike(o.click("dee")) }); CodeOf(err) != Forbidden {
		t.Errorf("a deputy's grant got %v", err)
	}
	o.must(o.approve("dee"))
	o.back("ana")
	o.must(o.apply(func(t *Transition) error { return t.Claim("worker", false, Verdict{}) }))
	if by := o.r.Decision.By[0]; by.ID != "U0DEE" || by.For.ID != "U0ANA" {
		t.Errorf("decided by %+v", by)
	}
}

func TestADeputyAndTheAbsentPersonShareOneVote(t *testing.T) {
	o := route(t, "approvers: [U0ANA, U0BEN, U0CY], quorum: 2, deputies: [U0DEE, U0ANA]").away("ana", "dee").away("ben", "dee").ask("", false)
	o.is(Pending, "U0CY U0DEE")
	o.must(o.approve("dee"))
	o.refuses("dee", "already counts")
	o.refuses("ana", "share one vote")
	o.back("ana")
	o.away("ben", "ana").refuses("ana", "share one vote")
	if err := o.apply(func(t *Transition) error { return t.Reject(o.click("dee")) }); CodeOf(err) != Forbidden {
		t.Errorf("a former deputy's rejection got %v", err)
	}
	o.must(o.approve("cy"))
	o.is(Approved, "")
}

func TestADeputyDoesNotDefeatSelfApprovalOrStages(t *testing.T) {
	const rule = "approvers: [U0ANA, U0BEN], self_approval: false, deputies: U0DEE"
	route(t, rule).away("ana", "dee").ask("ana@example.com", false).refuses("dee", "could decide now")
	route(t, rule).away("ana", "dee").ask("U0DEE", false).refuses("dee", "on your behalf")

	o := route(t, "approvers: [U0ANA, U0BEN], then: [{approvers: U0ANA}], deputies: U0DEE").away("ana", "dee").ask("", false)
	o.refuses("dee", "could decide now")
	o.must(o.approve("ben"))
	o.is(Pending, "U0DEE")
	o.must(o.approve("dee"))
	o.is(Approved, "")
}

func TestEscalationComesAtOnceWhenNobodyIsPresent(t *testing.T) {
	const levels = ", deputies: U0DEE, escalate: [{approvers: U0CY, timeout: 1h}, {approvers: U0EVE, timeout: 2h}]"
	o := route(t, "approvers: S0TEAM"+levels).away("ana", "").away("ben", "dee").away("cy", "").ask("", false)
	o.is(Pending, "S0TEAM U0DEE")
	o.away("dee", "").is(Pending, "S0TEAM U0EVE")
	if o.r.Level != 2 || !o.r.Deadline.Equal(o.now.Add(2*time.Hour)) || !o.r.EscalatedEarly {
		t.Errorf("level %d, until %v", o.r.Level, o.r.Deadline)
	}
	o.away("eve", "").is(Pending, "S0TEAM U0CY U0EVE") // it waits, and never ends early

	// Neither the requester nor someone who has voted can decide.
	route(t, "approvers: [U0ANA, U0BEN], self_approval: false"+levels).away("ana", "").ask("ben@example.com", false).is(Pending, "U0BEN U0CY")
	o = route(t, "approvers: [U0ANA, U0BEN], quorum: 2"+levels).away("ana", "").ask("", false)
	o.is(Pending, "U0BEN")
	o.must(o.approve("ben"))
	o.is(Pending, "U0BEN U0CY")
}

func TestASnoozeIsOnePersonsAndMovesNoDeadline(t *testing.T) {
	o := route(t, "approvers: [U0ANA, U0BEN]").ask("", false)
	deadline := o.r.Deadline
	snooze := func(name string) error {
		return o.apply(func(t *Transition) error { return t.Snooze(o.click(name).By) })
	}
	o.must(snooze("ana"))
	if CodeOf(snooze("cy")) != Forbidden || !o.r.Quiet("ana@example.com") || o.r.Quiet("U0BEN") || !o.r.Deadline.Equal(deadline) {
		t.Fatalf("snoozes %v, deadline %v", o.r.Snoozes, o.r.Deadline)
	}
	o.now = o.r.NextTimer()
	if o.tick(); o.r.Quiet("U0ANA") || len(o.r.Notices) != 1 || o.r.Notices[0].To != "U0ANA" || !o.r.NextTimer().Equal(deadline) {
		t.Errorf("after an hour: snoozes %v, notices %v", o.r.Snoozes, o.r.Notices)
	}
}

// Whoever goes away, returns and clicks, an approval has as many different approvers as the
// rule asks for, cast by as many different people, and the requester is none of either.
func TestNoHistoryOfAbsencesDefeatsARule(t *testing.T) {
	people, random, byDeputies := []string{"ana", "ben", "cy", "dee", "eve"}, rand.New(rand.NewPCG(1, 2)), 0
	anyone := func() string { return people[random.IntN(len(people))] }
	rule := route(t, "approvers: [U0ANA, U0BEN, U0CY], quorum: 2, then: [{approvers: [U0CY, U0DEE]}], self_approval: false, deputies: [S0TEAM, U0DEE, U0EVE]")
	for range 300 {
		o, requester := *rule, staff(anyone())
		o.ask(requester.Email, false)
		for step := 0; step < 60 && o.r.Open(); step++ {
			switch random.IntN(6) {
			case 0, 1:
				o.away(anyone(), anyone())
			case 2:
				o.back(anyone())
			default:
				_ = o.approve(anyone())
			}
		}
		if o.r.Status != Approved {
			continue
		}
		seen, seats := []string{requester.ID}, ""
		for _, vote := range o.r.Votes {
			humans := vote.By.withAbsent()
			for _, human := range humans {
				if slices.Contains(seen, human.ID) {
					t.Fatalf("%s counts twice, or asked: %+v", human.ID, o.r.Votes)
				}
				seen = append(seen, human.ID)
			}
			if seat := humans[len(humans)-1].Name; !slices.Contains([][]string{people[:3], people[2:4]}[vote.Stage], seat) {
				t.Fatalf("%s has no vote in stage %d: %+v", seat, vote.Stage, o.r.Votes)
			}
			seats, byDeputies = seats+fmt.Sprint(vote.Stage), byDeputies+len(humans)-1
		}
		if seats != "001" {
			t.Fatalf("approved with the votes %+v", o.r.Votes)
		}
	}
	if byDeputies < 20 {
		t.Errorf("only %d votes were a deputy's", byDeputies)
	}
}

func TestADeputyMayAskTheAgentWhileStandingIn(t *testing.T) {
	o := route(t, "approvers: U0ANA, deputies: [U0DANA, U0EVE]").away("ana", "dana").ask("", false)
	comment := func(name, ts string) error {
		return o.apply(func(t *Transition) error { return t.Comment(Remark{By: o.click(name).By, TS: ts, Text: "Why?"}) })
	}
	o.must(comment("dana", "1.0"))
	other := comment("eve", "2.0")
	o.back("ana")
	if after := comment("dana", "3.0"); !errors.Is(other, ErrNotApprover) || !errors.Is(after, ErrNotApprover) {
		t.Errorf("someone who stands in for nobody got %v, and a former deputy %v", other, after)
	}
	o.away("ana", "dana").must(o.approve("dana"))
	o.must(comment("dana", "4.0"))
}

func TestASteeredRunsQuestionIsNotPutToItsRequester(t *testing.T) {
	today := route(t, "approvers: U0BEN").policy
	for steered, want := range map[bool]policy.Member{false: "U0ANA", true: ""} {
		call := Call{Tool: AskHuman, Args: []byte(`{"question":"Which?"}`), Hosted: true, Requester: "U0ANA", Credential: Credential{Steered: steered}}
		if got := call.Match(today).Addressee; got != want {
			t.Errorf("steered is %t, and the question is put to %q, want %q", steered, got, want)
		}
	}
}
