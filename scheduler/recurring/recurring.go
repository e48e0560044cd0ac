// Package recurring does what a cron schedule in the config asks for, on one
// replica at a time, and makes up for a time that downtime has missed.
package recurring

import (
	"cmp"
	"context"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// lookAgain is the longest that a post's job sleeps. During a rollout a replica with
// the old config may take it, and must neither end it nor put it off for a week.
const lookAgain = time.Minute

// Post is a message that goes out on a schedule.
type Post struct {
	Store *store.Store
	// Kind is the kind of its job, and of the record that keeps its place.
	Kind string
	// Grace is how late downtime may make it.
	Grace time.Duration
	// Setting returns today's schedule and channel, or nil if there is none.
	Setting func() *config.Digest
	// Send posts what came due. What it returns is stored, and is the next Occasion's Posted.
	Send func(context.Context, Occasion) (posted string, err error)
}

// Occasion is one time of a post's schedule.
type Occasion struct {
	Due     time.Time
	Channel string
	Posted  string
}

// head says up to when the schedule has been served, and with what.
type head struct {
	Served time.Time `json:"served"`
	Posted string    `json:"posted,omitempty"`
}

// Schedule makes the post follow today's config. Call it at the start and after a reload.
func (p Post) Schedule(ctx context.Context) error {
	if p.Setting() == nil {
		return nil
	}
	id := store.DerivedID(p.Kind, 0)
	return store.Update(ctx, p.Store, id, func(h *head) []store.Job {
		if h.Served.IsZero() {
			h.Served = p.Store.Now()
		}
		return []store.Job{{Kind: p.Kind, Subject: id}}
	})
}

// Serve does the post's job.
func (p Post) Serve(ctx context.Context, id string) (again time.Time, err error) {
	setting, again := p.Setting(), p.Store.Now().Add(lookAgain)
	if setting == nil {
		return again, nil
	}
	var h head
	record, err := p.Store.Load(ctx, id)
	if err = cmp.Or(err, record.Decode(&h)); err != nil {
		return time.Time{}, err
	}
	if oldest := record.Now.Add(-p.Grace); h.Served.Before(oldest) {
		h.Served = oldest
	}
	due, next := Around(setting.Schedule, h.Served, record.Now)
	if !next.IsZero() && next.Before(again) {
		again = next
	}
	if due.IsZero() {
		return again, nil
	}
	posted, err := p.Send(ctx, Occasion{Due: due, Channel: setting.Channel, Posted: h.Posted})
	if err != nil {
		return again, err
	}
	return again, store.Update(ctx, p.Store, id, func(h *head) []store.Job {
		*h = head{Served: record.Now, Posted: posted}
		return nil
	})
}

// Around returns the last time of a schedule that has come since it was served,
// which stands for any before it, and the first that is yet to come. Either may be zero.
func Around(schedule cron.Schedule, served, now time.Time) (due, next time.Time) {
	for next = schedule.Next(served); !next.IsZero() && !next.After(now); next = schedule.Next(next) {
		due = next
	}
	return due, next
}
