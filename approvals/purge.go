package approvals

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/record/jobs"
	"github.com/gatepost-bot/gatepost/internal/record/retention"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// Retention tells the sweep how long a request, a grant, a key or one of the service's
// own events is kept, and how it is purged.
func (s *Service) Retention(ctx context.Context, id string) (retention.Assessment, error) {
	if store.IsKind(id, requestKind) {
		return s.requestStanding(ctx, id)
	}
	if store.IsKind(id, keyKind) {
		return s.keyRetention(ctx, id)
	}
	var head grantHead // of which an event has only the chain
	record, err := s.loadHead(ctx, id, &head)
	if err != nil {
		return retention.Assessment{}, err
	}
	since, err := head.Chain.LastAt(ctx, s.store, id)
	removal := store.Purge{ID: id, Version: record.Version, Unindex: []string{eventsIndex, untoldIndex}}
	if store.IsKind(id, grantKind) {
		removal.Unindex, removal.Jobs = []string{grantsIndex, head.Key}, jobsOf(id, jobs.Grant)
		if since.Before(head.Until) {
			since = head.Until
		}
	}
	return retention.Assessment{Class: retention.Decided, Since: since, Purge: func(ctx context.Context) error {
		if head.Revoked {
			if s.store.Trouble() != nil { // its guard cannot be lowered now, which must not hold up the purges that free a full disk
				return retention.ErrHeld
			}
			if err := s.store.LowerGuard(ctx, revokedGuard(id)); err != nil {
				return err
			}
		}
		return head.Chain.Purge(ctx, s.store, removal, string(retention.Decided))
	}}, err
}

func (s *Service) requestStanding(ctx context.Context, id string) (standing retention.Assessment, err error) {
	r, record, err := s.load(ctx, id)
	switch {
	case request.CodeOf(err) == request.NotFound:
		return standing, store.ErrNotFound
	case err != nil:
		return standing, err
	case !finished(r):
		return retention.Assessment{Class: retention.Held}, nil
	}
	if standing.Class = retention.Allowed; concernedPeople(r) {
		standing.Class = retention.Decided
	}
	if r.Hosted {
		standing.Run = r.RunID
	}
	standing.Purge = func(ctx context.Context) error {
		if err := s.leaveBatch(ctx, r); err != nil {
			return err
		}
		return chainOf(r).Purge(ctx, s.store, removalOf(r, record.Version), string(standing.Class))
	}
	if standing.Since, err = chainOf(r).LastAt(ctx, s.store, id); r.HoldsRejection() {
		// A purge frees the call's name, so a short window starts only when the hold ends.
		standing.Since = slices.MaxFunc([]time.Time{standing.Since, r.Decision.At.Add(request.RejectionHold), r.Ledger.HeldUntil}, time.Time.Compare)
	}
	return standing, err
}

// finished reports whether nothing more is to happen to the request. A released
// one counts: it cannot run again, and its caller may never report.
func finished(r *request.Request) bool {
	return (r.Status.Final() || r.Status == request.Released) && r.ReviewDue().IsZero()
}

// concernedPeople reports whether a person was asked about the call, or allowed it through a grant.
func concernedPeople(r *request.Request) bool {
	settled := r.Attempts > 1 || r.Result != nil && r.Result.SettledBy != nil
	granted := r.Decision != nil && len(r.Decision.By) > 0
	return !r.AskedAt.IsZero() || granted || settled || len(r.Cards) > 0 || r.UndoID != ""
}

// removalOf is all that the request owns, but for its idempotency key: that stays, and refuses a repeat.
func removalOf(r *request.Request, version int64) store.Purge {
	pending := jobsOf(r.ID, jobs.Timer, jobs.Grant, jobs.Undo, jobs.Preview, jobs.Post, jobs.Update, jobs.Notify, jobs.Thread, jobs.Call, jobs.Webhook)
	if ids := r.Ledger.BatchCardIDs; len(ids) > 0 && ids[0] == r.ID {
		pending = append(pending, jobsOf(cardSubject(r.ID, ids), jobs.Post, jobs.Update)...)
	}
	return store.Purge{ID: r.ID, Version: version, FreeName: r.Ledger.Rejoin, Unindex: slices.Collect(maps.Keys(indexesOf(r))), Jobs: pending}
}

func jobsOf(subject string, kinds ...string) []store.Job {
	return lists.Map(kinds, func(kind string) store.Job { return store.Job{Kind: kind, Subject: subject} })
}

// leaveBatch readies a request's batch for its purge. The first to go marks the
// batch, which must have finished, and the last takes the batch along.
func (s *Service) leaveBatch(ctx context.Context, r *request.Request) error {
	if r.BatchID == "" {
		return nil
	}
	var batch batchHead
	record, err := s.loadHead(ctx, r.BatchID, &batch)
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	others := 0
	for _, id := range batch.Requests {
		other, _, err := s.load(ctx, id)
		switch {
		case id == r.ID || request.CodeOf(err) == request.NotFound:
			continue
		case err != nil:
			return err
		case !finished(other):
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
	return s.store.Commit(ctx, store.Commit{ID: r.BatchID, Version: record.Version, Head: batch, ArchiveAt: record.Now.Add(store.ArchiveAfter), EvenIfFull: true})
}
