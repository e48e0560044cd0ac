package request

import (
	"slices"

	"github.com/gatepost-bot/gatepost/approvals/policy"
)

// SendsCopies reports whether the request's card goes to each approver's DM instead of a channel.
func (r *Request) SendsCopies() bool { return r.Gate.Channel == policy.ToApprovers }

// CopyFor returns the copy in a user's DM on which the request can be decided, if they have one.
func (r *Request) CopyFor(user string) (Card, bool) {
	for _, card := range r.Cards {
		if card.isLiveCopy() && card.To == user {
			return card, true
		}
	}
	return Card{}, false
}

func (c Card) isLiveCopy() bool { return c.To != "" && !c.Moved }

// SeenBy returns the request to draw in a message for one user, or for a channel if user is "".
// Its link leads to their own copy, and never to a DM that they cannot open.
func (r *Request) SeenBy(user string) *Request {
	if !slices.ContainsFunc(r.Cards, Card.isLiveCopy) {
		return r
	}
	seen := r.Clone()
	for i, card := range seen.Cards {
		if card.isLiveCopy() && card.To == user {
			seen.Cards[0], seen.Cards[i] = card, seen.Cards[0]
		} else if card.To != "" {
			seen.Cards[i].Permalink = ""
		}
	}
	return seen
}

// MayLackCopies reports whether someone may have come to need a copy since the request was as in was.
// A notice counts too, which is when a user group's new members are found.
func (r *Request) MayLackCopies(was *Request) bool {
	if !r.SendsCopies() || !r.Open() {
		return false
	}
	return !was.Open() || r.Revision != was.Revision || r.Ledger.Notices != was.Ledger.Notices ||
		len(r.LiveCards()) < len(was.LiveCards()) || !slices.Equal(r.Called(), was.Called())
}

// audience lists whose copies may show the request.
func (r *Request) audience() []policy.Member {
	members := append(allApprovers(r.Gate, r.Level), r.Approvers()...)
	for _, voter := range r.voters() {
		if voter.For.ID != "" {
			members = append(members, policy.Member(voter.ID))
		}
	}
	return members
}

// hasLeftAudience reports whether a user, who could be shown an earlier state of the request, is no approver of this one.
// An edit has that checked even if the lists are the same, since a user group may have changed.
func (t *Transition) hasLeftAudience(user string, earlier *Request) bool {
	now := t.r.audience()
	shrank := slices.ContainsFunc(earlier.audience(), func(member policy.Member) bool { return !slices.Contains(now, member) })
	return (shrank || t.r.Revision != earlier.Revision) && !t.people.admits(Person{ID: user}, now)
}

// MoveCopies marks the copies of those who are no longer approvers, so that they
// are not shown arguments which are now for others. It follows every command.
func (t *Transition) MoveCopies() {
	r := t.r
	for i, card := range r.Cards {
		if card.isLiveCopy() && (r.Open() || r.Revision != t.before.Revision) && t.hasLeftAudience(card.To, t.before) {
			r.Cards[i].Moved = true
		}
	}
}

// NoticeSentUnder notes that a notice has been posted under one copy, so that a retry leaves that one out.
func (t *Transition) NoticeSentUnder(message Message, sent Notice) {
	if card := t.r.cardAt(message); card != nil {
		card.Heard = max(card.Heard, sent.Seq)
	}
}
