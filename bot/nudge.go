package bot

import (
	"context"
	"slices"
	"time"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/blocks"
	"github.com/gatepost-bot/gatepost/internal/base/slackerr"
	"github.com/gatepost-bot/gatepost/internal/record/jobs"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// maxNudged bounds what one DM is made from. The inbox has the rest.
const maxNudged = 100

// nudges is a record of the DMs that one person is owed.
type nudges struct {
	User string `json:"user"`
	// New are requests that the person has yet to hear of, and Stale those to be reminded of.
	New   []string `json:"new,omitempty"`
	Stale []string `json:"stale,omitempty"`
}

// queueNudge owes a person a DM. A reminder waits a twentieth of its age for
// others to share its message with.
func (b *Bot) queueNudge(ctx context.Context, user string, r *approvals.Request, isNew bool) error {
	id := store.DerivedID("nudge", store.PartitionFor(user), user)
	return store.Update(ctx, b.store, id, func(owed *nudges) []store.Job {
		job, list := store.Job{Kind: jobs.Nudge, Subject: id, KeepEarlier: true}, &owed.New
		if !isNew {
			now := b.store.Now()
			job.Due, list = now.Add(min(max(now.Sub(r.AskedAt)/20, time.Second), 5*time.Minute)), &owed.Stale
		}
		if owed.User = user; !slices.Contains(*list, r.ID) && len(*list) < maxNudged {
			*list = append(*list, r.ID)
		}
		return []store.Job{job}
	})
}

func (b *Bot) sendNudge(ctx context.Context, id string) (again time.Time, err error) {
	var owed nudges
	record, err := b.store.Load(ctx, id)
	if err == nil {
		err = record.Decode(&owed)
	}
	if err != nil {
		return again, err
	}
	for _, request := range owed.New {
		if _, err := b.nudge(ctx, id, owed.User, []string{request}, true); err != nil {
			return again, err
		}
	}
	return b.nudge(ctx, id, owed.User, owed.Stale, false)
}

// nudge sends one DM about those of the requests that still wait for the person, and strikes them off.
// It keeps a reminder whose working hours are over, and returns when they resume.
func (b *Bot) nudge(ctx context.Context, id, user string, requests []string, isNew bool) (again time.Time, err error) {
	if len(requests) == 0 {
		return again, nil
	}
	waiting, err := b.gate.Awaiting(ctx, approvals.Person{ID: user}, requests)
	if err != nil {
		return again, err
	}
	now := b.store.Now()
	waiting = slices.DeleteFunc(waiting, func(r *approvals.Request) bool {
		resumes := r.Gate.Hours.Add(now, 0)
		if isNew || !resumes.After(now) {
			return false
		}
		if again.IsZero() || resumes.Before(again) {
			again = resumes
		}
		requests = slices.DeleteFunc(requests, func(request string) bool { return request == r.ID })
		return true
	})
	if len(waiting) > 0 {
		message := blocks.Nudge(waiting)
		if isNew {
			message = blocks.Notice(waiting[0], approvals.NoticeInvite, nil)
		}
		if _, err := b.slack.post(ctx, approvals.Message{Channel: user}, message, isNew); err != nil && !slackerr.Gone(err) {
			return time.Time{}, err
		}
	}
	return again, store.Update(ctx, b.store, id, func(owed *nudges) []store.Job {
		sent := func(request string) bool { return slices.Contains(requests, request) }
		if isNew {
			owed.New = slices.DeleteFunc(owed.New, sent)
		} else {
			owed.Stale = slices.DeleteFunc(owed.Stale, sent)
		}
		return nil
	})
}
