package approvals

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

const (
	// A shared card's subject is its first request's id under this kind, so that
	// one job at a time writes to the card.
	matesKind = "mates"
	maxCards  = 20
)

func cardSubject(id string, mates []string) string {
	if len(mates) == 0 {
		return id
	}
	return matesKind + strings.TrimPrefix(mates[0], requestKind)
}

// NeedsCard reports whether the request has no card, and needs a person's attention or has left a card that says it moved.
func (r *Request) NeedsCard() bool {
	_, has := r.Card()
	return (r.Open() || r.UndoFailed() || r.cancelledForTooFew() || len(r.Cards) > 0) && !has
}

// MissedSharedCard reports whether the request was born into a batch whose card it does not know.
func (r *Request) MissedSharedCard() bool {
	return len(r.Ledger.Mates) > 0 && !slices.ContainsFunc(r.Cards, func(card Card) bool { return len(card.Mates) > 0 })
}

// Shown returns the requests that the subject of a card's job stands for, and
// whether they are a batch's. It returns none if they no longer exist, and is
// Unavailable while a batch is still being stored.
func (s *Service) Shown(ctx context.Context, subject string) (requests []*Request, shared bool, err error) {
	rest, shared := strings.CutPrefix(subject, matesKind)
	if shared {
		subject = requestKind + rest
	}
	first, err := s.Confirmed(ctx, subject)
	if shared && errors.Is(err, store.ErrUnreadable) {
		first, err = s.mateOf(ctx, subject, err)
	}
	if err != nil {
		return nil, shared, unlessGone(err)
	}
	if !shared {
		return []*Request{first}, false, nil
	}
	for _, id := range first.Ledger.Mates {
		r, err := s.Confirmed(ctx, id)
		switch {
		case err == nil:
			requests = append(requests, r)
		case CodeOf(err) == NotFound && s.store.Now().Before(first.CreatedAt.Add(birthGrace)):
			return nil, true, refuse(Unavailable, "The batch is still being stored.")
		case !skippable(err):
			return nil, true, err
		}
	}
	return requests, true, nil
}

// CardPosted records a new card that was rendered from shown.
func (s *Service) CardPosted(ctx context.Context, shown *Request, card Card) error {
	return s.note(ctx, shown.ID, func(t *transition) {
		r := t.r
		// An edit may have sent the request elsewhere while its card was on the way.
		card.Moved = len(card.Mates) != len(r.Mates) || (shown.Gate.Channel != r.Gate.Channel && card.ThreadTS == "")
		recorded := r.cardAt(card.Message)
		// A click that came first has owed an update, but a shared card may have been redrawn since.
		if (recorded == nil || len(card.Mates) > 0) && shown.look().differs(r.look()) {
			t.oweUpdate(card)
		}
		if recorded == nil {
			card.Announced = false // it may be the copy that a mate has
			r.Cards = append(r.Cards, card)
			recorded = r.cardAt(card.Message)
		}
		recorded.ThreadTS, recorded.Moved = cmp.Or(card.ThreadTS, recorded.ThreadTS), recorded.Moved || card.Moved
		if !card.Moved {
			r.DeliveryError = ""
			t.announce(recorded)
		} else if r.NeedsCard() {
			r.Mates = nil // as when a request moves later, its next card is its own
		}
	})
}

// announce owes the notices that point to a new card.
func (t *transition) announce(card *Card) {
	r := t.r
	if card.Announced || !r.Open() {
		return
	}
	invite, link := r.invitesByDM(), r.Thread != (Message{}) && card.ThreadTS == ""
	if invite {
		t.owe(NoticeInvite)
	}
	if link {
		t.owe(NoticeLink)
	}
	card.Announced = invite || link
}

// invitesByDM reports whether approvers are told of the card by DM: a rule says
// so, or is one whose people watch another channel.
func (r *Request) invitesByDM() bool {
	return slices.ContainsFunc(r.Gate.Rules(), func(rule policy.Gate) bool {
		return rule.Notify == policy.NotifyDM || rule.Channel != r.Gate.Channel
	})
}

// callNewcomers tells people that a request which has a card now waits for them.
func (t *transition) callNewcomers() {
	if t.owe(NoticeStage); t.r.invitesByDM() && t.r.Gate.Notify != policy.NotifyDM {
		t.owe(NoticeInvite)
	}
}

// noticeCard records a card whose post was not, because Slack's answer or the commit was lost.
func (t *transition) noticeCard(found Card) {
	r := t.r
	if found.TS == "" || r.cardAt(found.Message) != nil || len(r.Cards) >= maxCards {
		return
	}
	if len(r.Mates) == 0 && r.MissedSharedCard() {
		return // it has left its batch, and this may be the batch's card, which it would overwrite
	}
	card, has := r.Card()
	found.Mates, found.Moved = r.Mates, has && card.Channel != found.Channel
	r.Cards = append(r.Cards, found)
	t.oweUpdate(found) // which also records a shared card on the others
}

func (r *Request) cardAt(message Message) *Card {
	if i := slices.IndexFunc(r.Cards, func(card Card) bool { return card.Message == message }); i >= 0 {
		return &r.Cards[i]
	}
	return nil
}

func (t *transition) oweUpdate(card Card) { owe(&t.commit, updateOf(t.r, card, t.now)) }

// CardLost forgets a card that Slack no longer lets us change. An open request gets a new one.
func (s *Service) CardLost(ctx context.Context, id string, lost Message) error {
	return s.note(ctx, id, func(t *transition) {
		t.r.Cards = slices.DeleteFunc(t.r.Cards, func(card Card) bool { return card.Message == lost })
	})
}

// SetDeliveryError shows on the request why Slack will not take its card, or clears that.
func (s *Service) SetDeliveryError(ctx context.Context, id, problem string) error {
	return s.note(ctx, id, func(t *transition) { t.r.DeliveryError = problem })
}

// NoticeSent strikes a notice off those that are owed.
func (s *Service) NoticeSent(ctx context.Context, id string, sent Notice) error {
	return s.note(ctx, id, func(t *transition) {
		t.r.Notices = slices.DeleteFunc(t.r.Notices, func(notice Notice) bool { return notice == sent })
	})
}

func (s *Service) note(ctx context.Context, id string, change func(*transition)) error {
	_, err := s.apply(ctx, id, func(t *transition) error {
		change(t)
		return nil
	})
	return err
}
