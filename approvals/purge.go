package approvals

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/gatepost-bot/gatepost/internal/record/jobs"
	"github.com/gatepost-bot/gatepost/internal/record/retention"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// Retention tells the sweep how long a request, a grant or one of the service's
// own events is kept, and how it is purged.
func (s *Service) Retention(ctx context.Context, id string) (retention.Standing, error) {
	if store.IsKind(id, requestKind) {
		return s.requestStanding(ctx, id)
	}
	record, err := s.store.Load(ctx, id)
	if err != nil {
		return retention.Standing{}, err
	}
	var head grantHead // of which an event has only the chain
	if err := record.Decode(&head); err != nil {
		return retention.Standing{}, err
	}
	since, err := head.Chain.LastAt(ctx, s.store, id)
	removal := store.Purge{ID: id, Version: record.Version, Unindex: []string{eventsIndex}}
	if store.IsKind(id, grantKind) {
		removal.Unindex, removal.Jobs = []string{grantsIndex, head.Likeness}, jobsOf(id, jobs.Grant)
		if since.Before(head.Until) {
			since = head.Until
		}
	}
	return retention.Standing{Class: retention.Decided, Since: since, Purge: func(ctx context.Context) error {
		if head.Revoked {
			if err := s.store.LowerGuard(ctx, revokedGuard(id)); err != nil {
				return err
			}
		}
		return head.Chain.Purge(ctx, s.store, removal, string(retention.Decided))
	}}, err
}

func (s *Service) requestStanding(ctx context.Context, id string) (standing retention.Standing, err error) {
	r, record, err := s.load(ctx, id)
	switch {
	case CodeOf(err) == NotFound:
		return standing, store.ErrNotFound
	case err != nil:
		return standing, err
	case !r.finished():
		return retention.Standing{Class: retention.Held}, nil
	}
	if standing.Class = retention.Allowed; r.concernedPeople() {
		standing.Class = retention.Decided
	}
	if r.Hosted {
		standing.Run = r.RunID
	}
	standing.Purge = func(ctx context.Context) error {
		if err := s.leaveBatch(ctx, r); err != nil {
			return err
		}
		return r.Ledger.Purge(ctx, s.store, r.removal(record.Version), string(standing.Class))
	}
	if standing.Since, err = r.Ledger.LastAt(ctx, s.store, id); r.holdsRejection() {
		// A purge frees the call's name, so a short window starts only when the hold ends.
		standing.Since = slices.MaxFunc([]time.Time{standing.Since, r.Decision.At.Add(RejectionHold), r.Ledger.HeldUntil}, time.Time.Compare)
	}
	return standing, err
}

// finished reports whether nothing more is to happen to the request. A released
// one counts: it cannot run again, and its caller may never report.
func (r *Request) finished() bool {
	return (r.Status.Final() || r.Status == Released) && r.reviewDue().IsZero()
}

// concernedPeople reports whether a person was asked about the call, or vouched for it with a grant.
func (r *Request) concernedPeople() bool {
	settled := r.Attempts > 1 || r.Result != nil && r.Result.SettledBy != nil
	granted := r.Decision != nil && len(r.Decision.By) > 0
	return !r.AskedAt.IsZero() || granted || settled || len(r.Cards) > 0 || r.UndoID != ""
}

// removal is all that the request owns, but for its idempotency key: that stays, and refuses a repeat.
func (r *Request) removal(version int64) store.Purge {
	owed := jobsOf(r.ID, jobs.Timer, jobs.Grant, jobs.Undo, jobs.Post, jobs.Update, jobs.Notify, jobs.Call, jobs.Webhook)
	if mates := r.Ledger.Mates; len(mates) > 0 && mates[0] == r.ID {
		owed = append(owed, jobsOf(cardSubject(r.ID, mates), jobs.Post, jobs.Update)...)
	}
	return store.Purge{ID: r.ID, Version: version, FreeName: r.Ledger.Rejoin, Unindex: slices.Collect(maps.Keys(r.indexes())), Jobs: owed}
}

func jobsOf(subject string, kinds ...string) (owed []store.Job) {
	for _, kind := range kinds {
		owed = append(owed, store.Job{Kind: kind, Subject: subject})
	}
	return owed
}

// leaveBatch readies a request's batch for its purge. The first to go marks the
// batch, which must have finished, and the last takes the batch along.
func (s *Service) leaveBatch(ctx context.Context, r *Request) error {
	if r.BatchID == "" {
		return nil
	}
	var batch batchHead
	record, err := s.store.Load(ctx, r.BatchID)
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	if err == nil {
		err = record.Decode(&batch)
	}
	if err != nil {
		return err
	}
	others := 0
	for _, id := range batch.Requests {
		mate, _, err := s.load(ctx, id)
		switch {
		case id == r.ID || CodeOf(err) == NotFound:
			continue
		case err != nil:
			return err
		case !mate.finished():
			return retention.ErrHeld
		case batch.Purged:
			return nil
		}
		others++
	}
	if others == 0 {
		return s.store.Purge(ctx, store.Purge{ID: r.BatchID, Version: record.Version, Jobs: jobsOf(r.BatchID, jobs.Batch)})
	}
	batch.Purged = true
	return s.store.Commit(ctx, store.Commit{ID: r.BatchID, Version: record.Version, Head: batch})
}

func keyPurged(id string) *Error {
	refusal := refuse(KeyReused,
		"This Idempotency-Key already names %s, which ended long ago and has been purged. Nothing was run again. Use a new key for a new call.", id)
	refusal.Field = "Idempotency-Key"
	return refusal
}
