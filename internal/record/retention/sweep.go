package retention

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/jobs"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

const (
	sweepKind = "purge"
	runKind   = "run"
	// pageSize bounds one step, so that a shutdown or another partition waits for no more.
	pageSize = 200
	// settleTime is how long after its time in an index a record may still arrive there.
	settleTime = 10 * time.Minute
)

var (
	classes = []Class{Allowed, Decided, Transcripts, Held}
	queues  = []string{Allowed.queue(), Decided.queue(), Transcripts.queue(), Held.queue()}
)

func (c Class) queue() string { return "retain:" + string(c) }

// Sweeper purges. Any number of them may share one store.
type Sweeper struct {
	Store *store.Store
	// Windows returns today's retention.
	Windows func() config.Retention
	// Runs examines hosted runs, and Others every other record.
	Runs, Others Examiner
	Log          *slog.Logger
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
		if err := w.Store.Schedule(ctx, store.Job{Kind: jobs.Purge, Subject: subject, Due: w.nextSweep(), KeepEarlier: true}); err != nil {
			return err
		}
	}
	return nil
}

func (w *Sweeper) nextSweep() time.Time {
	return w.Store.Now().Add(min(max(Held.window(w.Windows())/10, time.Second), time.Minute))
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
		step.follow(ctx, audit.Index, min(step.windows.Allowed, step.windows.Decided), &is.Audited),
		step.follow(ctx, RunsIndex, step.windows.Transcripts, &is.Runs),
	)
	for _, class := range classes {
		_, failure := step.page(ctx, class.queue(), class.window(step.windows), position{})
		err = errors.Join(err, failure)
	}
	if err == nil && !step.more {
		is.Audited.rewind(step.now)
		is.Runs.rewind(step.now)
	}
	if is != was {
		err = errors.Join(err, w.Store.Commit(ctx, store.Commit{ID: subject, Version: version, Head: is}))
	}
	if step.more || err != nil {
		return step.now, err
	}
	return w.nextSweep(), nil
}

// rewind leaves room for latecomers. That matters only under a window of minutes.
func (p *position) rewind(now time.Time) {
	if settled := now.Add(-settleTime); p.At.After(settled) {
		*p = position{At: settled}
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

// step is one turn of a partition's sweep.
type step struct {
	*Sweeper
	partition store.Partition
	windows   config.Retention
	now       time.Time
	more      bool
}

func (s *step) follow(ctx context.Context, index string, age time.Duration, cursor *position) (err error) {
	*cursor, err = s.page(ctx, index, age, *cursor)
	return err
}

// page settles the entries after a position that are old enough, and returns how far it got.
func (s *step) page(ctx context.Context, index string, age time.Duration, at position) (position, error) {
	entries, err := s.Store.List(ctx, store.Query{
		Indexes: []string{index}, Within: []store.Partition{s.partition}, After: store.Entry{ID: at.ID, Score: at.At}, Limit: pageSize,
	})
	for _, entry := range entries {
		if entry.Score.Add(age).After(s.now) {
			return at, nil
		}
		if _, malformed := store.PartitionOf(entry.ID); malformed != nil {
			continue
		}
		if err := s.settle(ctx, entry.ID); err != nil {
			return at, err
		}
		at = position{ID: entry.ID, At: entry.Score}
	}
	s.more = s.more || len(entries) == pageSize
	return at, err
}

// settle purges what is due of a record, and files the rest for its time.
func (s *step) settle(ctx context.Context, id string) error {
	for {
		standing, err := s.examine(ctx, id)
		if err == nil && standing.Class != Held {
			if standing.Since.Add(standing.Class.window(s.windows)).After(s.now) {
				return s.Store.Refile(ctx, id, queues, standing.Class.queue(), standing.Since)
			}
			if err = s.purge(ctx, id, standing); err == nil || errors.Is(err, store.ErrConflict) {
				continue
			}
		}
		switch {
		case errors.Is(err, store.ErrNotFound):
			return s.Store.Refile(ctx, id, queues, "", time.Time{})
		case errors.Is(err, store.ErrUnreadable):
			s.Log.Warn("a record is kept past its retention, because it or one that needs it cannot be read", "record", id, "error", err)
		case err != nil && !errors.Is(err, ErrHeld):
			return err
		}
		return s.Store.Refile(ctx, id, queues, Held.queue(), s.now)
	}
}

func (s *step) examine(ctx context.Context, id string) (Standing, error) {
	if store.IsKind(id, runKind) {
		return s.Runs(ctx, id)
	}
	return s.Others(ctx, id)
}

func (s *step) purge(ctx context.Context, id string, standing Standing) error {
	if standing.Run != "" {
		run, err := s.Runs(ctx, standing.Run)
		if run.Class == Held || slices.Contains(run.Awaits, id) {
			return ErrHeld
		}
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
	}
	return standing.Purge(ctx)
}
