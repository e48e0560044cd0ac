package agent

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/record/jobs"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/scheduler/recurring"
)

// scheduleGrace is how late downtime may make a scheduled run. A later one is skipped.
const scheduleGrace = time.Hour

var calendarID = store.DerivedID("cron", 0)

// calendar says up to when each schedule has been served, by its key.
type calendar struct {
	Served map[string]time.Time `json:"served"`
}

type agentSchedule struct {
	config.Schedule
	agent string
}

// schedules returns today's schedules, by a key that changes when any of their settings does.
func (h *Host) schedules() map[string]agentSchedule {
	all := map[string]agentSchedule{}
	for name, agent := range h.agents() {
		for _, s := range agent.Schedules {
			if agent.Model != nil {
				all[store.Name(name, s.Spec, s.Input, s.Channel)] = agentSchedule{s, name}
			}
		}
	}
	return all
}

// ApplySchedules makes scheduled runs follow today's config. Call it at the start and after a reload.
func (h *Host) ApplySchedules(ctx context.Context) error {
	return store.Update(ctx, h.store, calendarID, func(cal *calendar) []store.Job {
		served := map[string]time.Time{}
		for key := range h.schedules() {
			if served[key] = cal.Served[key]; served[key].IsZero() {
				served[key] = h.store.Now()
			}
		}
		if cal.Served = served; len(served) == 0 {
			return nil
		}
		return []store.Job{{Kind: jobs.Cron, Subject: calendarID}}
	})
}

// startScheduled starts a run for each schedule that has come due. The run is
// keyed by that time, so a repeat on any replica finds it.
func (h *Host) startScheduled(ctx context.Context, id string) (again time.Time, err error) {
	var cal calendar
	stored, err := h.store.Load(ctx, id)
	if err = cmp.Or(err, stored.Decode(&cal)); err != nil || len(cal.Served) == 0 {
		return again, err
	}
	// During a rollout, a schedule may be known only to another replica.
	again = stored.Now.Add(time.Minute)
	for key, s := range h.schedules() {
		served, known := cal.Served[key]
		if !known {
			continue
		}
		due, next := recurring.Around(s.Schedule, served, stored.Now)
		if !due.IsZero() {
			if err := h.serve(ctx, key, s, due, stored.Now); err != nil {
				return time.Time{}, err
			}
		}
		if !next.IsZero() && next.Before(again) {
			again = next
		}
	}
	return again, nil
}

// serve starts the run that came due, unless it is too late, and records that in the calendar.
func (h *Host) serve(ctx context.Context, key string, s agentSchedule, due, now time.Time) error {
	if now.Sub(due) > scheduleGrace {
		h.log.Warn("a scheduled run was missed", "agent", s.agent, "due", due)
	} else {
		start := Start{Agent: s.agent, Key: due.UTC().Format(time.RFC3339), Input: s.Input, Channel: s.Channel}
		_, _, err := h.start(ctx, store.Name("scheduled run", key, start.Key), start)
		if request.CodeOf(err) != "" || errors.Is(err, store.ErrUnreadable) {
			// Trying again would not help, and would hold up the other schedules.
			h.log.Error("a scheduled run cannot start", "agent", s.agent, "error", err)
		} else if err != nil {
			return err
		}
	}
	return store.Update(ctx, h.store, calendarID, func(cal *calendar) []store.Job {
		if served, known := cal.Served[key]; known && due.After(served) {
			cal.Served[key] = due
		}
		return nil
	})
}
