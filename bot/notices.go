package bot

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks"
	"github.com/gatepost-bot/gatepost/bot/internal/pace"
	"github.com/gatepost-bot/gatepost/internal/base/slackerr"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/jobs"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/scheduler/recurring"
)

// maxDMs is the most people who get a DM each about one request. More are mentioned in its thread.
const maxDMs = 25

// sendNotices sends a request's queued notices. A notice that needs a card waits for
// it, because posting the card schedules this job again.
func (b *Bot) sendNotices(ctx context.Context, id string) (again time.Time, err error) {
	group, err := b.loadCardGroup(ctx, id)
	if err != nil || len(group.requests) == 0 {
		return again, err
	}
	r := group.requests[0]
	var failures error
	for _, notice := range r.Notices {
		now := b.Store.Now()
		if workResumes := r.Gate.Hours.Add(now, 0); workResumes.After(now) && slices.Contains(inWorkingHours, notice.Kind) {
			again = workResumes
			continue
		}
		if r.NeedsCard() && notice.Kind != request.NoticeOutcome && notice.Kind != request.NoticeErased {
			continue
		}
		// One notice that fails must not hold up the next, which may be an escalation.
		failures = errors.Join(failures, b.deliver(ctx, r, notice))
	}
	if failures != nil {
		return time.Time{}, failures
	}
	return again, nil
}

// deliver sends a notice and marks it as sent, also if its addressee is gone for good.
func (b *Bot) deliver(ctx context.Context, r *request.Request, notice request.Notice) error {
	var dm request.Message
	var err error
	if notice.Kind != request.NoticeOutcome {
		err = b.sendNotice(ctx, r, notice.Kind)
	} else if dm, err = b.tellRequester(ctx, r); err == nil && dm.TS != "" {
		return b.Approvals.RequesterTold(ctx, r, notice, dm)
	}
	if errors.Is(err, errCardGone) {
		card, _ := r.Card()
		return b.Approvals.CardLost(ctx, r.ID, card.Message) // the notice follows the new card
	}
	if slackerr.Gone(err) {
		b.Log.Warn("a notice cannot be delivered", "request", r.ID, "notice", notice.Kind, "error", err)
	} else if err != nil {
		return err
	}
	return b.Approvals.NoticeSent(ctx, r.ID, notice)
}

var errCardGone = errors.New("the card has been deleted")

// inWorkingHours are the notices that wait for working hours if they are due outside them, as they may be after downtime.
var inWorkingHours = []request.NoticeKind{request.NoticeRemind, request.NoticeNudge, request.NoticeEscalated, request.NoticeHeld}

func (b *Bot) sendNotice(ctx context.Context, r *request.Request, kind request.NoticeKind) error {
	switch card, _ := r.Card(); {
	case kind == request.NoticeNudge && card.ThreadTS != "":
		return b.sayInThread(ctx, r, request.NoticeRemind) // a question stays in its conversation
	case kind == request.NoticeErased:
		return b.redrawOutcomes(ctx, r)
	case kind == request.NoticeLink:
		return b.linkFromRun(ctx, r)
	case kind == request.NoticeInvite, kind == request.NoticeNudge,
		kind == request.NoticeStage && r.Gate.Notify == policy.NotifyDM:
		if users := b.reachable(ctx, r, r.Called()); len(users) > 0 && len(users) <= maxDMs {
			return b.queueNudges(ctx, users, r, kind != request.NoticeNudge)
		}
		return b.sayInThread(ctx, r, request.NoticeRemind)
	case kind == request.NoticeEscalated && r.Level > 0:
		if err := b.sayInThread(ctx, r, kind); err != nil {
			return err
		}
		// The new people may not be in the card's channel, where a mention would not reach them.
		users := b.reachable(ctx, r, r.Newcomers())
		return b.queueNudges(ctx, users[:min(len(users), maxDMs)], r, true)
	default:
		return b.sayInThread(ctx, r, kind)
	}
}

func (b *Bot) sayInThread(ctx context.Context, r *request.Request, kind request.NoticeKind) error {
	card, _ := r.Card()
	thread := request.Message{Channel: card.Channel, TS: cmp.Or(card.ThreadTS, card.TS)}
	_, err := b.Slack.post(ctx, thread, blocks.Notice(r, kind, b.Slack.mentions(r)), pace.Call{})
	if code := slackerr.Code(err); card.ThreadTS == "" && (code == "thread_not_found" || code == "message_not_found") {
		return errCardGone
	}
	return err
}

// reachable lists the accounts behind those of the members that can be looked up now.
func (b *Bot) reachable(ctx context.Context, r *request.Request, members []policy.Member) []string {
	users, err := b.Slack.userIDs(ctx, members...)
	if err != nil {
		b.Log.Warn("some approvers cannot be looked up, and get no DM", "request", r.ID, "error", err)
	}
	return users
}

// tellRequester writes only to a full member, since the agent may name anyone as its requester.
func (b *Bot) tellRequester(ctx context.Context, r *request.Request) (dm request.Message, err error) {
	if r.Requester == "" { // it has been erased
		return dm, nil
	}
	users, err := b.Slack.userIDs(ctx, policy.Member(r.Requester))
	if err != nil || len(users) == 0 {
		return dm, err
	}
	requester, err := b.Slack.Person(ctx, users[0])
	if err != nil || requester.Membership != request.Member {
		return dm, err
	}
	return b.Slack.post(ctx, request.Message{Channel: requester.ID}, blocks.Notice(r, request.NoticeOutcome, b.Slack.mentions(r)), pace.Call{})
}

// redrawOutcomes takes what has been erased out of the requester's DMs.
func (b *Bot) redrawOutcomes(ctx context.Context, r *request.Request) error {
	for _, dm := range r.Told {
		if err := b.Slack.update(ctx, dm, blocks.Notice(r, request.NoticeOutcome, b.Slack.mentions(r)), r.Agent); err != nil && !slackerr.Gone(err) {
			return err
		}
	}
	return nil
}

// maxNudged bounds what one DM is made from. The inbox has the rest.
const maxNudged = 100

// nudges is a record of the DMs that are queued for one person.
type nudges struct {
	User string `json:"user"`
	// New are requests that the person has yet to hear of, and Stale those to be reminded of.
	New   []string `json:"new,omitempty"`
	Stale []string `json:"stale,omitempty"`
}

// queueNudges queues a DM about a request for each user. A reminder is delayed by a
// twentieth of the request's age, so that others can share its message.
func (b *Bot) queueNudges(ctx context.Context, users []string, r *request.Request, isNew bool) (err error) {
	for _, user := range users {
		id := store.DerivedID("nudge", store.PartitionFor(user), user)
		err = errors.Join(err, store.Update(ctx, b.Store, id, func(queued *nudges) []store.Job {
			job, list := store.Job{Kind: jobs.Nudge, Subject: id, KeepEarlier: true}, &queued.New
			if !isNew {
				now := b.Store.Now()
				job.Due, list = now.Add(min(max(now.Sub(r.AskedAt)/20, time.Second), 5*time.Minute)), &queued.Stale
			}
			if queued.User = user; !slices.Contains(*list, r.ID) && len(*list) < maxNudged {
				*list = append(*list, r.ID)
			}
			return []store.Job{job}
		}))
	}
	return err
}

func (b *Bot) sendNudge(ctx context.Context, id string) (again time.Time, err error) {
	var queued nudges
	record, err := b.Store.Load(ctx, id)
	if err = cmp.Or(err, record.Decode(&queued)); err != nil {
		return again, err
	}
	for _, requestID := range queued.New {
		if _, err := b.nudge(ctx, id, queued.User, []string{requestID}, true); err != nil {
			return again, err
		}
	}
	return b.nudge(ctx, id, queued.User, queued.Stale, false)
}

// nudge sends one DM about those of the requests that still wait for the person, and takes them off the queue.
// It keeps a reminder whose working hours are over, and returns when they resume.
func (b *Bot) nudge(ctx context.Context, id, user string, requests []string, isNew bool) (again time.Time, err error) {
	if len(requests) == 0 {
		return again, nil
	}
	waiting, err := b.Approvals.Awaiting(ctx, request.Person{ID: user}, requests)
	if err != nil {
		return again, err
	}
	now := b.Store.Now()
	waiting = slices.DeleteFunc(waiting, func(r *request.Request) bool {
		resumes := r.Gate.Hours.Add(now, 0)
		if isNew || !resumes.After(now) {
			return false
		}
		if again.IsZero() || resumes.Before(again) {
			again = resumes
		}
		requests = slices.DeleteFunc(requests, func(requestID string) bool { return requestID == r.ID })
		return true
	})
	if len(waiting) > 0 {
		message := blocks.Nudge(waiting)
		if isNew {
			message = blocks.Notice(waiting[0], request.NoticeInvite, nil)
		}
		if _, err := b.Slack.post(ctx, request.Message{Channel: user}, message, pace.Call{Urgent: isNew}); err != nil && !slackerr.Gone(err) {
			return time.Time{}, err
		}
	}
	return again, store.Update(ctx, b.Store, id, func(queued *nudges) []store.Job {
		sent := func(requestID string) bool { return slices.Contains(requests, requestID) }
		if isNew {
			queued.New = slices.DeleteFunc(queued.New, sent)
		} else {
			queued.Stale = slices.DeleteFunc(queued.Stale, sent)
		}
		return nil
	})
}

const (
	digestLength = 20
	// digestGrace is how late downtime may make a digest. Later than that, its hour has passed.
	digestGrace = time.Hour
)

// ScheduleDigest makes the digest follow today's config. Call it at the start and after a reload.
func (b *Bot) ScheduleDigest(ctx context.Context) error { return b.digest().Schedule(ctx) }

func (b *Bot) digest() recurring.Post {
	return recurring.Post{
		Store: b.Store, Kind: jobs.Digest, Grace: digestGrace, Send: b.postDigest,
		Setting: func() *config.Digest { return b.Config().Digest },
	}
}

// postDigest posts what waits, and the audit record's head (its latest hashes), which it
// returns. It posts nothing if nothing waits and that head was posted last time.
func (b *Bot) postDigest(ctx context.Context, o recurring.Occasion) (string, error) {
	oldest, total, err := b.Approvals.Waiting(ctx, digestLength)
	if err != nil {
		return "", err
	}
	head, err := audit.ReadHead(ctx, b.Store)
	if err != nil || total == 0 && (head.Empty() || head.String() == o.Posted) {
		return o.Posted, err
	}
	message := blocks.Digest(oldest, total)
	note := "Head of the audit record, for `gatepost audit verify --head`: `" + head.String() + "`"
	message.Blocks = append(message.Blocks, slack.NewContextBlock("", slack.NewTextBlockObject(slack.MarkdownType, note, false, true)))
	_, err = b.Slack.post(ctx, request.Message{Channel: o.Channel}, message, pace.Call{})
	return head.String(), err
}
