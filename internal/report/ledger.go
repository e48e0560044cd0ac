package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
	"github.com/gatepost-bot/gatepost/internal/report/history"
)

// maxRows bounds a ledger, as agents choose the names of their tools.
const maxRows = 5000

// key names a row. The zero key stands for all that did not fit.
type key struct{ name, server string }

// tally is a row in the making.
type tally struct {
	calls  int
	counts Counts
	waits  histogram
	// person and email are an approver's, whose key is an id.
	person, email string
}

func (t *tally) count(outcome history.Outcome, tooQuick bool) {
	if t.calls++; outcome.Asked() {
		t.counts.add(outcome, tooQuick)
	}
}

func (t *tally) row(k key) Row {
	row := Row{Name: mask.Name(k.name), Server: mask.Name(k.server), Calls: t.calls, Counts: t.counts, Shares: t.counts.shares()}
	switch {
	case k == key{}:
		row.Name = mask.Mark("others")
	case t.person != "":
		row.ID, row.Name = row.Name, mask.Name(t.person)
	}
	if t.waits.count > 0 {
		row.Time = &Time{Median: t.waits.percentile(50).Seconds(), P90: t.waits.percentile(90).Seconds()}
	}
	return row
}

// ledger is a table in the making.
type ledger map[key]*tally

func (l ledger) of(k key) *tally {
	if l[k] == nil && len(l) >= maxRows {
		k = key{}
	}
	if l[k] == nil {
		l[k] = new(tally)
	}
	return l[k]
}

func (l ledger) rows() []Row {
	rows := make([]Row, 0, len(l))
	for k, t := range l {
		rows = append(rows, t.row(k))
	}
	slices.SortFunc(rows, func(a, b Row) int {
		return cmp.Or(b.Asked-a.Asked, b.Calls-a.Calls, cmp.Compare(a.Label(), b.Label()), cmp.Compare(a.ID, b.ID))
	})
	return rows
}

// addApprovers counts each person's own part in a request, and an expiry for
// everyone who could have answered and did not.
func (l ledger) addApprovers(e history.Entry) {
	for _, act := range e.Acts {
		t := l.of(key{name: act.By.ID})
		t.person, t.email = cmp.Or(act.By.Name, t.person, act.By.ID), cmp.Or(strings.ToLower(act.By.Email), t.email)
		t.count(act.Outcome, act.TooQuick)
		t.waits.add(act.After)
	}
	if e.Outcome != history.Expired {
		return
	}
	for _, member := range e.Approvers() {
		barred := !e.Gate.SelfApproval && slices.ContainsFunc(e.Askers(), func(asker string) bool { return strings.EqualFold(string(member), asker) })
		if barred || slices.ContainsFunc(e.Acts, func(act history.Act) bool { return names(member, act) }) {
			continue
		}
		t := l.of(key{name: string(member)})
		if t.count(history.Expired, false); t.person == "" {
			t.person = describe(member)
		}
	}
}

func names(member policy.Member, act history.Act) bool {
	return string(member) == act.By.ID || strings.EqualFold(string(member), act.By.Email)
}

func describe(member policy.Member) string {
	if member.IsUserGroup() {
		return "user group " + string(member)
	}
	return string(member)
}

// joinEmails moves the expiries of an approver whom the config names by email to that person's row.
func (l ledger) joinEmails() {
	for _, t := range l {
		if byEmail := l[key{name: t.email}]; t.email != "" && byEmail != nil {
			for range byEmail.counts.Expired {
				t.count(history.Expired, false)
			}
			delete(l, key{name: t.email})
		}
	}
}
