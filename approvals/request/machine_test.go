package request

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/testkit/proptest"
)

// team is a directory of members, in which S0TEAM holds U0ANA and U0BEN.
type team struct{ down bool }

func (d *team) look(up Lookup) Fact {
	switch {
	case up.Group != "":
		return Fact{Members: []string{"U0ANA", "U0BEN"}}
	case d.down:
		return Fact{Err: errors.New("down")}
	default:
		return Fact{Person: Person{ID: up.Person, Email: up.Person + "@example.com"}}
	}
}

func mustJSON(r *Request) []byte {
	data, err := json.Marshal(r)
	if err != nil {
		panic(err)
	}
	return data
}

// machine drives the pure transitions as the service does, on a clock of its own.
type machine struct {
	now    time.Time
	policy *policy.Policy
	team   team
	r      Request
	rows   []Event
}

func mustPolicy(rules string) *policy.Policy {
	file, err := config.Parse("test.yaml", []byte("defaults: {channel: C0APPROVALS, approvers: [S0TEAM], timeout: 1h}\nrules: "+rules), nil)
	if err != nil {
		panic(err)
	}
	return file.Policy
}

func newMachine(p *policy.Policy, now time.Time) *machine {
	m := &machine{now: now, policy: p}
	m.r = Request{ID: "req_0", Call: Call{Agent: "agent", Tool: "refund", Args: []byte(`{"amount":50}`), Requester: "U0DOT"}}
	m.r.Gate = m.r.Match(p)
	t, err := m.run(&m.r, func(t *Transition) error { return t.Open(nil, "") })
	if err = errors.Join(err, t.Err()); err != nil {
		panic(err)
	}
	m.r, m.rows = *t.After(), t.Events
	return m
}

// run repeats a command until it has had every fact that it needs.
func (m *machine) run(r *Request, command func(*Transition) error) (*Transition, error) {
	for facts := (&Facts{}); ; facts.Add(m.team.look(facts.Missing)) {
		t := Begin(r, m.now, m.policy, facts)
		t.Tick()
		if refusal := command(t); facts.Missing == (Lookup{}) {
			return t, refusal
		}
	}
}

// apply works on the request in memory, as a replica does from its cache, and drops the
// result if the directory failed. A replica that reads the stored form must get the same.
func (m *machine) apply(command func(*Transition) error) error {
	before, read := mustJSON(&m.r), &Request{Call: m.r.Call, Edited: m.r.Edited}
	if err := json.Unmarshal(before, read); err != nil {
		panic(err)
	}
	other, _ := m.run(read, command)
	t, refusal := m.run(&m.r, command)
	if !bytes.Equal(before, mustJSON(&m.r)) || !bytes.Equal(mustJSON(other.After()), mustJSON(t.After())) {
		panic(fmt.Sprintf("memory and store disagree:\n%s\n%s\n%s\n%s", before, mustJSON(&m.r), mustJSON(other.After()), mustJSON(t.After())))
	}
	if t.badMove != nil {
		panic(t.badMove)
	}
	if err := t.Err(); err != nil {
		return err
	}
	m.r, m.rows = *t.After(), append(m.rows, t.Events...)
	return refusal
}

func (m *machine) count(kind string) (n int) {
	for _, row := range m.rows {
		if row.Type == kind {
			n++
		}
	}
	return n
}

var policies = []*policy.Policy{
	mustPolicy(`[]`),
	mustPolicy(`[{tools: refund, quorum: 2, remind: [10m, 30m], on_timeout: hold}]`),
	mustPolicy(`[{tools: refund, then: [{approvers: [U0CY, U0DOT]}], self_approval: false, idempotent: true}]`),
	mustPolicy(`[{tools: refund, approvers: U0CY, on_timeout: escalate, escalate: [{approvers: S0TEAM, timeout: 1h}]}]`),
	mustPolicy(`[{name: big, tools: refund, when: args.amount > 100, quorum: 2}, {name: tiny, tools: refund, when: args.amount < 10, risk: soft_write, action: allow}]`),
	mustPolicy(`[{tools: refund, risk: read_only}]`),
	mustPolicy(`[{tools: refund, action: deny}]`),
}

// Whatever people, agents, the clock, the directory and the config do in
// whatever order, the guarantees hold.
func TestTheGuaranteesHoldUnderAnyHistory(t *testing.T) {
	if checks := flag.Lookup("rapid.checks"); checks.Value.String() == checks.DefValue {
		defer func() { _ = checks.Value.Set(checks.DefValue) }()
		_ = checks.Value.Set("1500") // rapid runs fewer under -short
	}
	reached := map[Status]bool{}
	proptest.Check(t, func(t *rapid.T) {
		m := newMachine(rapid.SampledFrom(policies).Draw(t, "policy"), time.Unix(1_800_000_000, 0).UTC())
		shown := map[int]string{1: string(m.r.Args)} // the arguments of each revision
		approvals := map[string]bool{}               // "USER REVISION" for each click that approved
		runs, retries := map[string]bool{}, 0
		click := func() Click {
			return Click{
				By:       Person{ID: rapid.SampledFrom([]string{"U0ANA", "U0BEN", "U0CY", "U0DOT", "U0STRANGER"}).Draw(t, "by")},
				Revision: m.r.Revision - rapid.SampledFrom([]int{0, 0, 0, 1}).Draw(t, "behind"), Attempt: m.r.Attempts,
			}
		}
		claimant := func() string { return rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "claimant") }
		approve := func(*rapid.T) {
			c := click()
			if m.apply(func(t *Transition) error { return t.Approve(c) }) == nil {
				approvals[fmt.Sprint(c.By.ID, c.Revision)] = true
			}
		}
		claim := func(t *rapid.T) {
			who, was := claimant(), m.r
			if m.apply(func(t *Transition) error { return t.Claim(who, who == "c", Verdict{}) }) != nil || was.HeldBy(who) {
				return
			}
			if runs[who] || len(runs) > retries || was.Status != Approved || !m.now.Before(was.ValidUntil) {
				t.Fatalf("%s ran a request that was %s, after the runs %v and %d retries", who, was.Status, runs, retries)
			}
			runs[who] = true
			today := m.policy.Match(m.r.ForPolicy(m.r.CurrentArgs()))
			if today.Action == policy.Deny || (today.Action == policy.Ask && len(m.r.Votes) == 0) || string(m.r.CurrentArgs()) != shown[m.r.Revision] {
				t.Fatalf("ran %s under %s with the votes %v", m.r.CurrentArgs(), today.Action, m.r.Votes)
			}
		}
		var final Status
		t.Repeat(map[string]func(*rapid.T){
			"approve": approve, "approve again": approve, "claim": claim, "claim again": claim,
			"edit": func(t *rapid.T) {
				c, args := click(), fmt.Sprintf(`{"amount":%d}`, rapid.SampledFrom([]int{5, 50, 500}).Draw(t, "amount"))
				if m.apply(func(t *Transition) error { return t.Edit(c, []byte(args), true) }) == nil {
					shown[m.r.Revision], approvals[fmt.Sprint(c.By.ID, m.r.Revision)] = args, true
				}
			},
			"report": func(*rapid.T) {
				who := claimant()
				_ = m.apply(func(t *Transition) error { return t.Report(who, who == "a", nil) })
			},
			"retry": func(*rapid.T) {
				c := click()
				if m.apply(func(t *Transition) error { return t.Retry(c) }) != nil {
					return
				}
				if approvals[fmt.Sprint(c.By.ID, c.Revision)] = true; m.r.Status == Approved {
					retries++
				}
			},
			"restore": func(t *rapid.T) {
				if rapid.IntRange(0, 3).Draw(t, "backup") == 3 {
					_ = m.apply(restoreIfUnfinished)
				}
			},
			"wait": func(t *rapid.T) {
				m.now = m.now.Add(rapid.SampledFrom([]time.Duration{time.Second, time.Minute, time.Hour}).Draw(t, "time"))
			},
			"trouble": func(t *rapid.T) {
				if m.team.down = rapid.IntRange(0, 3).Draw(t, "directory") == 3; rapid.Bool().Draw(t, "reload") {
					m.policy = rapid.SampledFrom(policies).Draw(t, "policy")
					_ = m.apply(func(t *Transition) error { t.Regate(); return nil })
				}
			},
			"": func(t *rapid.T) {
				r := m.r
				undecided := r.Status == Pending || r.Note == undecidedNote
				if reached[r.Status] = true; (m.count("decided") == 1) == undecided || m.count("decided") > 1 {
					t.Fatalf("%d decided rows for a request that is %s", m.count("decided"), r.Status)
				}
				if final != "" && r.Status != final {
					t.Fatalf("%s became %s", final, r.Status)
				} else if r.Status.Final() {
					final = r.Status
				}
				if len(runs) > 0 && slices.Contains([]Status{Pending, Rejected, Expired, Lapsed, Cancelled}, r.Status) {
					t.Fatalf("a call that may have run is %s", r.Status)
				}
				if r.Decision == nil || r.AskedAt.IsZero() || r.Status == Expired || r.Decision.Type == DecisionCancel {
					return
				}
				if len(r.Decision.By) == 0 || (!r.Deadline.IsZero() && !r.Decision.At.Before(r.Deadline)) {
					t.Fatalf("decided by %v at %v, with the deadline %v", r.Decision.By, r.Decision.At, r.Deadline)
				}
				for i, person := range r.Decision.By {
					if person.ID == "U0STRANGER" || !approvals[fmt.Sprint(person.ID, r.Revision)] || slices.Index(r.Decision.By, person) != i {
						t.Fatalf("revision %d was approved by %v, after the clicks %v", r.Revision, r.Decision.By, approvals)
					}
				}
			},
		})
	})
	for _, status := range Statuses() {
		if !reached[status] && status != Responded {
			t.Errorf("no history reached %s", status)
		}
	}
}

func TestAMoveOutsideTheTableIsNotStored(t *testing.T) {
	for _, move := range []struct {
		from    Status
		command Command
		to      Status
	}{{Pending, claim, Running}, {Pending, timeout, Approved}, {Rejected, approve, Approved}} {
		transition := Begin(&Request{Status: move.from}, time.Time{}, nil, nil)
		if transition.become(move.command, move.to); transition.Err() == nil {
			t.Errorf("%v may be stored", move)
		}
	}
}

func TestWhatEachQuestionSaysOfTheStatuses(t *testing.T) {
	for want, question := range map[string]func(Status) bool{
		"[succeeded failed rejected responded expired lapsed cancelled]": Status.Final,
		"[pending unknown]":                             Status.WaitsForPerson,
		"[pending approved]":                            Status.Cancellable,
		"[running released]":                            Status.Claimed,
		"[succeeded failed]":                            Status.Ran,
		"[rejected responded expired lapsed cancelled]": Status.NeverRan,
	} {
		if got := fmt.Sprint(slices.DeleteFunc(Statuses(), func(s Status) bool { return !question(s) })); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestFridayNightsRequestWaitsForMonday(t *testing.T) {
	berlin, _ := time.LoadLocation("Europe/Berlin")
	at := func(day, hour, minute int) time.Time {
		return time.Date(2027, time.March, day, hour, minute, 0, 0, berlin)
	}
	// The clocks go forward on this weekend.
	m := newMachine(mustPolicy(`[{tools: refund, timeout: 4h, remind: [15m, 1h], working_hours: {zone: Europe/Berlin, from: "09:00", to: "17:00"}}]`), at(26, 22, 0))
	for _, want := range []struct {
		at  time.Time
		row string
	}{{at(29, 9, 15), "reminded"}, {at(29, 10, 0), "reminded"}, {at(29, 13, 0), "decided"}} {
		m.now = m.r.NextTimer()
		_ = m.apply(func(*Transition) error { return nil })
		if row := m.rows[len(m.rows)-1].Type; !m.now.Equal(want.at) || row != want.row {
			t.Errorf("%s at %v, want %s at %v", row, m.now.In(berlin), want.row, want.at)
		}
	}
}
