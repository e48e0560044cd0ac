// Package retention removes what has outlived its window.
//
// Making a request writes nothing for retention. Instead, each partition's sweep
// follows the indexes by creation with a cursor, and so meets each record once,
// when it is as old as its shortest window. A record that must stay longer is
// filed in a queue by the time from which its window counts. No deadline is
// stored, so a changed window applies at once to all that is there.
package retention

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/jobs"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// KeyWindow is for how long after a purge, at least, the record's idempotency key is still refused.
const KeyWindow = 30 * 24 * time.Hour

// RunsIndex holds every run, by creation.
const RunsIndex = store.RunsIndex

// TokensKind is the kind of the records that count hosted agents' tokens.
const TokensKind = "tokens"

// Class is the config key whose window applies to a record.
type Class string

// The classes.
const (
	Allowed     Class = "allowed"
	Decided     Class = "decided"
	Transcripts Class = "transcripts"
	// Held is for what is unfinished, and has no window yet.
	Held Class = "held"
)

// window is how long a class is kept. For Held, it is the time until the next look.
func (c Class) window(windows config.Retention) time.Duration {
	switch c {
	case Allowed:
		return windows.Allowed
	case Decided:
		return windows.Decided
	case Transcripts:
		return windows.Transcripts
	default:
		return min(windows.Allowed, windows.Decided, windows.Transcripts, 24*time.Hour)
	}
}

// ErrHeld is how a purge says that something unfinished still needs the record.
var ErrHeld = errors.New("something unfinished needs the record")

// Assessment is what the package that owns a record says about how long to keep it.
type Assessment struct {
	Class Class
	// Since is when its window began.
	Since time.Time
	// Run is the hosted run that the record belongs to. The record stays while that run is Held, or Awaits it.
	Run string
	// Awaits are the requests that a run which has ended would read if it were set going again.
	Awaits []string
	// Purge removes the record as it was examined, or that part of it which Class
	// covers. It returns store.ErrConflict if the record has changed.
	Purge func(context.Context) error
}

// Examiner returns a record's assessment, or store.ErrNotFound.
type Examiner func(ctx context.Context, id string) (Assessment, error)

const (
	sweepKind = "purge"
	runKind   = "run"
	// pageSize bounds one step, so that a shutdown or another partition waits for no more.
	pageSize = 200
	// maxLateness is how long after its time in an index a record may still arrive there.
	maxLateness = 10 * time.Minute
)

var (
	classes = []Class{Allowed, Decided, Transcripts, Held}
	queues  = lists.Map(classes, Class.queue)
)

func (c Class) queue() string { return "retain:" + string(c) }

// File queues a record for the sweep that comes once the class's window has passed since a time.
// A record that is in no index by creation is met only this way.
func (c Class) File(ctx context.Context, s *store.Store, id string, since time.Time) error {
	return s.MoveToIndex(ctx, id, queues, c.queue(), since)
}

// Sweeper purges. Any number of them may share one store.
type Sweeper struct {
	Store *store.Store
	// Windows returns today's retention.
	Windows func() config.Retention
	// Runs examines hosted runs, Tokens the counts of their tokens, and Others every other record.
	Runs, Tokens, Others Examiner
	Log                  *slog.Logger
}

// Job is the handler of the sweeps.
func (w *Sweeper) Job() jobs.Handler {
	return jobs.Handler{Kind: jobs.Purge, Workers: 2, Do: func(ctx context.Context, subject string) (time.Time, error) {
		if subject == namesID {
			return w.sweepNames(ctx)
		}
		return w.sweep(ctx, subject)
	}}
}

// Subjects are those of the sweeps' jobs.
func Subjects() (subjects []string) {
	for p := range store.Partition(store.Partitions) {
		subjects = append(subjects, store.DerivedID(sweepKind, p))
	}
	return append(subjects, namesID)
}

// Schedule starts the sweeps. Call it at the start and after a reload.
func (w *Sweeper) Schedule(ctx context.Context) error {
	for _, subject := range Subjects() {
		p, _ := store.PartitionOf(subject) // each is an id
		if err := w.Store.Schedule(ctx, store.Job{Kind: jobs.Purge, Subject: subject, Due: w.nextSweep(p), KeepEarlier: true}); err != nil {
			return err
		}
	}
	return nil
}

// nextSweep spreads the partitions' turns evenly over a tenth of the shortest window, or at most five minutes.
func (w *Sweeper) nextSweep(p store.Partition) time.Time {
	period := min(max(Held.window(w.Windows())/10, time.Second), 5*time.Minute)
	offset := period / store.Partitions * time.Duration(p)
	return w.Store.Now().Add(-offset).Truncate(period).Add(period + offset)
}

// position is the last entry of an index that a sweep has dealt with.
type position struct {
	ID string    `json:"id,omitempty"`
	At time.Time `json:"at,omitzero"`
}

// cursors are a partition's sweep as it is stored.
type cursors struct {
	Audited position `json:"audited,omitzero"`
	Runs    position `json:"runs,omitzero"`
}

// sweep deals with a page of each index and queue, and comes back at once if one was full.
func (w *Sweeper) sweep(ctx context.Context, subject string) (again time.Time, err error) {
	p, err := store.PartitionOf(subject)
	if err != nil {
		return again, err
	}
	var was cursors
	version, err := w.loadState(ctx, subject, &was)
	if err != nil {
		return again, err
	}
	step, is := step{Sweeper: w, partition: p, windows: w.Windows(), now: w.Store.Now()}, was
	err = errors.Join(
		step.page(ctx, audit.Index, min(step.windows.Allowed, step.windows.Decided), &is.Audited),
		step.page(ctx, RunsIndex, step.windows.Transcripts, &is.Runs),
	)
	for _, class := range classes {
		err = errors.Join(err, step.page(ctx, class.queue(), class.window(step.windows), &position{}))
	}
	if db, _ := w.Store.Database(); err == nil && db != nil && !step.more {
		step.more, err = w.Store.ForgetPurged(ctx, p, KeyWindow)
	}
	if err == nil && !step.more {
		step.more, err = audit.Shorten(ctx, w.Store, p, max(step.windows.Allowed, step.windows.Decided))
	}
	if err == nil && !step.more {
		is.Audited.rewind(step.now)
		is.Runs.rewind(step.now)
	}
	if is != was {
		err = errors.Join(err, w.Store.Commit(ctx, store.Commit{ID: subject, Version: version, Head: is, Harmless: true, EvenIfFull: true}))
	}
	if step.more || err != nil {
		return step.now, err
	}
	return w.nextSweep(p), nil
}

// rewind moves the position back, so that the next sweep meets records that reach the index
// late. That matters only if the retention window is shorter than maxLateness.
func (p *position) rewind(now time.Time) {
	if limit := now.Add(-maxLateness); p.At.After(limit) {
		*p = position{At: limit}
	}
}

// loadState reads a sweep's own record. One that is damaged starts over, which costs only time.
func (w *Sweeper) loadState(ctx context.Context, id string, state any) (version int64, err error) {
	outlines, err := w.Store.Outlines(ctx, id)
	if err != nil {
		return 0, err
	}
	if outlines[0].Err == nil {
		_ = outlines[0].Decode(state)
	}
	return outlines[0].Version, nil
}

// step is one run of a partition's sweep job.
type step struct {
	*Sweeper
	partition store.Partition
	windows   config.Retention
	now       time.Time
	more      bool
}

// page deals with the entries after a position that are old enough, and moves the position past them.
func (s *step) page(ctx context.Context, index string, age time.Duration, at *position) error {
	entries, err := s.Store.List(ctx, store.Query{
		Indexes: []string{index}, Within: []store.Partition{s.partition}, After: store.Entry{ID: at.ID, Score: at.At}, Limit: pageSize, Archived: true,
	})
	for _, entry := range entries {
		if entry.Score.Add(age).After(s.now) {
			return nil
		}
		if _, malformed := store.PartitionOf(entry.ID); malformed != nil {
			continue
		}
		if err := s.purgeOrQueue(ctx, entry.ID); err != nil {
			return err
		}
		*at = position{ID: entry.ID, At: entry.Score}
	}
	s.more = s.more || len(entries) == pageSize
	return err
}

// purgeOrQueue purges what is due of a record, and files the rest for its time.
func (s *step) purgeOrQueue(ctx context.Context, id string) error {
	examine := s.Others
	if store.IsKind(id, runKind) {
		examine = s.Runs
	} else if store.IsKind(id, TokensKind) {
		examine = s.Tokens
	}
	for {
		assessment, err := examine(ctx, id)
		if err == nil && assessment.Class != Held {
			if assessment.Since.Add(assessment.Class.window(s.windows)).After(s.now) {
				return assessment.Class.File(ctx, s.Store, id, assessment.Since)
			}
			if err = s.purge(ctx, id, assessment); err == nil || errors.Is(err, store.ErrConflict) {
				continue
			}
		}
		switch {
		case errors.Is(err, store.ErrNotFound):
			return s.Store.MoveToIndex(ctx, id, queues, "", time.Time{})
		case errors.Is(err, store.ErrUnreadable):
			s.Log.Warn("a record is kept past its retention, because it or one that needs it cannot be read", "record", id, "error", err)
		case err != nil && !errors.Is(err, ErrHeld):
			return err
		}
		return Held.File(ctx, s.Store, id, s.now)
	}
}

func (s *step) purge(ctx context.Context, id string, assessment Assessment) error {
	if assessment.Run != "" {
		run, err := s.Runs(ctx, assessment.Run)
		if run.Class == Held || slices.Contains(run.Awaits, id) {
			return ErrHeld
		}
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
	}
	return assessment.Purge(ctx)
}

const (
	// namesEvery is the time between two passes. They scan all keys, so they are rare.
	namesEvery = 7 * 24 * time.Hour
	// scansPerStep bounds one step of a pass, and namesPause leaves Redis to others between two.
	scansPerStep = 20
	namesPause   = time.Second
)

var namesID = store.DerivedID(sweepKind, 0, "names")

// namesPass is the search for the idempotency keys of purged records, as it is stored.
type namesPass struct {
	Cursor store.NameCursor `json:"cursor,omitzero"`
	// Ended is when the last pass finished.
	Ended time.Time `json:"ended,omitzero"`
}

// sweepNames sets an expiry on the idempotency keys of purged records. Until a key expires, a repeat is refused.
func (w *Sweeper) sweepNames(ctx context.Context) (again time.Time, err error) {
	var pass namesPass
	version, err := w.loadState(ctx, namesID, &pass)
	if due := pass.Ended.Add(namesEvery); err != nil || due.After(w.Store.Now()) {
		return due, err
	}
	again = w.Store.Now().Add(namesPause)
	for range scansPerStep {
		if pass.Cursor, err = w.Store.ExpireOrphanNames(ctx, pass.Cursor, KeyWindow); err != nil {
			return again, err
		}
		if pass.Cursor == (store.NameCursor{}) {
			pass.Ended = w.Store.Now()
			break
		}
	}
	return again, w.Store.Commit(ctx, store.Commit{ID: namesID, Version: version, Head: pass, Harmless: true, EvenIfFull: true})
}
