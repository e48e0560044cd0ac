package approvals

import (
	"bytes"
	"slices"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// The actors that are not people.
var (
	byPolicy    = audit.Actor{ID: "policy"}
	byScheduler = audit.Actor{ID: "scheduler"}
	byOperator  = audit.Actor{ID: "operator"}
	byGatepost  = audit.Actor{ID: "gatepost"}
)

// transition is one change to a request in the making. Commands change r and
// add rows; finish derives the indexes and jobs from the difference.
type transition struct {
	r       *Request
	now     time.Time
	policy  *policy.Policy
	roster  *roster
	verdict verdict

	head   store.Encoded // the head as it was read
	was    footprint     // and what hung on it then
	rows   []audit.Row
	commit store.Commit
}

// begin starts a transition at read.Now. For a request that is not stored, read has nothing else.
func begin(r *Request, read store.Record, p *policy.Policy, ro *roster) *transition {
	t := &transition{r: r, now: read.Now, policy: p, roster: ro}
	t.commit = store.Commit{ID: r.ID, Version: read.Version, Parts: map[string][]byte{}}
	switch {
	case read.Decoded != nil:
		t.head, t.was = read.Head(), r.footprint()
	case read.Version > 0:
		t.head, t.was = mustJSON(r), r.footprint() // another release may have spelled it otherwise
	}
	return t
}

// finish returns the commit, if there is anything to write.
func (t *transition) finish() (commit store.Commit, changed bool, err error) {
	if err := t.r.Ledger.Append(&t.commit, t.now, t.rows...); err != nil {
		return commit, false, err
	}
	head := store.Encoded(mustJSON(t.r))
	if len(t.commit.Jobs) == 0 && bytes.Equal(t.head, head) {
		return commit, false, nil
	}
	t.r.footprint().since(t.was, t.r, t.now, &t.commit)
	if t.commit.Head = head; t.commit.Keep {
		t.commit.Decoded = t.r.clone()
	}
	return t.commit, true, nil
}

// mustJSON encodes this package's own plain structs, which cannot fail.
func mustJSON(v any) []byte {
	data, err := jsonarg.Marshal(v)
	if err != nil {
		panic(err)
	}
	return data
}

// agent is who makes and runs the request.
func (t *transition) agent() audit.Actor {
	if t.r.Undoes != nil {
		return byGatepost
	}
	return audit.Actor{ID: "agent:" + t.r.Agent}
}

// record adds an audit row. Call it after the change that it describes.
func (t *transition) record(kind string, actor audit.Actor, row audit.Row) {
	row.Type, row.Actor = kind, actor
	row.Rule, row.Status, row.Revision = t.r.Gate.Rule, string(t.r.Status), t.r.Revision
	t.rows = append(t.rows, row)
}

// become changes the status, and drops the notices that only made sense in the old one.
func (t *transition) become(status Status) {
	t.r.Status, t.r.Note = status, ""
	t.r.Notices = slices.DeleteFunc(t.r.Notices, func(n Notice) bool { return n.Kind != NoticeOutcome })
	if t.r.UndoFailed() {
		t.owe(NoticeUndoFailed)
	}
}

// decide ends the pending state. It is the one place that writes a decided row.
func (t *transition) decide(status Status, actor audit.Actor, decision Decision) {
	r := t.r
	decision.At = t.now
	r.Decision = &decision
	t.become(status)
	if status == Approved && r.BatchID == "" {
		r.ValidUntil = t.now.Add(r.Gate.ValidFor)
	}
	row := audit.Row{Decision: string(decision.Type), Message: decision.Message, Grant: decision.Grant, PolicyHash: r.PolicyHash}
	for _, person := range decision.By {
		row.By = append(row.By, person.actor())
	}
	t.record("decided", actor, row)
	t.tellRequester()
}

// tellRequester owes the requester the news, unless nobody was asked, or they
// hear it from the agent in its thread. That a call is kept is no news.
func (t *transition) tellRequester() {
	r := t.r
	if r.Undoes != nil && (r.Status == Rejected || r.Status == Expired) {
		return
	}
	if r.Requester != "" && !r.AskedAt.IsZero() && r.Thread == (Message{}) {
		t.owe(NoticeOutcome)
	}
}

// owe adds a notice. One of the same kind that is still unsent makes way for it.
func (t *transition) owe(kind NoticeKind) {
	r := t.r
	r.Ledger.Notices++
	r.Notices = slices.DeleteFunc(r.Notices, func(n Notice) bool { return n.Kind == kind })
	r.Notices = append(r.Notices, Notice{Seq: r.Ledger.Notices, Kind: kind})
}
