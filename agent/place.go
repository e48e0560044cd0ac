package agent

import (
	"time"

	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/jobs"
	"github.com/gatepost-bot/gatepost/internal/record/retention"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// Kinds are those of the host's records that belong in the database.
var Kinds = []string{runKind, threadKind}

// Place is the store.Placer for Kinds.
func Place(stored store.Record) (store.Placement, error) {
	placement := store.Placement{ArchiveAt: stored.Now.Add(store.ArchiveAfter)}
	if !store.IsKind(stored.ID, runKind) {
		return placement, nil
	}
	var r record
	if err := stored.Decode(&r); err != nil {
		return store.Placement{}, err
	}
	if placement.Index = (map[string]time.Time{retention.RunsIndex: r.CreatedAt}); r.Chain.Rows > 0 {
		placement.Index[audit.Index] = r.CreatedAt
	}
	if !r.ended() {
		placement.ArchiveAt = time.Time{}
	}
	for _, kind := range []string{jobs.Run, jobs.Reply, jobs.Status} {
		if !r.Purged && (kind == jobs.Run || r.Channel != "") || kind == jobs.Status && len(r.Blanking) > 0 {
			placement.Jobs = append(placement.Jobs, store.Job{Kind: kind, Subject: stored.ID})
		}
	}
	return placement, nil
}
