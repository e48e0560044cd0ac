package request

import (
	"testing"
	"time"
)

// restored is a machine whose request was restored after steps.
func restored(t *testing.T, rules string, steps ...func(*Transition) error) *machine {
	t.Helper()
	m := newMachine(mustPolicy(rules), time.Unix(1_800_000_000, 0).UTC())
	for _, step := range append(steps, restoreIfUnfinished) {
		if err := m.apply(step); err != nil {
			t.Fatal(err)
		}
	}
	return m
}

func restoreIfUnfinished(t *Transition) error {
	t.Restore()
	return nil
}

func approvalBy(user string) func(*Transition) error {
	return func(t *Transition) error { return t.Approve(Click{By: Person{ID: user}, Revision: 1}) }
}

func retryBy(user string) func(*Transition) error {
	return func(t *Transition) error {
		return t.Retry(Click{By: Person{ID: user}, Revision: 1, Attempt: t.r.Attempts})
	}
}

func claimBy(claimant string, release bool) func(*Transition) error {
	return func(t *Transition) error { return t.Claim(claimant, release, Verdict{}) }
}

func TestNoOldApprovalClaimOrControlWorksAfterARestore(t *testing.T) {
	for name, steps := range map[string][]func(*Transition) error{
		"pending":  nil,
		"approved": {approvalBy("U0ANA")},
		"running":  {approvalBy("U0ANA"), claimBy("old", false)},
		"released": {approvalBy("U0ANA"), claimBy("old", true)},
	} {
		m := restored(t, `[]`, steps...)
		m.now = m.now.Add(100 * time.Hour)
		for _, attempt := range []func(*Transition) error{approvalBy("U0BEN"), claimBy("old", false), claimBy("new", false)} {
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
