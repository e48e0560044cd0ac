package bot

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/blocks"
	"github.com/gatepost-bot/gatepost/internal/base/slackerr"
)

// maxDMs is the most people who get a DM each about one request. More are mentioned in its thread.
const maxDMs = 25

// sendNotices sends what a request owes. A notice that needs a card waits for
// it, because posting the card schedules this job again.
func (b *Bot) sendNotices(ctx context.Context, id string) (again time.Time, err error) {
	bd, err := b.loadBoard(ctx, id)
	if err != nil || len(bd.requests) == 0 {
		return again, err
	}
	r := bd.requests[0]
	var failures error
	for _, notice := range r.Notices {
		now := b.store.Now()
		if workResumes := r.Gate.Hours.Add(now, 0); workResumes.After(now) && causedByTheClock(notice.Kind) {
			again = workResumes
			continue
		}
		if r.NeedsCard() && notice.Kind != approvals.NoticeOutcome {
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

func (b *Bot) deliver(ctx context.Context, r *approvals.Request, notice approvals.Notice) error {
	err := b.sendNotice(ctx, r, notice.Kind)
	if errors.Is(err, errCardGone) {
		card, _ := r.Card()
		return b.gate.CardLost(ctx, r.ID, card.Message) // the notice follows the new card
	}
	if slackerr.Gone(err) {
		b.log.Warn("a notice cannot be delivered", "request", r.ID, "notice", notice.Kind, "error", err)
	} else if err != nil {
		return err
	}
	return b.gate.NoticeSent(ctx, r.ID, notice)
}

var errCardGone = errors.New("the card has been deleted")

// causedByTheClock tells the notices that keep to working hours, even when downtime has made them late.
func causedByTheClock(kind approvals.NoticeKind) bool {
	return slices.Contains([]approvals.NoticeKind{
		approvals.NoticeRemind, approvals.NoticeNudge, approvals.NoticeEscalated, approvals.NoticeHeld,
	}, kind)
}

func (b *Bot) sendNotice(ctx context.Context, r *approvals.Request, kind approvals.NoticeKind) error {
	switch card, _ := r.Card(); {
	case kind == approvals.NoticeNudge && card.ThreadTS != "":
		return b.sayInThread(ctx, r, approvals.NoticeRemind) // a question stays in its conversation
	case kind == approvals.NoticeOutcome:
		return b.tellRequester(ctx, r)
	case kind == approvals.NoticeLink:
		return b.linkFromRun(ctx, r)
	case kind == approvals.NoticeInvite, kind == approvals.NoticeNudge,
		kind == approvals.NoticeStage && r.Gate.Notify == policy.NotifyDM:
		return b.reachApprovers(ctx, r, kind)
	case kind == approvals.NoticeEscalated && r.Level > 0:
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

func (b *Bot) sayInThread(ctx context.Context, r *approvals.Request, kind approvals.NoticeKind) error {
	card, _ := r.Card()
	thread := approvals.Message{Channel: card.Channel, TS: cmp.Or(card.ThreadTS, card.TS)}
	_, err := b.slack.post(ctx, thread, blocks.Notice(r, kind, b.slack.mentions(r)), false)
	if code := slackerr.Code(err); card.ThreadTS == "" && (code == "thread_not_found" || code == "message_not_found") {
		return errCardGone
	}
	return err
}

// reachApprovers hands the request to the DM of each person who can still decide it.
func (b *Bot) reachApprovers(ctx context.Context, r *approvals.Request, kind approvals.NoticeKind) error {
	users := b.reachable(ctx, r, r.Called())
	if len(users) == 0 || len(users) > maxDMs {
		return b.sayInThread(ctx, r, approvals.NoticeRemind)
	}
	return b.queueNudges(ctx, users, r, kind != approvals.NoticeNudge)
}

// reachable lists the accounts behind those of the members that can be looked up now.
func (b *Bot) reachable(ctx context.Context, r *approvals.Request, members []policy.Member) []string {
	users, err := b.slack.userIDs(ctx, members...)
	if err != nil {
		b.log.Warn("some approvers cannot be looked up, and get no DM", "request", r.ID, "error", err)
	}
	return users
}

func (b *Bot) queueNudges(ctx context.Context, users []string, r *approvals.Request, isNew bool) (err error) {
	for _, user := range users {
		err = errors.Join(err, b.queueNudge(ctx, user, r, isNew))
	}
	return err
}

// tellRequester writes only to a full member, since the agent may name anyone as its requester.
func (b *Bot) tellRequester(ctx context.Context, r *approvals.Request) error {
	users, err := b.slack.userIDs(ctx, policy.Member(r.Requester))
	if err != nil || len(users) == 0 {
		return err
	}
	requester, err := b.slack.Person(ctx, users[0])
	if err != nil || requester.Standing != approvals.Member {
		return err
	}
	_, err = b.slack.post(ctx, approvals.Message{Channel: requester.ID}, blocks.Notice(r, approvals.NoticeOutcome, b.slack.mentions(r)), false)
	return err
}
