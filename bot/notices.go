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

// sendNotices sends a request's queued notices. A notice that needs a card waits for
// it, because posting the card schedules this job again. Only its DMs go ahead while Slack refuses the card.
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
		if r.NeedsCard() && r.DeliveryError == "" && notice.Kind != request.NoticeOutcome && notice.Kind != request.NoticeErased {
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

// deliver sends a notice and marks it as sent, also if Slack will not take it for good.
func (b *Bot) deliver(ctx context.Context, r *request.Request, notice request.Notice) error {
	var dm request.Message
	var err error
	if notice.Kind != request.NoticeOutcome {
		err = b.sendNotice(ctx, r, notice)
	} else if dm, err = b.tellRequester(ctx, r); err == nil && dm.TS != "" {
		return b.Approvals.RequesterTold(ctx, r, notice, dm)
	}
	switch {
	case errors.Is(err, errAwaitsCard):
		return nil
	case slackerr.Lasting(err):
		b.Log.Warn("a notice cannot be delivered", "request", r.ID, "notice", notice.Kind, "error", err)
	case err != nil:
		return err
	}
	return b.Approvals.NoticeSent(ctx, r.ID, notice)
}

var errAwaitsCard = errors.New("the notice follows the request's next card")

// inWorkingHours are the notices that wait for working hours if they are due outside them, as they may be after downtime.
var inWorkingHours = []request.NoticeKind{request.NoticeRemind, request.NoticeNudge, request.NoticeEscalated, request.NoticeHeld}

func (b *Bot) sendNotice(ctx context.Context, r *request.Request, notice request.Notice) error {
	switch {
	case notice.Kind == request.NoticeErased:
		return b.redrawOutcomes(ctx, r)
	case notice.Kind == request.NoticeUndelivered:
		return b.tellOfUndelivered(ctx, r, notice)
	case notice.Kind == request.NoticeLink && r.NeedsCard():
		return errAwaitsCard
	case notice.Kind == request.NoticeLink:
		return b.linkFromRun(ctx, r)
	case r.SendsCopies():
		return b.sayUnderCopies(ctx, r, notice)
	default:
		return b.callApprovers(ctx, r, notice)
	}
}

// routeOf says what a notice is in the card's thread, if anything, and who gets a DM.
func routeOf(r *request.Request, notice request.Notice) (inThread request.NoticeKind, byDM []policy.Member) {
	card, _ := r.Card()
	switch kind := notice.Kind; {
	case notice.To != "":
		return "", []policy.Member{policy.Member(notice.To)}
	case kind == request.NoticeNudge && card.ThreadTS != "":
		return request.NoticeRemind, nil // a question stays in its conversation
	case kind == request.NoticeInvite, kind == request.NoticeNudge, kind == request.NoticeStage && r.Gate.Notify == policy.NotifyDM:
		return "", r.Called()
	case kind == request.NoticeEscalated && r.Level > 0:
		return kind, r.Newcomers() // they may not be in the card's channel, where a mention would not reach them
	case kind != request.NoticeStage && len(r.Called()) > request.MaxMentioned:
		return kind, r.Called()
	default:
		return kind, nil
	}
}

// callApprovers sends a notice in the card's thread, by DM, or both. Neither holds up the
// other, and each stands in where the other reaches nobody.
func (b *Bot) callApprovers(ctx context.Context, r *request.Request, notice request.Notice) error {
	progress := noticeProgress{notice: notice}
	inThread, byDM := routeOf(r, notice)
	if found := b.callByDM(ctx, r, &progress, byDM); !found && inThread == "" && notice.To == "" {
		inThread = request.NoticeRemind
	}
	card, hasCard := r.Card()
	var refusal error
	if inThread != "" && hasCard {
		progress.once("thread", func() error {
			if refusal = b.sayUnder(ctx, r, card, blocks.Notice(r, inThread, b.Slack.mentions(r))); errors.Is(refusal, errCardGone) {
				return cmp.Or(b.Approvals.CardGone(ctx, r, card.Message), errAwaitsCard)
			}
			return refusal
		})
	} else if inThread != "" {
		progress.failures = append(progress.failures, errAwaitsCard)
	}
	if slackerr.Lasting(refusal) && byDM == nil {
		b.callByDM(ctx, r, &progress, r.Called())
	}
	return b.keepProgress(ctx, r, progress)
}

// callByDM sends a notice to each of the members, and reports whether it found any.
func (b *Bot) callByDM(ctx context.Context, r *request.Request, progress *noticeProgress, members []policy.Member) (found bool) {
	users, err := b.Slack.userIDs(ctx, members...)
	if err != nil {
		b.Log.Warn("some approvers cannot be looked up, and have had no DM", "request", r.ID, "error", err)
		if slackerr.Code(err) != "missing_scope" && slackerr.Code(err) != "plan_upgrade_required" {
			progress.failures = append(progress.failures, err)
		}
	}
	kind := progress.notice.Kind
	isNew := kind != request.NoticeRemind && kind != request.NoticeNudge && kind != request.NoticeHeld
	for _, user := range users {
		progress.once(user, func() error {
			if r.Open() {
				return b.queueNudge(ctx, user, r, isNew)
			}
			return b.postTitled(ctx, request.Message{Channel: user}, blocks.Notice(r, kind, nil), pace.Call{}, r)
		})
	}
	return len(users) > 0
}

// noticeProgress is one attempt at a notice that consists of several messages.
type noticeProgress struct {
	notice   request.Notice
	advanced bool
	// failures are those after which to try again, and refusals the others.
	failures, refusals []error
}

// once sends one of the messages, unless an earlier attempt has.
func (p *noticeProgress) once(name string, send func() error) {
	if slices.Contains(p.notice.Reached, name) {
		return
	}
	switch err := send(); {
	case err == nil:
		p.notice.Reached, p.advanced = append(slices.Clip(p.notice.Reached), name), true
	case slackerr.Lasting(err):
		p.refusals = append(p.refusals, err)
	default:
		p.failures = append(p.failures, err)
	}
}

// keepProgress stores how far an attempt has got if another must follow, and returns why it must.
func (b *Bot) keepProgress(ctx context.Context, r *request.Request, p noticeProgress) error {
	if len(p.refusals) > 0 {
		b.Log.Warn("Slack refuses a part of a notice", "request", r.ID, "notice", p.notice.Kind, "error", errors.Join(p.refusals...))
	}
	if len(p.failures) == 0 {
		return nil
	}
	if p.advanced {
		p.failures = append(p.failures, b.Approvals.NoticePartlySent(ctx, r.ID, p.notice))
	}
	others := slices.DeleteFunc(p.failures, func(err error) bool { return errors.Is(err, errAwaitsCard) })
	return cmp.Or(errors.Join(others...), errAwaitsCard)
}

// tellRequester sends the outcome, unless the requester has just decided it on their own copy.
func (b *Bot) tellRequester(ctx context.Context, r *request.Request) (dm request.Message, err error) {
	user, err := b.memberID(ctx, r.Requester)
	if err != nil || user == "" {
		return dm, err
	}
	if _, has := r.CopyFor(user); has && r.Status != request.Lapsed && r.Status != request.Cancelled && r.Decision != nil &&
		len(r.Decision.By) == 1 && r.Decision.By[0].ID == user {
		return dm, nil
	}
	return b.Slack.post(ctx, request.Message{Channel: user}, blocks.Notice(r.SeenBy(user), request.NoticeOutcome, b.Slack.mentions(r)), pace.Call{})
}

// memberID returns a requester's account, or "". It finds only a full member, since the agent may name anyone as its requester.
func (b *Bot) memberID(ctx context.Context, requester string) (string, error) {
	if requester == "" {
		return "", nil
	}
	users, err := b.Slack.userIDs(ctx, policy.Member(requester))
	if err != nil || len(users) == 0 {
		return "", err
	}
	person, err := b.Slack.Person(ctx, users[0])
	if err != nil || person.Membership != request.Member {
		return "", err
	}
	return person.ID, nil
}

// redrawOutcomes takes what has been erased out of the DMs and the reminders about a request.
func (b *Bot) redrawOutcomes(ctx context.Context, r *request.Request) (failures error) {
	for _, dm := range r.Told {
		if err := b.Slack.update(ctx, dm, blocks.Notice(r.SeenBy(""), request.NoticeOutcome, b.Slack.mentions(r)), r.Agent); !slackerr.Gone(err) {
			failures = errors.Join(failures, err)
		}
	}
	return failures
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

// queueNudge queues a DM about a request. A reminder is delayed by a twentieth of the request's age, so that
// others can share its message. The least delay is longer than a sweep, by which their timers can be late.
func (b *Bot) queueNudge(ctx context.Context, user string, r *request.Request, isNew bool) error {
	id := store.DerivedID("nudge", store.PartitionFor(user), user)
	return store.Update(ctx, b.Store, id, func(queued *nudges) []store.Job {
		job, list := store.Job{Kind: jobs.Nudge, Subject: id, KeepEarlier: true}, &queued.New
		if !isNew {
			now := b.Store.Now()
			job.Due, list = now.Add(min(max(now.Sub(r.AskedAt)/20, 3*time.Second), 5*time.Minute)), &queued.Stale
		}
		if queued.User = user; !slices.Contains(*list, r.ID) && len(*list) < maxNudged {
			*list = append(*list, r.ID)
		}
		return []store.Job{job}
	})
}

func (b *Bot) sendNudge(ctx context.Context, id string) (again time.Time, err error) {
	var queued nudges
	record, err := b.Store.Load(ctx, id)
	if err = cmp.Or(err, record.Decode(&queued)); err != nil {
		return again, err
	}
	var failures error
	for _, requestID := range queued.New {
		_, err := b.nudge(ctx, id, queued.User, []string{requestID}, true)
		if _, limited := errors.AsType[pace.LaterError](err); limited {
			return again, err
		}
		failures = errors.Join(failures, err)
	}
	again, err = b.nudge(ctx, id, queued.User, queued.Stale, false)
	if failures != nil {
		return time.Time{}, errors.Join(failures, err)
	}
	return again, err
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
		if !isNew && r.Quiet(user) {
			return true
		}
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
		if err := b.postTitled(ctx, request.Message{Channel: user}, message, pace.Call{Urgent: isNew}, waiting...); err != nil && !slackerr.Lasting(err) {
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
	message := blocks.Digest(b.forDigest(ctx, o.Channel, oldest), total)
	note := "Head of the audit record, for `gatepost audit verify --head`: `" + head.String() + "`"
	message.Blocks = append(message.Blocks, slack.NewContextBlock("", slack.NewTextBlockObject(slack.MarkdownType, note, false, true)))
	_, err = b.Slack.post(ctx, request.Message{Channel: o.Channel}, message, pace.Call{})
	return head.String(), err
}
