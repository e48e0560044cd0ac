package approvals

import (
	"fmt"
	"testing"
	"time"

	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/testkit/storetest"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

// restored is a machine whose request was restored after steps.
func restored(t *testing.T, rules string, steps ...func(*transition) error) *machine {
	t.Helper()
	m := newMachine(mustPolicy(rules), time.Unix(1_800_000_000, 0).UTC())
	for _, step := range append(steps, restoreIfUnfinished) {
		if err := m.apply(step); err != nil {
			t.Fatal(err)
		}
	}
	return m
}

func restoreIfUnfinished(t *transition) error {
	if !t.r.Status.Final() {
		t.restore()
	}
	return nil
}

func approvalBy(user string) func(*transition) error {
	return func(t *transition) error { return t.approve(Click{By: Person{ID: user}, Revision: 1}, false) }
}

func retryBy(user string) func(*transition) error {
	return func(t *transition) error {
		return t.retry(Click{By: Person{ID: user}, Revision: 1, Attempt: t.r.Attempts})
	}
}

func claimBy(claimant string, release bool) func(*transition) error {
	return func(t *transition) error { return t.claim(claimant, release) }
}

func TestNoOldApprovalClaimOrControlWorksAfterARestore(t *testing.T) {
	for name, steps := range map[string][]func(*transition) error{
		"pending":  nil,
		"approved": {approvalBy("U0ANA")},
		"running":  {approvalBy("U0ANA"), claimBy("old", false)},
		"released": {approvalBy("U0ANA"), claimBy("old", true)},
	} {
		m := restored(t, `[]`, steps...)
		m.now = m.now.Add(100 * time.Hour)
		for _, attempt := range []func(*transition) error{approvalBy("U0BEN"), claimBy("old", false), claimBy("new", false)} {
			if err := m.apply(attempt); CodeOf(err) != WrongStatus || m.r.Status != Unknown {
				t.Errorf("%s: got %v, and the status %s", name, err, m.r.Status)
			}
		}
		_ = m.apply(restoreIfUnfinished)
		if m.count("unknown") != 1 {
			t.Errorf("%s: a repeat leaves %d unknown rows", name, m.count("unknown"))
		}

		// A retry that nobody takes up is unknown again, never lapsed.
		_ = m.apply(retryBy("U0BEN"))
		m.now = m.now.Add(100 * time.Hour)
		if err := m.apply(claimBy("new", false)); err == nil || m.r.Status != Unknown {
			t.Errorf("%s: a late claim gives %v, and the status %s", name, err, m.r.Status)
		}
		_ = m.apply(retryBy("U0BEN"))
		if err := m.apply(claimBy("new", false)); err != nil || m.count("decided") != 1 {
			t.Errorf("%s: a retry's claim gives %v, with %d decided rows", name, err, m.count("decided"))
		}
	}
}

func TestARestoredPendingRequestRunsOnlyOnAFullApproval(t *testing.T) {
	const rules = `[{tools: refund, quorum: 2, then: [{approvers: [U0CY, U0DOT]}], self_approval: false, idempotent: true}]`
	m := restored(t, rules, approvalBy("U0ANA"))
	// Ana's vote in the backup is void, Cy must wait for the second stage, and Dot is the requester.
	for _, user := range []string{"U0STRANGER", "U0BEN", "U0BEN", "U0CY", "U0ANA", "U0DOT"} {
		_ = m.apply(retryBy(user))
		if err := m.apply(claimBy("worker", false)); err == nil || m.r.Decision != nil {
			t.Fatalf("it was approved after the vote of %s", user)
		}
	}
	_ = m.apply(retryBy("U0CY"))
	if err := m.apply(claimBy("worker", false)); err != nil || m.r.Decision.Type != DecisionApprove || len(m.r.Decision.By) != 3 || m.count("decided") != 1 {
		t.Errorf("got %v, the decision %+v and %d decided rows", err, m.r.Decision, m.count("decided"))
	}

	for _, today := range []string{`[{tools: refund, action: deny}]`, `[{tools: refund, decisions: [edit, reject]}]`} {
		m := restored(t, `[]`)
		m.policy = mustPolicy(today)
		if err := m.apply(retryBy("U0ANA")); CodeOf(err) != Forbidden || m.r.Status != Unknown {
			t.Errorf("under %s a retry gives %v", today, err)
		}
	}
}

func TestARestoreVoidsVotesForARetry(t *testing.T) {
	m := restored(t, `[{tools: refund, quorum: 2}]`)
	_ = m.apply(retryBy("U0ANA"))
	_ = m.apply(restoreIfUnfinished)
	if _ = m.apply(retryBy("U0BEN")); m.r.Status != Unknown {
		t.Errorf("a vote from before the second restore counted: the status is %s", m.r.Status)
	}
}

func TestARestoreLeavesACallAloneThatPolicyReleased(t *testing.T) {
	const allowed = `[{tools: refund, risk: read_only}]`
	if released, running := restored(t, allowed, claimBy("a", true)), restored(t, allowed, claimBy("a", false)); released.r.Status != Released || running.r.Status != Unknown {
		t.Errorf("got %s and %s", released.r.Status, running.r.Status)
	}
}

func TestRestoringAStore(t *testing.T) {
	ctx, db := t.Context(), storetest.Open(t, testenv.Redis(t))
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	settings := Settings{Policy: mustPolicy(`[{tools: tag, grant_for: 1h}]`), PendingPerAgent: 9}
	s, ana := NewService(db, &team{}, func() Settings { return settings }), Person{ID: "U0ANA"}
	ask := func(tool, args string) *Request {
		r, _, err := s.Ask(ctx, Ask{Key: tool + args, Call: Call{Agent: "agent", Tool: tool, Args: []byte(args)}})
		check(err)
		return r
	}
	restore := func(id, want string) {
		t.Helper()
		if got, err := s.Restore(ctx, id); err != nil || got != want {
			t.Errorf("restoring gives %q, %v; want %q", got, err, want)
		}
	}

	// Its deadline passed after the backup, yet it may have been approved and run.
	overdue, record, err := s.load(ctx, ask("refund", `{}`).ID)
	check(err)
	overdue.Deadline = record.Now.Add(-time.Minute)
	check(db.Commit(ctx, store.Commit{ID: overdue.ID, Version: record.Version, Head: overdue}))
	for r, err := range s.Browse(ctx, "", nil, time.Time{}) {
		if check(err); r.Status != Pending {
			t.Errorf("an operator's look made it %s", r.Status)
		}
	}
	restore(overdue.ID, "unknown")
	restore(overdue.ID, "")
	settled, err := s.Settle(ctx, Click{By: ana, RequestID: overdue.ID, Revision: 1, Attempt: 1}, true)
	check(err)
	rows, err := s.Events(ctx, settled)
	check(err)
	var story []string
	for _, row := range rows {
		story = append(story, row.Type+" "+row.ID+" "+row.Decision)
	}
	if want := "[requested agent:agent  unknown operator  decided U0ANA settle settled U0ANA succeeded]"; fmt.Sprint(story) != want {
		t.Errorf("got %v, want %s", story, want)
	}

	restore(ask("propose_plan", `{"steps":["Do it."]}`).ID, "cancelled")

	// The backup caught an approval whose grant had yet to be issued.
	tag, err := s.apply(ctx, ask("tag", `{}`).ID, func(t *transition) error { return t.approve(Click{By: ana, Revision: 1}, true) })
	check(err)
	restore(tag.ID, "unknown")
	_, err = s.runGrant(ctx, tag.ID)
	check(err)
	if next := ask("tag", `{"n":2}`); next.Status != Pending {
		t.Errorf("a like call is %s", next.Status)
	}
}
