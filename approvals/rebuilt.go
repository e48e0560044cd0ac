package approvals

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/jobs"
	"github.com/gatepost-bot/gatepost/internal/record/keeper"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

var byGatepost = audit.Actor{ID: "gatepost"}

// untoldIndex holds the events of losses that the admins have yet to hear of, by time.
const untoldIndex = "untold"

// Loss is what the admins are told after a store has lost writes.
type Loss struct {
	// At is when Gatepost noticed.
	At time.Time `json:"at"`
	// OfRedis and OfDatabase say which store it was.
	OfRedis    bool `json:"of_redis,omitempty"`
	OfDatabase bool `json:"of_database,omitempty"`
	// Decisions and Claims count the requests that were put back with one. Freezes are the agents, or "" for all.
	Decisions int      `json:"decisions,omitempty"`
	Claims    int      `json:"claims,omitempty"`
	Freezes   []string `json:"freezes,omitempty"`
	// Unknown counts the calls that were put back without a known outcome, and Running those that may yet report one.
	Unknown    int `json:"unknown,omitempty"`
	Running    int `json:"running,omitempty"`
	PausedRuns int `json:"paused_runs,omitempty"`
	// Gone counts the requests that are known to be lost altogether.
	Gone int `json:"gone,omitempty"`

	// events are those that this is the sum of.
	events []string
}

func (l *Loss) count(r *request.Request) {
	if r.Decision != nil && len(r.Decision.By) > 0 && r.Decision.Grant == "" {
		l.Decisions++
	}
	if r.Claim != nil && r.Gate.Risk != policy.ReadOnly {
		l.Claims++
	}
	switch r.Status {
	case request.Unknown:
		l.Unknown++
	case request.Running:
		l.Running++
	}
}

func (l *Loss) add(id string, other Loss) {
	if l.events = append(l.events, id); l.At.IsZero() {
		l.At = other.At
	}
	l.OfRedis, l.OfDatabase = l.OfRedis || other.OfRedis, l.OfDatabase || other.OfDatabase
	l.Decisions, l.Claims, l.PausedRuns = l.Decisions+other.Decisions, l.Claims+other.Claims, l.PausedRuns+other.PausedRuns
	l.Unknown, l.Running, l.Gone = l.Unknown+other.Unknown, l.Running+other.Running, l.Gone+other.Gone
	l.Freezes = slices.Compact(slices.Sorted(slices.Values(append(l.Freezes, other.Freezes...))))
}

// Rebuilt follows the rebuild of a partition from the database, and audits it. pauseRuns does the hosted runs' part.
func (s *Service) Rebuilt(ctx context.Context, rebuilt keeper.Loss, pauseRuns func(context.Context, keeper.Loss) (int, error)) (err error) {
	loss := Loss{At: s.store.Now(), OfRedis: true, Gone: rebuilt.LostRequests}
	for i, id := range rebuilt.Replaced {
		if rebuilt.Doubtful {
			if err := s.restoreInRebuild(ctx, id); err != nil && !skippable(err) {
				return err
			}
		}
		if r, err := s.GetStored(ctx, id); err == nil {
			loss.count(r)
		} else if !skippable(err) {
			return err
		}
		if i%20 == 0 {
			if err := rebuilt.Renew(ctx); err != nil {
				return err
			}
		}
	}
	for _, guard := range rebuilt.Guards {
		if agent, ok := strings.CutPrefix(guard, freezePrefix); ok {
			loss.Freezes = append(loss.Freezes, agent)
		}
	}
	if loss.PausedRuns, err = pauseRuns(ctx, rebuilt); err != nil || rebuilt.Forced { // the operator's restore has its own row
		return err
	}
	message := fmt.Sprintf("Redis lost writes in partition %d. Put back: decisions %d, claims %d, freezes %d. Unknown calls: %d. Paused runs: %d.",
		rebuilt.Partition, loss.Decisions, loss.Claims, len(loss.Freezes), loss.Unknown, loss.PausedRuns)
	return s.recordLoss(ctx, store.DerivedID(eventKind, rebuilt.Partition, "rebuilt", rebuilt.ID), loss, audit.Row{Type: "rebuilt", Message: message})
}

// restoreInRebuild is Restore without a look at any other partition, which may be waiting for its own rebuild.
// So a request gives up the grant that it promised. If that has been issued, its own partition revokes it.
func (s *Service) restoreInRebuild(ctx context.Context, id string) (err error) {
	if store.IsKind(id, requestKind) {
		_, err = s.restoreRequest(ctx, id, always((*request.Transition).ForgoGrant))
	} else {
		_, err = s.Restore(ctx, id)
	}
	return err
}

// DatabaseBehind freezes every agent, since the database has lost what it had witnessed. It audits that once for each id.
func (s *Service) DatabaseBehind(ctx context.Context, id string) error {
	if err := s.FreezeAll(ctx); err != nil {
		return err
	}
	loss := Loss{At: s.store.Now(), OfDatabase: true}
	return s.recordLoss(ctx, store.DerivedID(eventKind, 0, "database behind", id), loss, audit.Row{Type: "frozen", Message: "every agent"})
}

// recordLoss writes one event, however often it is called, and has the admins told.
func (s *Service) recordLoss(ctx context.Context, id string, loss Loss, row audit.Row) error {
	row.Actor = byGatepost
	commit, err := eventCommit(id, &eventHead{Loss: &loss}, loss.At, row)
	if err != nil {
		return err
	}
	commit.Index[untoldIndex], commit.Jobs = loss.At, jobsOf(id, jobs.Loss)
	if err := s.store.Commit(ctx, commit); !errors.Is(err, store.ErrConflict) {
		return err
	}
	return nil
}

// UntoldLoss is the sum of the losses that the admins have yet to hear of. It has no time if there are none.
func (s *Service) UntoldLoss(ctx context.Context) (sum Loss, err error) {
	entries, err := s.store.List(ctx, store.Query{Indexes: []string{untoldIndex}, Limit: 1000})
	if err != nil {
		return sum, err
	}
	for _, entry := range entries {
		var head eventHead
		switch _, err := s.loadHead(ctx, entry.ID, &head); {
		case err == nil && head.Loss != nil:
			sum.add(entry.ID, *head.Loss)
		case err != nil && !errors.Is(err, store.ErrNotFound) && !skippable(err):
			return Loss{}, err
		}
	}
	return sum, nil
}

// LossTold records that the admins have heard of what UntoldLoss returned.
func (s *Service) LossTold(ctx context.Context, sum Loss) error {
	for _, id := range sum.events {
		record, err := s.store.Load(ctx, id)
		if err != nil {
			return err
		}
		told := store.Commit{ID: id, Version: record.Version, Head: record.Head(), Unindex: []string{untoldIndex}, EvenIfFull: true, ArchiveAt: record.Now.Add(store.ArchiveAfter)}
		if err := s.store.Commit(ctx, told); err != nil {
			return err
		}
	}
	return nil
}
