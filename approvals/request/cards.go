package request

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/gatepost-bot/gatepost/approvals/policy"
)

// Card is a message that shows the request.
type Card struct {
	Message
	Permalink string `json:"permalink,omitempty"`
	// ThreadTS is set for a card that is a reply, and names the root of its thread.
	ThreadTS string `json:"thread_ts,omitempty"`
	// SharedCardIDs are the requests on a batch's card.
	SharedCardIDs []string `json:"mates,omitempty"`
	// Moved marks a card whose request went on to other approvers.
	Moved bool `json:"moved,omitempty"`
	// Announced marks a card whose notices have been queued, since the card may be recorded twice.
	Announced bool `json:"announced,omitempty"`
	// To is the user in whose DM the card is, if it is one of the copies that each approver gets.
	To string `json:"to,omitempty"`
	// Heard is the Seq of the latest notice that a copy's reader has had, or has no need of.
	Heard int `json:"heard,omitempty"`
}

// Thread is where a reply under the card goes.
func (c Card) Thread() Message { return Message{Channel: c.Channel, TS: cmp.Or(c.ThreadTS, c.TS)} }

// LiveCards lists the cards on which the request can be decided: usually one, or a copy for each approver.
func (r *Request) LiveCards() []Card {
	return slices.DeleteFunc(slices.Clone(r.Cards), func(card Card) bool { return card.Moved })
}

// Card returns the first card on which the request can be decided, if it has one.
func (r *Request) Card() (Card, bool) {
	for _, card := range r.Cards {
		if !card.Moved {
			return card, true
		}
	}
	return Card{}, false
}

func (r *Request) cardAt(message Message) *Card {
	if i := slices.IndexFunc(r.Cards, func(card Card) bool { return card.Message == message }); i >= 0 {
		return &r.Cards[i]
	}
	return nil
}

// NeedsCard reports whether the request has no card, and needs a person's attention or has left a card that says it moved.
func (r *Request) NeedsCard() bool {
	_, has := r.Card()
	return (r.Open() || r.UndoFailed() || r.cancelledForTooFew() || len(r.Cards) > 0) && !has
}

// MissedSharedCard reports whether the request was made in a batch whose card it has not recorded.
func (r *Request) MissedSharedCard() bool {
	return len(r.Ledger.BatchCardIDs) > 0 && !slices.ContainsFunc(r.Cards, func(card Card) bool { return len(card.SharedCardIDs) > 0 })
}

// LooksLike reports whether a card shows the two states of a request alike.
func (r *Request) LooksLike(other *Request) bool {
	return r.Status == other.Status && r.Revision == other.Revision && r.Stage == other.Stage && r.Level == other.Level &&
		r.Attempts == other.Attempts && r.Erased() == other.Erased() && r.AgentGone() == other.AgentGone() &&
		slices.Equal(r.Away, other.Away) && r.AllAway == other.AllAway &&
		r.Deadline.UnixMilli() == other.Deadline.UnixMilli() && r.ValidUntil.UnixMilli() == other.ValidUntil.UnixMilli() &&
		r.Ledger.Previews == other.Ledger.Previews && r.Ledger.PreviewsDue == other.Ledger.PreviewsDue &&
		slices.Equal(r.SharedCardIDs, other.SharedCardIDs) && reflect.DeepEqual(&r.Gate, &other.Gate) &&
		slices.EqualFunc(r.Votes, other.Votes, func(a, b Vote) bool { return reflect.DeepEqual(a, b) })
}

// CardPosted records a new card that was drawn from shown.
func (t *Transition) CardPosted(shown *Request, card Card) {
	r := t.r
	// An edit may have sent the request elsewhere while its card was on the way.
	card.Moved = len(card.SharedCardIDs) != len(r.SharedCardIDs) || (shown.Gate.Channel != r.Gate.Channel && card.ThreadTS == "")
	if card.To != "" {
		card.Heard, card.Moved = shown.Ledger.Notices, card.Moved || t.hasLeftAudience(card.To, shown)
	}
	recorded := r.cardAt(card.Message)
	// A click that recorded the card first has queued an update, but a shared card may have been redrawn since.
	if (recorded == nil || len(card.SharedCardIDs) > 0) && !shown.LooksLike(r) {
		t.Redraw = append(t.Redraw, card)
	}
	if recorded == nil {
		card.Announced = false // it may have been copied from another request on the card
		r.Cards = append(r.Cards, card)
		recorded = r.cardAt(card.Message)
	}
	recorded.ThreadTS, recorded.Moved = cmp.Or(card.ThreadTS, recorded.ThreadTS), recorded.Moved || card.Moved
	if !card.Moved {
		r.DeliveryError = ""
		t.announce(recorded)
	} else if r.NeedsCard() {
		r.SharedCardIDs = nil // as when a request moves later, its next card is its own
	}
}

// maxCards bounds the cards that clicks can add, in channels or in one person's DM.
const maxCards = 20

// RecordClickedCard records the card on which somebody clicked, if the request does
// not know it because Slack's answer to the post, or the commit after it, was lost.
func (t *Transition) RecordClickedCard(found Card) {
	r := t.r
	if found.TS == "" || r.cardAt(found.Message) != nil {
		return
	}
	if !r.SendsCopies() {
		found.To = ""
	}
	if others := slices.DeleteFunc(slices.Clone(r.Cards), func(card Card) bool { return card.To != found.To }); len(others) >= maxCards {
		return
	}
	if len(r.SharedCardIDs) == 0 && r.MissedSharedCard() {
		return // it has left its batch, and this may be the batch's card, which it would overwrite
	}
	card, has := r.Card()
	found.SharedCardIDs, found.Moved = r.SharedCardIDs, has && card.Channel != found.Channel
	if r.SendsCopies() {
		found.Moved = found.To == "" || !t.people.admits(Person{ID: found.To}, r.audience())
	}
	r.Cards = append(r.Cards, found)
	t.Redraw = append(t.Redraw, found) // which also records a shared card on the others
}

// CardLost forgets a card that Slack no longer lets us change. An open request then needs a new one.
func (t *Transition) CardLost(lost Message) {
	t.r.Cards = slices.DeleteFunc(t.r.Cards, func(card Card) bool { return card.Message == lost })
}

// SetDeliveryError notes why Slack will not take the card, or clears that.
func (t *Transition) SetDeliveryError(problem string) { t.r.DeliveryError = problem }

// CardRefused is SetDeliveryError for a problem that lasts until a person mends it, and so is told to people.
func (t *Transition) CardRefused(problem string) {
	if t.r.DeliveryError != problem && t.r.Open() && (t.r.NeedsCard() || t.r.SendsCopies()) {
		t.queueNotice(NoticeUndelivered)
	}
	t.SetDeliveryError(problem)
}

// NoticeKind is the occasion of a message about a request.
type NoticeKind string

// The kinds of notice.
const (
	NoticeInvite      NoticeKind = "invite"      // a new card, by DM
	NoticeStage       NoticeKind = "stage"       // it is other approvers' turn
	NoticeRemind      NoticeKind = "remind"      // the first reminder, in the thread
	NoticeNudge       NoticeKind = "nudge"       // a later reminder, by DM
	NoticeEscalated   NoticeKind = "escalated"   // approvers were added
	NoticeHeld        NoticeKind = "held"        // the timeout passed, and the request stays open
	NoticeUnknown     NoticeKind = "unknown"     // a person must say whether the call ran
	NoticeOutcome     NoticeKind = "outcome"     // for the requester, by DM
	NoticeLink        NoticeKind = "link"        // for a hosted run's thread
	NoticeUndoFailed  NoticeKind = "undo_failed" // a reviewed call could not be taken back
	NoticeUndelivered NoticeKind = "undelivered" // Slack refuses the card: for whoever waits, and the admins
	NoticeErased      NoticeKind = "erased"      // not a message: the requester's DMs are to be drawn again
)

// Notice is a message that has yet to be sent to Slack.
type Notice struct {
	Seq  int        `json:"seq"`
	Kind NoticeKind `json:"kind"`
	// To, if set, is the one user whom it is for.
	To string `json:"to,omitempty"`
	// Reached names those who have had it while others have not, so that a retry leaves them out.
	Reached []string `json:"reached,omitempty"`
}

// queueNotice adds a notice. One of the same kind that is still unsent makes way for it.
func (t *Transition) queueNotice(kind NoticeKind) { t.queueNoticeFor(kind, "") }

// queueNoticeFor is queueNotice for one user alone.
func (t *Transition) queueNoticeFor(kind NoticeKind, user string) {
	r := t.r
	r.Ledger.Notices++
	r.Notices = slices.DeleteFunc(r.Notices, func(n Notice) bool { return n.Kind == kind && n.To == user })
	r.Notices = append(r.Notices, Notice{Seq: r.Ledger.Notices, Kind: kind, To: user})
}

// NoticeSent takes a notice out of the queue.
func (t *Transition) NoticeSent(sent Notice) {
	t.r.Notices = slices.DeleteFunc(t.r.Notices, func(notice Notice) bool { return notice.Seq == sent.Seq })
}

// NoticePartlySent keeps whom a notice has reached so far.
func (t *Transition) NoticePartlySent(sent Notice) {
	if i := slices.IndexFunc(t.r.Notices, func(notice Notice) bool { return notice.Seq == sent.Seq }); i >= 0 {
		t.r.Notices[i] = sent
	}
}

// announce queues the notices that point to a new card.
func (t *Transition) announce(card *Card) {
	r := t.r
	if card.Announced || !r.Open() {
		return
	}
	if card.To != "" && slices.ContainsFunc(r.LiveCards(), func(other Card) bool { return other.Announced }) {
		return // once for all copies
	}
	invite, link := r.invitesByDM(), r.Thread != (Message{}) && card.ThreadTS == ""
	if invite {
		t.queueNotice(NoticeInvite)
	}
	if link {
		t.queueNotice(NoticeLink)
	}
	card.Announced = invite || link
}

// MaxMentioned is the most people and groups that one message mentions.
const MaxMentioned = 25

// invitesByDM reports whether approvers are told of the card by DM: a rule says so, or is
// one whose people watch another channel, or they are too many to mention. A copy needs no DM beside it.
func (r *Request) invitesByDM() bool {
	if r.SendsCopies() {
		return false
	}
	return r.Gate.Notify == policy.NotifyMention && len(r.Called()) > MaxMentioned || slices.ContainsFunc(r.Gate.Rules(), func(rule policy.Gate) bool {
		return rule.Notify == policy.NotifyDM || rule.Channel != r.Gate.Channel
	})
}

// notifyNewcomers tells people that a request which has a card now waits for them.
func (t *Transition) notifyNewcomers() {
	if t.queueNotice(NoticeStage); t.r.invitesByDM() && t.r.Gate.Notify != policy.NotifyDM {
		t.queueNotice(NoticeInvite)
	}
}

// notifyRequester tells the requester the outcome, unless nobody was asked, or they hear
// it from the agent in its thread. They are not told that a reviewed call was kept.
func (t *Transition) notifyRequester() {
	r := t.r
	if r.Undoes != nil && (r.Status == Rejected || r.Status == Expired) {
		return
	}
	if r.Requester != "" && !r.AskedAt.IsZero() && r.Thread == (Message{}) {
		t.queueNotice(NoticeOutcome)
	}
}
