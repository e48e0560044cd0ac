package approvals

import (
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/jobs"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// The indexes, beside audit.Index. Each can be rebuilt from the records.
const (
	openIndex   = "open"   // the requests that wait for a person, by creation
	grantsIndex = "grants" // the grants in force, by their end
	eventsIndex = "events" // the service's own events, by time
)

func statusIndex(agent string, status Status) string { return "status:" + string(status) + ":" + agent }
func runIndex(agent, run string) string              { return "run:" + store.Name(agent, run) }
func deciderIndex(user string) string                { return "decider:" + user }

// waitingIndex holds the open requests that one set of approvers can decide, by urgency.
func waitingIndex(rule string, stage, level int) string {
	return fmt.Sprintf("waiting:%s:%d:%d", store.Name(rule), stage, level)
}

// footprint is all that hangs on a request outside its record. A commit writes
// the difference between two footprints, so no command can forget an index or a job.
type footprint struct {
	status  Status
	indexes map[string]time.Time
	timer   time.Time
	undo    time.Time
	// post is the subject of the job that the request needs for a card, if it does.
	post    string
	channel string
	look    look
	moved   int
	cards   int
	notices int
	// callback is the event that the agent's webhook was last owed.
	callback int
}

func (r *Request) footprint() footprint {
	f := footprint{
		status: r.Status, indexes: r.indexes(), timer: r.nextTimer(), undo: r.undoDue(),
		channel: r.Gate.Channel, look: r.look(), cards: len(r.Cards), notices: r.Ledger.Notices, callback: r.Callback.Seq,
	}
	if r.NeedsCard() {
		f.post = cardSubject(r.ID, r.Mates)
	}
	for _, card := range r.Cards {
		if card.Moved {
			f.moved++
		}
	}
	return f
}

func (r *Request) indexes() map[string]time.Time {
	indexes := map[string]time.Time{audit.Index: r.CreatedAt, statusIndex(r.Agent, r.Status): r.CreatedAt}
	if r.RunID != "" {
		indexes[runIndex(r.Agent, r.RunID)] = r.CreatedAt
	}
	if r.Ledger.SetAside != "" {
		indexes[setAsideIndex(r.Ledger.SetAside)] = r.CreatedAt
	}
	if r.Open() {
		urgency := r.Deadline
		if r.Status == Unknown || urgency.IsZero() {
			urgency = r.CreatedAt
		}
		indexes[openIndex] = r.CreatedAt
		for _, index := range r.waitingIndexes() {
			indexes[index] = urgency
		}
	}
	if r.Decision != nil && r.Decision.Grant == "" {
		for _, person := range r.Decision.By {
			indexes[deciderIndex(person.ID)] = r.Decision.At
		}
	}
	return indexes
}

// look differs between two states that a card shows differently.
type look struct {
	status                           Status
	gate                             policy.Gate
	votes                            []Vote
	mates                            []string
	revision, stage, level, attempts int
	deadline, validUntil             int64
	unattended                       bool
}

func (r *Request) look() look {
	return look{
		r.Status, r.Gate, append([]Vote(nil), r.Votes...), r.Mates, r.Revision, r.Stage, r.Level, r.Attempts,
		r.Deadline.UnixMilli(), r.ValidUntil.UnixMilli(), r.Unattended(),
	}
}

func (l look) differs(other look) bool {
	return l.status != other.status || !reflect.DeepEqual(l, other)
}

func updateOf(r *Request, card Card, now time.Time) store.Job {
	return store.Job{Kind: jobs.Update, Subject: cardSubject(r.ID, card.Mates), Due: now.Add(jobs.UpdateDelay)}
}

func owe(commit *store.Commit, job store.Job) {
	if !slices.Contains(commit.Jobs, job) {
		commit.Jobs = append(commit.Jobs, job)
	}
}

// since adds to a commit what has changed since was.
func (f footprint) since(was footprint, r *Request, now time.Time, commit *store.Commit) {
	commit.Quiet = was.status != Pending || f.status == Pending // only the end of Pending is waited for
	// It will change again, or be read to update its card.
	commit.Keep = !f.status.Final() || r.Ledger.Rejoin != "" || len(r.Cards) > 0
	commit.Index = map[string]time.Time{}
	for name, score := range f.indexes {
		if old, ok := was.indexes[name]; !ok || !old.Equal(score) {
			commit.Index[name] = score
		}
	}
	for name := range was.indexes {
		if _, ok := f.indexes[name]; !ok {
			commit.Unindex = append(commit.Unindex, name)
		}
	}

	oweNow := func(kind, subject string) { owe(commit, store.Job{Kind: kind, Subject: subject}) }
	if !f.timer.Equal(was.timer) {
		commit.Jobs = append(commit.Jobs, store.Job{Kind: jobs.Timer, Subject: r.ID, Due: f.timer, Cancel: f.timer.IsZero()})
	}
	if f.post != "" && (f.post != was.post || f.channel != was.channel) {
		oweNow(jobs.Post, f.post)
	}
	if f.look.differs(was.look) || f.moved != was.moved {
		for _, card := range r.Cards {
			owe(commit, updateOf(r, card, now))
		}
	}
	if len(r.Notices) > 0 && (f.notices != was.notices || f.cards != was.cards) {
		oweNow(jobs.Notify, r.ID)
	}
	if f.callback != was.callback {
		oweNow(jobs.Webhook, r.ID)
	}
	if f.status == was.status {
		return
	}
	if !f.undo.IsZero() {
		commit.Jobs = append(commit.Jobs, store.Job{Kind: jobs.Undo, Subject: r.ID, Due: f.undo})
	}
	if r.BatchID != "" && f.status != Pending && (was.status == Pending || was.status == "") {
		oweNow(jobs.Batch, r.BatchID)
	}
	// The host makes and claims its own requests, so it needs no word of those steps.
	if r.Hosted && was.status != "" && f.status != Running {
		oweNow(jobs.Run, r.RunID)
	}
}
