//go:build linux

package faults

import (
	"slices"
	"testing"
	"time"
)

// These tests keep the checks themselves honest where the mutants are not built.

func sampleCall() *call {
	return &call{ids: []string{"req_1"}, rule: small, args: refund{Order: "order-1-0", Amount: 10, Account: 7}}
}

func TestTheModelRefusesImpossibleHistories(t *testing.T) {
	c := sampleCall()
	ana, ben := c.desk.approvers()[0], c.desk.approvers()[1]
	approval := func(person string) operation {
		return operation{command: command{verb: approving, who: person, revision: 1}}
	}
	claim := func(claimant string, o outcome) operation {
		return operation{command: command{verb: claiming, who: claimant}, outcome: o, seen: view{Args: c.args}}
	}
	edit := operation{command: command{verb: editing, who: ben, revision: 1, amount: 20}, outcome: accepted}
	rejection := operation{command: command{verb: rejecting, who: ben, revision: 1}, outcome: accepted}
	stillPending := operation{command: command{verb: reading}, outcome: accepted, seen: view{Status: pending, Revision: 1, Args: c.args}}

	for name, test := range map[string]struct {
		history  []operation
		possible bool
	}{
		"a claim that is repeated":      {[]operation{approval(ana), claim("a", accepted), claim("a", accepted), claim("b", refused)}, true},
		"a click that counts late":      {[]operation{approval(ana), stillPending, claim("a", accepted)}, true},
		"a claim whose answer was lost": {[]operation{approval(ana), claim("a", uncertain), claim("b", refused)}, true},
		"two claimants":                 {[]operation{approval(ana), claim("a", accepted), claim("b", accepted)}, false},
		"a claim before the approval":   {[]operation{claim("a", accepted), approval(ana)}, false},
		"a stranger's approval":         {[]operation{approval(c.desk.stranger()), claim("a", accepted)}, false},
		"a claim after a rejection":     {[]operation{rejection, approval(ana), claim("a", accepted)}, false},
		"the arguments before an edit":  {[]operation{edit, claim("a", accepted)}, false},
		"a forgotten decision":          {[]operation{rejection, stillPending}, false},
	} {
		for i := range test.history {
			test.history[i].sent, test.history[i].answered = time.Unix(int64(2*i), 0), time.Unix(int64(2*i+1), 0)
		}
		if got := c.linearizable(test.history); got != test.possible {
			t.Errorf("%s: linearizable = %v", name, got)
		}
	}
}

func TestOnlyAClaimThatOutlastedItsLeaseMayBeRefusedAfterItTookEffect(t *testing.T) {
	c := sampleCall()
	ana, at := c.desk.approvers()[0], time.Unix(10, 0)
	lapsed := view{Status: unknown, Revision: 1, Args: c.args}
	lapsed.Decision.By = []string{ana}
	for took, possible := range map[time.Duration]bool{lease / 2: false, 2 * lease: true} {
		history := []operation{
			{command: command{verb: approving, who: ana, revision: 1}, outcome: accepted, sent: at.Add(-2 * time.Second), answered: at.Add(-time.Second)},
			{command: command{verb: claiming, who: "a"}, outcome: refused, sent: at, answered: at.Add(took)},
			{command: command{verb: reading}, outcome: accepted, seen: lapsed, sent: at.Add(lease / 4), answered: at.Add(lease / 4)},
		}
		if got := c.linearizable(history); got != possible {
			t.Errorf("after %v: linearizable = %v", took, got)
		}
	}
}

func TestTheLedgerIsJudgedByWhatPeopleAgreedTo(t *testing.T) {
	c := sampleCall()
	before, after := time.Unix(1, 0), time.Unix(3, 0)
	ana, once := c.desk.approvers()[0], []effect{{c.args, time.Unix(2, 0)}}
	for name, test := range map[string]struct {
		yes     consent
		effects []effect
		want    []violation
	}{
		"in order":            {consent{ana, 10, before}, once, nil},
		"twice":               {consent{ana, 10, before}, slices.Repeat(once, 2), []violation{ranTwice}},
		"a stranger":          {consent{c.desk.stranger(), 10, before}, once, []violation{ranUnapproved}},
		"approved afterwards": {consent{ana, 10, after}, once, []violation{ranUnapproved}},
		"another amount":      {consent{ana, 20, before}, once, []violation{ranOtherArgs}},
		"never":               {consent{ana, 10, before}, nil, []violation{wrongResult}},
	} {
		c.consents, c.effects = []consent{test.yes}, test.effects
		if got := c.judgeLedger(view{Status: succeeded}); !slices.Equal(got, test.want) {
			t.Errorf("%s: found %q, want %q", name, got, test.want)
		}
	}
}

func TestAFreezeIsBrokenOnlyByAClaimThatBeganUnderIt(t *testing.T) {
	c := sampleCall()
	f := freeze{bound: time.Unix(10, 0), lifting: time.Unix(20, 0)}
	claim := func(o outcome, sent, answered int64) operation {
		return operation{command: command{verb: claiming, who: "a"}, outcome: o, sent: time.Unix(sent, 0), answered: time.Unix(answered, 0)}
	}
	for name, test := range map[string]struct {
		history []operation
		broken  bool
	}{
		"granted under it":      {[]operation{claim(accepted, 11, 12)}, true},
		"refused, then granted": {[]operation{claim(refused, 8, 9), claim(accepted, 11, 12)}, true},
		"a renewal":             {[]operation{claim(uncertain, 8, 9), claim(accepted, 11, 12)}, false},
		"racing the freeze":     {[]operation{claim(accepted, 9, 12)}, false},
		"racing the unfreeze":   {[]operation{claim(accepted, 19, 21)}, false},
	} {
		if got := f.brokenBy(c, test.history); got != test.broken {
			t.Errorf("%s: broken = %v", name, got)
		}
	}
}

func TestADecisionIsUndoneIfTheFinalRequestLacksIt(t *testing.T) {
	decided := func(id, status, by string) view {
		v := view{ID: id, Status: status, Revision: 1}
		v.Decision.By = []string{by}
		return v
	}
	did := func(v verb, seen view) operation {
		return operation{command: command{verb: v, who: "ana", revision: 1}, subject: "req_1", outcome: accepted, seen: seen}
	}
	approval := did(reading, decided("req_1", approved, "ana"))
	for name, test := range map[string]struct {
		op     operation
		final  view
		undone bool
	}{
		"an approval that ran":       {approval, decided("req_1", succeeded, "ana"), false},
		"approved again by another":  {approval, decided("req_1", succeeded, "ben"), true},
		"approved as a new request":  {approval, decided("req_2", succeeded, "ana"), true},
		"a rejection that stands":    {did(rejecting, view{}), decided("req_1", rejected, "ana"), false},
		"a rejection that ran":       {did(rejecting, view{}), decided("req_1", succeeded, "ana"), true},
		"a forgotten edit":           {did(editing, view{}), decided("req_1", succeeded, "ana"), true},
		"a pending request was lost": {did(reading, view{Status: pending}), decided("req_2", succeeded, "ana"), false},
	} {
		if got := test.op.undoneIn(test.final); got != test.undone {
			t.Errorf("%s: undone = %v", name, got)
		}
	}
}
