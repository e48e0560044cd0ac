package approvals

import (
	"errors"
	"slices"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/jobs"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// Kinds are those of the service's records that have a history, and so belong in the database.
var Kinds = []string{requestKind, batchKind, grantKind, keyKind, eventKind, awayKind}

// witnessOf says whether the database must have a transition before anyone acts on it:
// all that a person decides, each cancellation, and each claim of a call that changes something.
// A share of a budget is kept or given back by what the database has, so its claim and its end count too.
func witnessOf(t *request.Transition, claimed bool) store.Witness {
	byPerson := func(e request.Event) bool {
		// A new request is decided by the policy or a grant, which would decide it alike again, as the clock would expire it.
		decided := e.Type == "decided" && t.Before().Status != "" && e.Decision != string(request.DecisionExpire)
		return decided || slices.Contains([]string{"voted", "edited", "settled", "cancelled"}, e.Type)
	}
	switch was, r := t.Before(), t.After(); {
	case claimed && (r.Gate.Risk != policy.ReadOnly || len(r.Shares()) > 0):
		return store.Claim
	case r.Erased() && !was.Erased(), slices.ContainsFunc(t.Events, byPerson), was.Status.Cancellable() && r.Status == request.Unknown, givesBack(t):
		return store.First
	case len(r.Comments) > len(was.Comments):
		return store.Soon
	default:
		return ""
	}
}

// releasedStay is how long a released request stays in Redis, for a result that may yet come.
const releasedStay = time.Hour

// archiveAt is from when a request may leave Redis, or zero while it is under way.
func archiveAt(r *request.Request, now time.Time) time.Time {
	switch {
	case !finished(r) || r.Ledger.SetAside != "":
		return time.Time{}
	case r.Status == request.Released:
		return now.Add(releasedStay)
	default:
		return now.Add(store.ArchiveAfter)
	}
}

// Place is the store.Placer for Kinds.
func Place(record store.Record) (store.Placement, error) {
	done := store.Placement{ArchiveAt: record.Now.Add(store.ArchiveAfter)}
	switch {
	case store.IsKind(record.ID, requestKind):
		r := &request.Request{}
		if err := errors.Join(record.Decode(r), record.DecodePart(callPart, &r.Call)); err != nil {
			return store.Placement{}, err
		}
		return store.Placement{Index: indexesOf(r), Jobs: jobsOfState(r), ArchiveAt: archiveAt(r, record.Now)}, nil
	case store.IsKind(record.ID, grantKind):
		return placeGrant(record)
	case store.IsKind(record.ID, keyKind):
		return placeKey(record)
	case record.ID == awayID:
		return store.Placement{Jobs: jobsOf(awayID, jobs.Regate)}, nil
	case store.IsKind(record.ID, eventKind):
		var row audit.Row
		err := record.DecodePart(audit.RowPart(1), &row)
		done.Index = map[string]time.Time{audit.Index: row.At, eventsIndex: row.At}
		return done, err
	default:
		var batch batchHead
		err := record.Decode(&batch)
		done.Jobs, done.Members = jobsOf(record.ID, jobs.Batch), batch.Requests
		return done, err
	}
}

func placeGrant(record store.Record) (store.Placement, error) {
	var head grantHead
	err := record.Decode(&head)
	placement := store.Placement{Index: map[string]time.Time{audit.Index: head.Since}, Jobs: jobsOf(record.ID, jobs.Grant)}
	if head.Revoked || !record.Now.Before(head.Until) {
		placement.ArchiveAt = record.Now.Add(revokedGuardTime)
		placement.Jobs[0].Due = placement.ArchiveAt // the job lowers a revocation's guard
	} else {
		placement.Index[grantsIndex], placement.Index[head.Key], placement.Jobs[0].Due = head.Until, head.Until, head.Until
	}
	return placement, err
}

// jobsOfState lists all the work that a request could still need, for one that is put back without its jobs.
func jobsOfState(r *request.Request) (due []store.Job) {
	add := func(needed bool, kind, subject string, at time.Time) {
		if needed {
			due = append(due, store.Job{Kind: kind, Subject: subject, Due: at})
		}
	}
	var now time.Time
	add(!r.NextTimer().IsZero(), jobs.Timer, r.ID, r.NextTimer())
	add(r.NeedsCard() || r.SendsCopies() && r.Open(), jobs.Post, cardSubject(r.ID, r.SharedCardIDs), now)
	for _, card := range r.Cards {
		add(true, jobs.Update, cardSubject(r.ID, card.SharedCardIDs), now)
	}
	add(len(r.Notices) > 0, jobs.Notify, r.ID, now)
	add(r.AwaitsPreviews(), jobs.Preview, r.ID, now)
	add(r.HasThreadWork(), jobs.Thread, r.ID, now)
	add(r.Callback.Seq > 0, jobs.Webhook, r.ID, now)
	add(r.ChangesGrants(), jobs.Grant, r.ID, now)
	add(!r.UndoDue().IsZero(), jobs.Undo, r.ID, r.UndoDue())
	add(r.BatchID != "", jobs.Batch, r.BatchID, now)
	add(r.Hosted && r.Undoes == nil && !r.Status.Final(), jobs.Call, r.ID, now)
	add(r.Hosted, jobs.Run, r.RunID, now)
	return due
}
