package approvals

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/jobs"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// ErrNoConfig is the refusal of a process that cannot take up the config in force.
var ErrNoConfig = request.Refuse(request.Unavailable, "This copy of Gatepost does not have the current config, so nothing has changed. "+
	"Try again in a moment, and if it goes on, tell whoever runs Gatepost.")

// errConfigChanged means that a transition was judged by a config that is no longer
// in force, and wrote nothing. This replica has the right one by now, so judge it again.
var errConfigChanged = request.Refuse(request.Unavailable, "Gatepost's config has just changed, so nothing was done. Try again.")

// CheckConfig makes sure that this process has the config in force, at the cost of a
// round trip. It is for whatever consults the config and commits no transition.
// subject is the id of the record concerned, or "".
func (s *Service) CheckConfig(ctx context.Context, subject string) error {
	settings := s.settings()
	if settings.ConfigID == "" {
		return nil
	}
	p, _ := store.PartitionOf(subject) // any will do
	if id, err := s.store.ConfigID(ctx, p); err != nil || id == settings.ConfigID {
		return err
	}
	return settings.Refresh(ctx)
}

// RecordLoad audits that a config came into force. Any number of calls write one row.
func (s *Service) RecordLoad(ctx context.Context, stamp store.Stamp, row audit.Row) error {
	row.Type, row.Actor = "reloaded", byOperator
	id := store.DerivedID(eventKind, 0, stamp.ID, strconv.FormatInt(stamp.Since, 10))
	if err := s.recordEventAs(ctx, id, time.UnixMilli(stamp.Since).UTC(), row); !errors.Is(err, store.ErrConflict) {
		return err
	}
	return nil
}

// RecordRefusedReload audits that a replica kept the old config, because the new one was bad.
func (s *Service) RecordRefusedReload(ctx context.Context) error {
	return s.recordEvent(ctx, audit.Row{Type: "reload_refused", Actor: byOperator, PolicyHash: s.settings().Policy.Hash()})
}

var policyID = store.DerivedID("policy", 0)

// policyHead names the newest policy that any replica has loaded.
type policyHead struct {
	Hash string `json:"hash"`
}

// AnnouncePolicy brings the open requests, and so their cards and the inbox,
// into line with today's policy. Votes and claims consult it regardless.
func (s *Service) AnnouncePolicy(ctx context.Context) error {
	hash := s.settings().Policy.Hash()
	return store.Update(ctx, s.store, policyID, func(head *policyHead) []store.Job {
		if head.Hash == hash {
			return nil
		}
		head.Hash = hash
		return []store.Job{{Kind: jobs.Regate, Subject: policyID}}
	})
}

// runRegate applies the newest policy, or the absences, to each open request.
func (s *Service) runRegate(ctx context.Context, id string) (time.Time, error) {
	if id == awayID {
		return s.followAbsences(ctx)
	}
	var newest policyHead
	record, err := s.loadHead(ctx, id, &newest)
	if err != nil {
		return time.Time{}, err
	}
	if newest.Hash != s.settings().Policy.Hash() {
		return record.Now.Add(time.Second), nil // for a replica that has it
	}
	return time.Time{}, s.updateOpen(ctx, (*request.Transition).Regate)
}

// updateOpen is update for each open request. It goes on after one has failed.
func (s *Service) updateOpen(ctx context.Context, change func(*request.Transition)) (failure error) {
	for page, err := range s.store.Pages(ctx, store.Query{Indexes: []string{openIndex}, Limit: 200}) {
		if err != nil {
			return errors.Join(err, failure)
		}
		for _, entry := range page {
			if err := s.update(ctx, entry.ID, change); err != nil && !skippable(err) {
				failure = err
			}
		}
	}
	return failure
}
