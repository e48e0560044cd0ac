package approvals

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"

	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// The kinds of id, and the parts of a request.
const (
	requestKind = "req"
	callPart    = "call"
)

func argsPart(revision int) string { return "args:" + strconv.Itoa(revision) }

// load reads a whole request.
func (s *Service) load(ctx context.Context, id string) (*Request, store.Record, error) {
	if !store.IsKind(id, requestKind) {
		return nil, store.Record{}, notFound("request", id)
	}
	record, err := s.store.Refresh(ctx, id, callPart)
	if errors.Is(err, store.ErrNotFound) {
		err = notFound("request", id)
	}
	if err != nil {
		return nil, record, err
	}
	if kept, ok := record.Decoded.(*Request); ok {
		return kept.clone(), record, nil
	}
	r, err := s.decode(ctx, record)
	return r, record, err
}

// recall returns a request as this replica last committed it, which may be out of date.
func (s *Service) recall(id string) (*Request, store.Record, bool) {
	record, _ := s.store.Recall(id)
	if kept, ok := record.Decoded.(*Request); ok {
		return kept.clone(), record, true
	}
	return nil, record, false
}

// clone shares only what is never changed in place: the call, the gate, raw JSON and lists of ids.
func (r *Request) clone() *Request {
	c := *r
	c.Editors, c.Votes, c.Cards, c.Notices = slices.Clone(r.Editors), slices.Clone(r.Votes), slices.Clone(r.Cards), slices.Clone(r.Notices)
	c.Decision, c.Claim, c.Result = copyOf(r.Decision), copyOf(r.Claim), copyOf(r.Result)
	c.Ledger.Spent = maps.Clone(r.Ledger.Spent)
	return &c
}

func copyOf[T any](value *T) *T {
	if value == nil {
		return nil
	}
	return new(*value)
}

// Size is about how many bytes of memory the request holds.
func (r *Request) Size() int {
	const fixed = 2 << 10
	size := fixed + len(r.Args) + len(r.Edited) + len(r.Output) + len(r.Schema) + len(r.Context) + len(r.Annotations) + len(r.Meta) + len(r.Reason)
	for _, text := range r.Origin.Read {
		size += len(text)
	}
	if r.Undoes != nil {
		size += len(r.Undoes.Args) + len(r.Undoes.Output)
	}
	return size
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
