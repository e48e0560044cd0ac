package approvals

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/base/admit"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// The kinds of id, and the parts of a request.
const (
	requestKind = audit.RequestKind
	callPart    = "call"
)

func argsPart(revision int) string { return "args:" + strconv.Itoa(revision) }

// load reads a whole request.
func (s *Service) load(ctx context.Context, id string) (*request.Request, store.Record, error) {
	if !store.IsKind(id, requestKind) {
		return nil, store.Record{}, notFound("request", id)
	}
	record, err := s.store.LoadIfChanged(ctx, id, callPart)
	if errors.Is(err, store.ErrNotFound) {
		err = notFound("request", id)
	}
	if err != nil {
		return nil, record, err
	}
	if cached, ok := record.Decoded.(*request.Request); ok {
		return cached.Clone(), record, nil
	}
	r, err := s.decode(ctx, record)
	if errors.Is(err, store.ErrNotFound) { // it was purged or lost between the two reads
		err = notFound("request", id)
	}
	return r, record, err
}

// cached returns a request as this replica last committed it, or nil. It may be out of date, and must not be changed.
func (s *Service) cached(id string) (*request.Request, store.Record) {
	record, _ := s.store.Cached(id)
	r, _ := record.Decoded.(*request.Request)
	return r, record
}

// decode completes a record with the parts that its head names. They never
// change, so a second read cannot disagree with the first.
func (s *Service) decode(ctx context.Context, record store.Record) (r *request.Request, err error) {
	r = &request.Request{}
	if err := errors.Join(record.Decode(r), record.DecodePart(callPart, &r.Call)); err != nil {
		return nil, err
	}
	if r.Erased() { // its parts may have yet to be destroyed
		r.Call = r.WithoutContents()
		return r, nil
	}
	names := evidenceParts(r)
	if r.Revision > 1 {
		names = append(names, argsPart(r.Revision))
	}
	if r.Ledger.Output != "" {
		names = append(names, r.Ledger.Output)
	}
	if slices.ContainsFunc(names, func(name string) bool { return record.Parts[name] == nil }) {
		record, err = s.store.Load(ctx, r.ID, names...)
	}
	if err == nil && r.Revision > 1 {
		r.Edited, err = record.Part(argsPart(r.Revision))
	}
	if err == nil && r.Ledger.Output != "" {
		r.Output, err = record.Part(r.Ledger.Output)
	}
	if err == nil {
		err = decodeEvidence(r, record)
	}
	return r, err
}

// GetStored returns a request as it is stored. Unlike Get it applies no deadline, so it never
// writes. In a backup that awaits its restore, a deadline would declare that the call never ran.
func (s *Service) GetStored(ctx context.Context, id string) (*request.Request, error) {
	r, _, err := s.load(ctx, id)
	return r, err
}

// Get returns a request, with any deadline that has passed applied.
func (s *Service) Get(ctx context.Context, id string) (*request.Request, error) {
	return s.get(ctx, id, func(*request.Request) bool { return false })
}

// GetReplicated is Get for telling others of a request. It waits for Redis's replicas, so no failover undoes what it returns.
func (s *Service) GetReplicated(ctx context.Context, id string) (*request.Request, error) {
	return s.get(ctx, id, func(*request.Request) bool { return true })
}

// GetForAgent is Get for an agent, to which another's request does not exist. An agent acts
// on any status but pending, so for those it waits for Redis's replicas.
func (s *Service) GetForAgent(ctx context.Context, agent, id string) (*request.Request, error) {
	r, err := s.get(ctx, id, func(r *request.Request) bool { return r.Agent == agent && r.Status != request.Pending })
	if err == nil && !s.belongsTo(r, agent) {
		return nil, notFound("request", id)
	}
	return r, err
}

func (s *Service) get(ctx context.Context, id string, needsConfirming func(*request.Request) bool) (*request.Request, error) {
	r, record, err := s.load(ctx, id)
	if err != nil {
		return nil, err
	}
	if deadline := r.Expiry(); !deadline.IsZero() && !record.Now.Before(deadline) {
		return s.catchUp(ctx, id)
	}
	if needsConfirming(r) {
		if err := s.store.Confirm(ctx, record); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// Wait returns an agent's request as soon as it is not pending, or as it stands when until closes or
// a person asks a question. One that was asked before ends no wait, so a caller that ignores it does not spin.
func (s *Service) Wait(ctx context.Context, agent, id string, until <-chan struct{}) (*request.Request, error) {
	return s.waitFor(ctx, agent, id, until, func(*request.Request) bool { return false })
}

// waitFor is Wait, which also ends when the pending request has news.
func (s *Service) waitFor(ctx context.Context, agent, id string, until <-chan struct{}, hasNews func(*request.Request) bool) (*request.Request, error) {
	changed, stop := s.store.Watch(id)
	defer stop()
	for last, questions := false, request.MaxComments; ; {
		r, err := s.GetForAgent(ctx, agent, id)
		if err != nil || r.Status != request.Pending || last || r.Questions() > questions || hasNews(r) {
			return r, err
		}
		questions = r.Questions()
		resume := admit.Yield(ctx)
		select {
		case <-changed:
		case <-until:
			last = true
		case <-ctx.Done():
		}
		if err := cmp.Or(resume(), ctx.Err()); err != nil {
			return nil, err
		}
		// An approval in this replica's cache is newer than the read above, and has reached Redis's replicas.
		if r, _ := s.cached(id); r != nil && r.Status == request.Approved {
			return r.Clone(), nil
		}
	}
}

// Events returns a request's audit rows, after checking their chain.
func (s *Service) Events(ctx context.Context, r *request.Request) ([]audit.Row, error) {
	return chainOf(r).Load(ctx, s.store, r.ID)
}
