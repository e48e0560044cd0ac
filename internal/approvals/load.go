package approvals

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/gatepost-bot/gatepost/internal/store"
)

// The kinds of id, and the parts of a request.
const (
	requestKind = "req"
	callPart    = "call"
)

func argsPart(revision int) string { return "args:" + strconv.Itoa(revision) }

// load reads a whole request.
func (s *Service) load(ctx context.Context, id string) (*Request, store.Record, error) {
	return s.loadWith(ctx, id, s.store.Load)
}

func (s *Service) loadWith(ctx context.Context, id string, load func(context.Context, string, ...string) (store.Record, error)) (*Request, store.Record, error) {
	if !store.IsKind(id, requestKind) {
		return nil, store.Record{}, notFound("request", id)
	}
	record, err := load(ctx, id, callPart)
	if errors.Is(err, store.ErrNotFound) {
		err = notFound("request", id)
	}
	if err != nil {
		return nil, record, err
	}
	r, err := s.decode(ctx, record)
	return r, record, err
}

// recall returns a request as this replica last saw it, which may be out of date.
func (s *Service) recall(ctx context.Context, id string) (*Request, store.Record, bool) {
	record, kept := s.store.Recall(id, callPart)
	if !kept {
		return nil, record, false
	}
	r, err := s.decode(ctx, record)
	return r, record, err == nil
}

// decode completes a record with the parts that its head names. They never
// change, so a second read cannot disagree with the first.
func (s *Service) decode(ctx context.Context, record store.Record) (r *Request, err error) {
	r = &Request{}
	if err := errors.Join(record.Decode(r), record.DecodePart(callPart, &r.Call)); err != nil {
		return nil, err
	}
	var names []string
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
	return r, err
}
