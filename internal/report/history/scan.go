// Package history reads past requests for those who learn from them: the
// report, its suggestions and the replay of a policy. It never writes.
package history

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/internal/base/progress"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

const (
	requestKind = "req"
	idsPerPage  = 1024
	// atOnce bounds the requests in memory, each of which may hold megabytes.
	atOnce = 16
)

// Source is the stored requests of one installation.
type Source struct {
	Store *store.Store
	// Meter, which may be nil, counts the requests that were read.
	Meter *progress.Meter
}

// Scan gives visit each request that was made in a period, oldest first. One
// that is damaged or purged is counted and skipped; any other error ends the scan.
func (s Source) Scan(ctx context.Context, period Period, visit func(Entry)) (Coverage, error) {
	coverage := Coverage{Period: period}
	query := store.Query{Indexes: []string{audit.Index}, Limit: idsPerPage}
	if !period.Since.IsZero() {
		query.After.Score = period.Since.Add(time.Millisecond - 1).Truncate(time.Millisecond)
	}
	for page, err := range s.Store.Pages(ctx, query) {
		if err != nil {
			return coverage, err
		}
		var ids []string
		for _, entry := range page {
			if entry.Score.Before(period.Until) && store.IsKind(entry.ID, requestKind) {
				ids = append(ids, entry.ID)
			}
		}
		for some := range slices.Chunk(ids, atOnce) {
			if err := s.visitAll(ctx, some, &coverage, visit); err != nil {
				return coverage, err
			}
		}
		if !page[len(page)-1].Score.Before(period.Until) {
			break
		}
	}
	return coverage, nil
}

// visitAll reads requests side by side, and visits them in order.
func (s Source) visitAll(ctx context.Context, ids []string, coverage *Coverage, visit func(Entry)) error {
	entries, failures := make([]Entry, len(ids)), make([]error, len(ids))
	var reading sync.WaitGroup
	for i, id := range ids {
		reading.Go(func() { entries[i], failures[i] = s.load(ctx, id) })
	}
	reading.Wait()
	for i, err := range failures {
		switch {
		case err == nil:
			coverage.Requests++
			visit(entries[i])
		case purged(err):
			coverage.Purged++
		case errors.Is(err, store.ErrUnreadable):
			coverage.Damaged++
		default:
			return err
		}
	}
	s.Meter.Add(len(ids))
	return nil
}

func (s Source) load(ctx context.Context, id string) (Entry, error) {
	reader := approvals.NewService(s.Store, nil, nil) // reading asks for no people and no settings
	r, err := reader.Recorded(ctx, id)
	if err != nil {
		return Entry{}, err
	}
	if r.Undoes != nil {
		return loadReview(ctx, reader, r)
	}
	if r.AskedAt.IsZero() {
		return Interpret(r, nil), nil
	}
	rows, err := reader.Events(ctx, r)
	if err != nil {
		return Entry{}, err
	}
	return Interpret(r, rows), nil
}

// loadReview reads the call behind an undo too, since a rule may turn on its annotations.
func loadReview(ctx context.Context, reader *approvals.Service, r *approvals.Request) (Entry, error) {
	e := Interpret(r, nil)
	if e.Objection() == "" {
		return e, nil
	}
	switch ran, err := reader.Recorded(ctx, r.Undoes.RequestID); {
	case err == nil:
		e.ranWith = ran.Annotations
	case !purged(err):
		return Entry{}, err
	}
	return e, nil
}

func purged(err error) bool {
	return approvals.CodeOf(err) == approvals.NotFound || errors.Is(err, store.ErrNotFound)
}
