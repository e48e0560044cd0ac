package approvals

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/record/jobs"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// The job for a shared card has its first request's id under this kind as its
// subject, so that one job at a time writes to the card.
const sharedCardKind = "mates"

func cardSubject(id string, sharedBy []string) string {
	if len(sharedBy) == 0 {
		return id
	}
	return sharedCardKind + strings.TrimPrefix(sharedBy[0], requestKind)
}

// RequestsOnCard returns the requests that the subject of a card's job stands for, and
// whether they are a batch's. It returns none if they no longer exist, and is
// Unavailable while a batch is still being stored.
func (s *Service) RequestsOnCard(ctx context.Context, subject string) (requests []*request.Request, shared bool, err error) {
	rest, shared := strings.CutPrefix(subject, sharedCardKind)
	if shared {
		subject = requestKind + rest
	}
	some, err := s.GetReplicated(ctx, subject)
	if shared && skippable(err) {
		some, err = s.otherOnCard(ctx, subject, err)
	}
	if err != nil {
		return nil, shared, unlessGone(err)
	}
	if !shared {
		return []*request.Request{some}, false, nil
	}
	storing := false
	for _, id := range some.Ledger.BatchCardIDs {
		r, err := s.GetReplicated(ctx, id)
		if err == nil {
			requests = append(requests, r)
		} else if !skippable(err) {
			return nil, true, err
		}
		// They are stored in order, so only the last one shows whether more are to come.
		storing = request.CodeOf(err) == request.NotFound && s.store.Now().Before(some.CreatedAt.Add(batchStoreTime))
	}
	if storing {
		return nil, true, request.Refuse(request.Unavailable, "The batch is still being stored.")
	}
	return requests, true, nil
}

// otherOnCard returns a request that was made for the same card as first, which is lost or damaged, or else cause.
func (s *Service) otherOnCard(ctx context.Context, first string, cause error) (*request.Request, error) {
	p, err := store.PartitionOf(first)
	if err != nil {
		return nil, cause
	}
	others, err := s.listed(ctx, store.Query{Indexes: []string{cardIndex(first)}, Within: []store.Partition{p}, Limit: callsPerCard, Archived: true})
	if len(others) == 0 {
		return nil, cmp.Or(err, cause)
	}
	return others[0], nil
}

// CardPosted records a new card that was rendered from shown.
func (s *Service) CardPosted(ctx context.Context, shown *request.Request, card request.Card) error {
	return s.update(ctx, shown.ID, func(t *request.Transition) { t.CardPosted(shown, card) })
}

// CardLost forgets a card that Slack no longer lets us change. An open request gets a new one.
func (s *Service) CardLost(ctx context.Context, id string, lost request.Message) error {
	return s.update(ctx, id, func(t *request.Transition) { t.CardLost(lost) })
}

// CardGone is CardLost for a request and for all that share the card with it.
func (s *Service) CardGone(ctx context.Context, r *request.Request, gone request.Message) error {
	i := slices.IndexFunc(r.Cards, func(card request.Card) bool { return card.Message == gone })
	if i < 0 || len(r.Cards[i].SharedCardIDs) == 0 {
		return s.CardLost(ctx, r.ID, gone)
	}
	sharedBy := r.Cards[i].SharedCardIDs
	for _, id := range sharedBy {
		if err := s.CardLost(ctx, id, gone); err != nil && !skippable(err) {
			return err
		}
	}
	// The job that the first loss scheduled may have found the card on the others.
	return s.store.Schedule(ctx, store.Job{Kind: jobs.Post, Subject: cardSubject(r.ID, sharedBy)})
}

// ChannelGone is CardGone for every open request whose card is in a channel.
func (s *Service) ChannelGone(ctx context.Context, channel string) error {
	for page, err := range s.store.Pages(ctx, store.Query{Indexes: []string{openIndex}, Limit: 100}) {
		if err != nil {
			return err
		}
		requests, err := s.loadAll(ctx, page)
		for _, r := range requests {
			for _, card := range r.LiveCards() {
				if card.Channel == channel {
					err = errors.Join(err, s.CardGone(ctx, r, card.Message))
				}
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// CardRefused is SetDeliveryError for a problem that lasts until a person mends it.
func (s *Service) CardRefused(ctx context.Context, id, problem string) error {
	return s.update(ctx, id, func(t *request.Transition) { t.CardRefused(problem) })
}

// SetDeliveryError shows on the request why Slack will not take its card, or clears that.
func (s *Service) SetDeliveryError(ctx context.Context, id, problem string) error {
	return s.update(ctx, id, func(t *request.Transition) { t.SetDeliveryError(problem) })
}

// NoticeSent takes a notice out of a request's queue.
func (s *Service) NoticeSent(ctx context.Context, id string, sent request.Notice) error {
	return s.update(ctx, id, func(t *request.Transition) { t.NoticeSent(sent) })
}

// NoticePartlySent keeps whom a notice has reached so far.
func (s *Service) NoticePartlySent(ctx context.Context, id string, sent request.Notice) error {
	return s.update(ctx, id, func(t *request.Transition) { t.NoticePartlySent(sent) })
}

// NoticeSentUnder notes that a notice has been posted under one copy of a card.
func (s *Service) NoticeSentUnder(ctx context.Context, id string, card request.Message, sent request.Notice) error {
	return s.update(ctx, id, func(t *request.Transition) { t.NoticeSentUnder(card, sent) })
}

// TitleQuoted records a message that has the request's title, as it was in shown.
func (s *Service) TitleQuoted(ctx context.Context, shown *request.Request, message request.Message) error {
	return s.update(ctx, shown.ID, func(t *request.Transition) { t.Quoted(shown, message) })
}

// RequesterTold is NoticeSent for the outcome, which was drawn from shown and is now in a DM.
func (s *Service) RequesterTold(ctx context.Context, shown *request.Request, sent request.Notice, dm request.Message) error {
	return s.update(ctx, shown.ID, func(t *request.Transition) {
		t.NoticeSent(sent)
		t.Quoted(shown, dm)
	})
}
