package approvals

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/internal/base/admit"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// Get returns a request, with any deadline that has passed applied.
func (s *Service) Get(ctx context.Context, id string) (*Request, error) {
	return s.get(ctx, id, func(*Request) bool { return false })
}

// Confirmed is Get for telling others of a request: no failover of Redis undoes what it returns.
func (s *Service) Confirmed(ctx context.Context, id string) (*Request, error) {
	return s.get(ctx, id, func(*Request) bool { return true })
}

func (s *Service) get(ctx context.Context, id string, needsConfirming func(*Request) bool) (*Request, error) {
	r, record, err := s.load(ctx, id)
	if err != nil {
		return nil, err
	}
	if deadline := r.hardDeadline(); !deadline.IsZero() && !record.Now.Before(deadline) {
		return s.catchUp(ctx, id)
	}
	if needsConfirming(r) {
		if err := s.store.Confirm(ctx, record); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// Wait returns an agent's request as soon as it is not pending, or as it stands when until closes.
func (s *Service) Wait(ctx context.Context, agent, id string, until <-chan struct{}) (*Request, error) {
	changed, stop := s.store.Watch(id)
	defer stop()
	for last := false; ; {
		if r, err := s.Own(ctx, agent, id); err != nil || r.Status != Pending || last {
			return r, err
		}
		resume := admit.StepAside(ctx)
		select {
		case <-changed:
		case <-until:
			last = true
		case <-ctx.Done():
		}
		if err := cmp.Or(resume(), ctx.Err()); err != nil {
			return nil, err
		}
		// An approval that this replica remembers is newer than the read above, and its commit was confirmed.
		if r, _, ok := s.recall(id); ok && r.Status == Approved {
			return r, nil
		}
	}
}

// Own is Get for an agent, to which another's request does not exist. An agent
// acts on anything but pending, so that is confirmed.
func (s *Service) Own(ctx context.Context, agent, id string) (*Request, error) {
	r, err := s.get(ctx, id, func(r *Request) bool { return r.Agent == agent && r.Status != Pending })
	if err == nil && r.Agent != agent {
		return nil, notFound("request", id)
	}
	return r, err
}

// Events returns a request's audit rows, after checking their chain.
func (s *Service) Events(ctx context.Context, r *Request) ([]audit.Row, error) {
	record, err := s.store.Load(ctx, r.ID, r.Ledger.Parts()...)
	if err != nil {
		return nil, err
	}
	return r.Ledger.Read(record)
}

// Filter selects a page of one agent's requests, newest first.
type Filter struct {
	Agent  string
	Status Status // optional
	RunID  string // optional
	Cursor string // from the previous page
	Limit  int
}

// List returns a page, and the cursor of the next one unless this is the last.
func (s *Service) List(ctx context.Context, filter Filter) (requests []*Request, next string, err error) {
	if filter.Status != "" && !slices.Contains(Statuses(), filter.Status) {
		return nil, "", invalid("status", fmt.Sprintf("must be one of %v", Statuses()))
	}
	query := store.Query{Descending: true, Limit: filter.Limit + 1}
	if query.After, err = parseCursor(filter.Cursor); err != nil {
		return nil, "", err
	}
	for _, status := range Statuses() {
		if filter.Status == "" || filter.Status == status {
			query.Indexes = append(query.Indexes, statusIndex(filter.Agent, status))
		}
	}
	if filter.RunID != "" {
		query.Indexes = []string{runIndex(filter.Agent, filter.RunID)}
	}
	entries, err := s.store.List(ctx, query)
	if err != nil {
		return nil, "", err
	}
	more := len(entries) > filter.Limit
	entries = slices.Compact(entries[:min(len(entries), filter.Limit)]) // a request that changed status between two of the reads is in both
	size := 0
	for i, entry := range entries {
		found, err := s.loadAll(ctx, []store.Entry{entry})
		if err != nil {
			return nil, "", err
		}
		for _, r := range found {
			if filter.Status == "" || r.Status == filter.Status {
				requests, size = append(requests, r), size+r.Size()
			}
		}
		if last := i == len(entries)-1; last && more || !last && size > maxPageBytes {
			return requests, fmt.Sprintf("%d.%s", entry.Score.UnixMilli(), entry.ID), nil
		}
	}
	return requests, "", nil
}

// A page of large requests ends early.
const maxPageBytes = 4 << 20

func parseCursor(cursor string) (store.Entry, error) {
	if cursor == "" {
		return store.Entry{}, nil
	}
	score, id, _ := strings.Cut(cursor, ".")
	milliseconds, err := strconv.ParseInt(score, 10, 64)
	if err != nil || !store.IsKind(id, requestKind) {
		return store.Entry{}, invalid("cursor", "must be the next_cursor of an earlier page")
	}
	return store.Entry{ID: id, Score: time.UnixMilli(milliseconds)}, nil
}

// loadAll reads the requests of a listing. One that is unreadable spoils only its own page of detail.
func (s *Service) loadAll(ctx context.Context, entries []store.Entry) ([]*Request, error) {
	var requests []*Request
	for _, entry := range entries {
		r, err := s.Get(ctx, entry.ID)
		switch {
		case err == nil:
			requests = append(requests, r)
		case !skippable(err):
			return nil, err
		case errors.Is(err, store.ErrUnreadable):
			s.log.Warn("a listing leaves out a request", "error", err)
		}
	}
	return requests, nil
}

// skippable reports whether an error concerns one record alone.
func skippable(err error) bool { return CodeOf(err) == NotFound || errors.Is(err, store.ErrUnreadable) }

func (s *Service) listed(ctx context.Context, query store.Query) ([]*Request, error) {
	entries, err := s.store.List(ctx, query)
	if err != nil {
		return nil, err
	}
	return s.loadAll(ctx, entries)
}

// Waiting returns the oldest requests that wait for a person, and how many do.
func (s *Service) Waiting(ctx context.Context, limit int) (oldest []*Request, total int, err error) {
	if total, err = s.store.Count(ctx, openIndex); err == nil {
		oldest, err = s.listed(ctx, store.Query{Indexes: []string{openIndex}, Limit: limit})
	}
	return oldest, total, err
}
