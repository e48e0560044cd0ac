package agent

import (
	"context"
	"strconv"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/jobs"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

var byOperator = audit.Actor{ID: "operator"}

// Restore keeps a record of an old backup from doing again what it may have done
// in the time that is lost. It pauses a run, strikes off the scheduled runs that
// came due, and ignores other records. It reports whether it paused a run.
func (h *Host) Restore(ctx context.Context, id string) (paused bool, err error) {
	if id == calendarID {
		return false, store.Update(ctx, h.store, id, func(cal *calendar) []store.Job {
			for key := range cal.Served {
				cal.Served[key] = h.store.Now()
			}
			return nil
		})
	}
	if !store.IsKind(id, runKind) {
		return false, nil
	}
	var shown bool
	err = h.update(ctx, id, func(c *change) error {
		unfinished := !c.ended() && len(c.Callers) == 0 // a sub-agent follows the outermost run
		shown = unfinished && c.StatusMessage.TS != ""
		if paused = unfinished && (c.Pause == nil || c.Pause.By != byOperator.ID); !paused {
			return nil
		}
		c.Pause = &pauseMark{By: byOperator.ID}
		c.say(reply{Text: "Gatepost was restored from a backup, and the agent has forgotten what came after that. " +
			"Check what it has already done, then press Resume or Stop."})
		c.post("restore:"+strconv.Itoa(c.Chain.Rows), "[Gatepost] This conversation was restored from a backup. "+
			"You may have done more than it shows, so check before you do anything that must not happen twice.")
		c.proceed()
		return c.audit(h.store.Now(), "paused", byOperator, "Gatepost was restored from a backup.")
	})
	if approvals.CodeOf(err) == approvals.NotFound {
		return false, nil // it has been purged
	}
	if err != nil || !shown {
		return paused, err
	}
	// Slack still shows what the run became after the backup.
	return paused, h.store.Schedule(ctx, store.Job{Kind: jobs.Status, Subject: id})
}
