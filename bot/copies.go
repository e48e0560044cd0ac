package bot

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks"
	"github.com/gatepost-bot/gatepost/bot/internal/pace"
	"github.com/gatepost-bot/gatepost/internal/base/slackerr"
)

var errNobodyToAsk = errors.New("no copy was sent")

const nobodyToAsk = "Nobody who may decide can get a DM from the app. Check the rule's approvers with `gatepost doctor`, and that the app's Messages tab is on."

// hasCopy reports whether any of the requests on a card has recorded the user's copy.
func (group cardGroup) hasCopy(user string) bool {
	return slices.ContainsFunc(group.onCard(), func(r *request.Request) bool {
		_, has := r.CopyFor(user)
		return has
	})
}

// postCopies sends the card to each person who is called on and has no copy. One that fails holds up no other.
func (b *Bot) postCopies(ctx context.Context, subject string, group cardGroup) (again time.Time, err error) {
	asking := slices.DeleteFunc(group.onCard(), func(r *request.Request) bool { return !r.SendsCopies() || !r.Open() && !r.NeedsCard() })
	users, failures := b.recipients(ctx, asking)
	reached := slices.ContainsFunc(users, group.hasCopy)
	var refusal error
	for _, user := range slices.DeleteFunc(slices.Clone(users), group.hasCopy) {
		if changed, err := b.hasChanged(ctx, subject, group); changed || err != nil {
			return b.Store.Now(), err
		}
		card, err := b.newCard(ctx, group, request.Message{Channel: user})
		if err == nil {
			card.To, reached = user, true
			err = b.recordCard(ctx, group.onCard(), card)
		}
		if slackerr.Lasting(err) {
			b.Log.Warn("an approver cannot get a copy of a card", "request", asking[0].ID, "user", user, "error", err)
			refusal = err
		} else {
			failures = errors.Join(failures, err)
		}
	}
	// With nobody left to call on, the copies that are out will do.
	if reached || len(users) == 0 && failures == nil && !slices.ContainsFunc(asking, (*request.Request).NeedsCard) {
		return again, failures
	}
	if failures == nil {
		failures = errors.Join(errNobodyToAsk, refusal)
	}
	return again, b.recordFailure(ctx, asking, policy.ToApprovers, failures)
}

// hasChanged reports whether a card would now be drawn otherwise, and so perhaps for other people.
func (b *Bot) hasChanged(ctx context.Context, subject string, drawn cardGroup) (bool, error) {
	now, err := b.loadCardGroup(ctx, subject)
	return !slices.EqualFunc(now.requests, drawn.requests, (*request.Request).LooksLike), err
}

// recipients lists who is to have a copy: those who are called on and could decide, which leaves out a group's guests
// and a requester who may not approve. With an error, it lists those that it found.
func (b *Bot) recipients(ctx context.Context, requests []*request.Request) (users []string, failures error) {
	for _, r := range requests {
		called, err := b.Slack.userIDs(ctx, r.Called()...)
		failures = errors.Join(failures, err)
		requester, _ := b.memberID(ctx, r.Requester) // it only orders the copies
		for _, user := range called {
			if slices.Contains(users, user) {
				continue
			}
			waiting, err := b.Approvals.Awaiting(ctx, request.Person{ID: user}, []string{r.ID})
			switch {
			case err != nil:
				failures = errors.Join(failures, err)
			case len(waiting) == 0 && r.Open():
			case user == requester:
				users = slices.Insert(users, 0, user) // the agent is given the link to the first copy
			default:
				users = append(users, user)
			}
		}
	}
	return users, failures
}

// sayUnderCopies posts a notice under the copy of each person whom it concerns. A copy
// that was posted after the notice was queued has told its reader already.
func (b *Bot) sayUnderCopies(ctx context.Context, r *request.Request, notice request.Notice) error {
	kind, members := notice.Kind, r.Called()
	if kind == request.NoticeNudge || kind == request.NoticeInvite {
		kind = request.NoticeRemind
	}
	if kind == request.NoticeEscalated {
		members = r.Newcomers()
	}
	if notice.To != "" {
		members = []policy.Member{policy.Member(notice.To)}
	}
	users, failures := b.Slack.userIDs(ctx, members...)
	for _, user := range users {
		card, has := r.CopyFor(user)
		if !has || card.Heard >= notice.Seq || r.Quiet(user) && (kind == request.NoticeRemind || kind == request.NoticeHeld) {
			continue
		}
		waiting, err := b.Approvals.Awaiting(ctx, request.Person{ID: user}, []string{r.ID})
		if err == nil && (len(waiting) > 0 || !r.Open()) {
			err = b.sayUnder(ctx, r, card, blocks.Notice(r.SeenBy(user), kind, b.Slack.mentions(r)))
		}
		switch {
		case errors.Is(err, errCardGone):
			err = b.Approvals.CardGone(ctx, r, card.Message)
		case err == nil || slackerr.Lasting(err):
			err = b.Approvals.NoticeSentUnder(ctx, r.ID, card.Message, notice)
		}
		failures = errors.Join(failures, err)
	}
	return failures
}

var errCardGone = errors.New("the card has been deleted, or its channel closed")

// sayUnder posts a message in a card's thread, or returns errCardGone.
func (b *Bot) sayUnder(ctx context.Context, r *request.Request, card request.Card, message blocks.Message) error {
	posted, err := b.Slack.postMessage(ctx, card.Thread(), message, pace.Call{})
	switch {
	case slackerr.ChannelGone(err):
		return errCardGone
	case err != nil:
		return err
	case posted.ThreadTS != "" || card.ThreadTS != "":
		b.recordTitled(ctx, posted.Message, r)
		return nil
	}
	// Slack puts a reply to a deleted message in the channel, where it makes no sense.
	if err := b.Slack.delete(ctx, posted.Message); err != nil {
		b.Log.Warn("cannot remove a reply to a deleted card", "request", r.ID, "error", err)
	}
	return errCardGone
}
