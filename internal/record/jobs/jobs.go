// Package jobs names the kinds of job. The names are part of the stored format.
package jobs

import (
	"context"
	"slices"
	"time"
)

// The kinds of job, each with what its subject is.
const (
	Timer  = "timer"  // a request: remind, escalate, expire, lapse, or end a lease
	Batch  = "batch"  // a batch: start valid_for after its last decision
	Key    = "key"    // a login or a count of wrong codes that expires, or the review of all personal keys
	Grant  = "grant"  // a request that made or undid a grant, or a grant that ends
	Regate = "regate" // the policy, or the absences: bring open requests into line
	Undo   = "undo"   // a request: offer its undo or, if it is one, run it
	Fold   = "fold"   // a partition's audit log: sign a checkpoint
	Post   = "post"   // a card's subject: post it
	Update = "update" // a card's subject: show the present state
	Notify = "notify" // a request: send its queued notices
	Nudge  = "nudge"  // a person: send their reminders as one DM
	Thread = "thread" // a request: answer the questions under its card, and post its agent's comments
	Digest = "digest" // the digest: post it when its schedule says
	Run    = "run"    // a hosted run: advance it
	Reply  = "reply"  // a hosted run: post its queued replies in its thread

	Call   = "call"   // a hosted run's request: run its tool
	Status = "status" // a hosted run: update its status message
	Cron   = "cron"   // the agents' schedules: start the runs that are due

	Preview = "preview" // a request: fetch the previews that it awaits
	Webhook = "webhook" // a request: tell its agent of its latest decision
	Purge   = "purge"   // a partition: remove what has outlived its retention
	Archive = "archive" // a partition: move what has finished to the database
	Loss    = "loss"    // an event of the service: tell the admins what Redis or the database has lost
	Summary = "summary" // the report's summary: post it when its schedule says

	ServerLogin = "oauth" // a server's login: tell the admins that it has run out
)

// RunsWhenFull reports whether a kind of job starts while Redis is full: it ends requests or keys, shows that, or
// makes room. Any other waits, since it would post or call something and then fail to record that.
func RunsWhenFull(kind string) bool {
	return slices.Contains([]string{Timer, Update, Fold, Archive, Purge, Key}, kind)
}

// UpdateDelay lets a quick tool be approved, claimed and finished with one
// update of its card, since Slack allows few.
const UpdateDelay = 150 * time.Millisecond

// Handler does one kind of job.
type Handler struct {
	Kind    string
	Workers int
	// Delay is how far ahead jobs of this kind are usually scheduled, and so how long after a wake-up to look for them.
	Delay time.Duration
	// Do does the job for a subject, and must be safe to repeat. It returns when
	// to do it again, by the store's clock, or the zero time. After an error the
	// job is retried with back-off, and no sooner than again. Its context ends
	// when another replica has taken the job over.
	Do func(ctx context.Context, subject string) (again time.Time, err error)
	// Paused, if set, reports whether this replica should leave the jobs to the others for now.
	Paused func() bool
	// Started, if set, is told how long after it was due each job started.
	Started func(lag time.Duration)
}

type leaseKey struct{}

// WithLease returns the context for a handler, whose lease can be trusted while held reports true.
func WithLease(ctx context.Context, held func() bool) context.Context {
	return context.WithValue(ctx, leaseKey{}, held)
}

// Held reports whether no other replica can have taken the job over. A process
// that wakes from a pause learns it here at once, and from its context only later.
func Held(ctx context.Context) bool {
	held, leased := ctx.Value(leaseKey{}).(func() bool)
	return ctx.Err() == nil && (!leased || held())
}
