package bot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks"
	"github.com/gatepost-bot/gatepost/bot/internal/pace"
)

// onClick does what a button asks, and returns what follows the acknowledgement.
func (b *Bot) onClick(ctx context.Context, in interaction) func(context.Context) {
	action := in.Actions[0]
	if action.Value == "" {
		return nil // a link, a choice within a form, or a button that only holds a place
	}
	control, err := blocks.ParseButton(action.ActionID, action.Value)
	var modal *slack.ModalViewRequest
	var words string
	switch {
	case err != nil:
		words = b.explain(nil, err)
	case control.Verb == blocks.Refresh:
		return func(ctx context.Context) { b.publishHome(ctx, in.person, nil) }
	case control.Verb == blocks.ApproveAll:
		words = b.approveAll(ctx, in, control.Items)
	default:
		var r *request.Request
		r, modal, err = b.press(ctx, in, control)
		title := unchangedTitle
		switch {
		case err != nil:
			words = b.explain(r, err)
		case in.Container.IsEphemeral && modal == nil:
			title, words = "Done", receipt(r) // Slack lets nobody update the message that they clicked on
		}
		// A message below a list would push the list up, and put the next row's button under the finger.
		if inList := control.Verb == blocks.Revoke || r != nil && len(r.SharedCardIDs) > 0; inList && words != "" && in.Container.ChannelID != "" {
			modal = new(blocks.NoticeModal(title, words))
		}
	}
	return b.answerClick(in, modal, words)
}

// answerClick returns what follows a click's acknowledgement: it opens the modal, or says the
// words if there is none or Slack refuses it. Both may be empty.
func (b *Bot) answerClick(in interaction, modal *slack.ModalViewRequest, words string) func(context.Context) {
	return func(ctx context.Context) {
		if modal != nil {
			err := b.showModal(ctx, in, *modal)
			if err == nil {
				return
			}
			b.Log.Warn("cannot open a modal", "button", in.Actions[0].Value, "error", err)
			words = cmp.Or(words, "Slack did not open the form in time. Please click again.")
		} else if in.View.Type == "home" {
			defer b.publishHome(ctx, in.person, in.listed())
		}
		b.tell(ctx, in, words)
	}
}

// forms are the modals that a button opens for someone who may decide.
var forms = map[blocks.Verb]func(*request.Request) slack.ModalViewRequest{
	blocks.OpenEdit: blocks.EditModal, blocks.OpenReject: blocks.RejectModal, blocks.OpenRespond: blocks.RespondModal,
}

// press carries out a button of one request or grant. It returns the modal that the button opens, if any.
func (b *Bot) press(ctx context.Context, in interaction, control blocks.Control) (r *request.Request, modal *slack.ModalViewRequest, err error) {
	click := in.click(control, "")
	if slices.Contains([]blocks.Verb{blocks.Approve, blocks.ApproveAndGrant, blocks.Retry}, control.Verb) {
		if err = b.checkFits(ctx, control.RequestID); errors.Is(err, errNeedsReview) {
			control.Verb = blocks.OpenReview
		} else if err != nil {
			return nil, nil, err
		}
	}
	switch control.Verb {
	case blocks.Approve:
		r, err = b.Approvals.Approve(ctx, click)
	case blocks.ApproveAndGrant:
		r, err = b.Approvals.ApproveAlike(ctx, click)
	case blocks.SettleRan, blocks.SettleFailed:
		r, err = b.Approvals.Settle(ctx, click, control.Verb == blocks.SettleRan)
	case blocks.Retry:
		r, err = b.Approvals.Retry(ctx, click)
	case blocks.Keep:
		r, err = b.Approvals.Reject(ctx, click)
	case blocks.Choose:
		if r, err = b.Approvals.Check(ctx, click); err == nil {
			click.Text, err = blocks.Chosen(r, control)
		}
		if err == nil {
			r, err = b.Approvals.Respond(ctx, click)
		}
	case blocks.OpenReading:
		if r, err = b.Approvals.ShowOrigin(ctx, in.person, control.RequestID); err == nil {
			modal = new(blocks.ReadingModal(r, control.Page))
		}
	case blocks.Revoke:
		err = b.Approvals.Revoke(ctx, in.person, control.GrantID)
	case blocks.OpenEdit, blocks.OpenReject, blocks.OpenRespond:
		if r, err = b.Approvals.Check(ctx, click); err == nil {
			modal = new(forms[control.Verb](r))
		}
	case blocks.OpenReview, blocks.TurnPage:
		if r, err = b.Approvals.Check(ctx, click); request.CodeOf(err) == request.WrongStatus && !r.Open() {
			// Those whom a closed request concerned may still read it.
			if closed, hidden := b.Approvals.GetForPerson(ctx, in.person, r.ID); hidden == nil {
				r, err = closed, nil
			}
		}
		if err == nil {
			modal = new(blocks.ReviewModal(r, in.View.TurnTo(r, control.Page)))
		}
	default:
		err = blocks.ErrNotControl
	}
	return r, modal, err
}

var errNeedsReview = request.Refuse(request.Stale, "You have not been shown all of the call, so it is not approved. Press Review, and read to its last page.")

// checkFits returns errNeedsReview if no card can show the whole request. A button that approves
// is no proof that one did: an earlier release may have drawn it, and a client can send any button.
func (b *Bot) checkFits(ctx context.Context, id string) error {
	r, err := b.Approvals.Get(ctx, id)
	if err == nil && r.Open() && !blocks.Fits(r) {
		return errNeedsReview
	}
	return err
}

// approveAll votes on each call of a batch's card as if its own button had been clicked.
func (b *Bot) approveAll(ctx context.Context, in interaction, items []blocks.Item) (words string) {
	var refusals []string
	counted := 0
	for _, item := range items {
		var r *request.Request
		err := b.checkFits(ctx, item.RequestID)
		if err == nil {
			r, err = b.Approvals.ApproveInBulk(ctx, request.Click{By: in.person, On: in.card, RequestID: item.RequestID, Revision: item.Revision})
		}
		if err == nil {
			counted++
		} else if refusal := b.explain(r, err); !slices.Contains(refusals, refusal) {
			refusals = append(refusals, refusal)
		}
	}
	if words = strings.Join(refusals, " "); counted > 0 && words != "" {
		words = fmt.Sprintf("You approved %d of the %d calls. As for the others: %s", counted, len(items), words)
	}
	return words
}

// receipt confirms an action. r is nil for a revocation.
func receipt(r *request.Request) string {
	switch {
	case r == nil:
		return "The grant is revoked."
	case r.Open():
		return "Your approval counts. The request needs someone else's too."
	default:
		return fmt.Sprintf("Done. The request's status is %s.", r.Status)
	}
}

// showModal opens a modal, or puts it in place of the one that was clicked in.
func (b *Bot) showModal(ctx context.Context, in interaction, modal slack.ModalViewRequest) (err error) {
	if modal = in.keepHome(modal); in.View.Type == "modal" {
		_, err = b.Slack.api.UpdateViewContext(ctx, modal, "", "", in.View.ID)
	} else {
		_, err = b.Slack.api.OpenViewContext(ctx, in.TriggerID, modal)
	}
	return err
}

// tell says something to the clicker alone, where they clicked.
func (b *Bot) tell(ctx context.Context, in interaction, words string) {
	if words == "" {
		return
	}
	var err error
	if channel := in.Container.ChannelID; channel != "" {
		err = b.Slack.postEphemeral(ctx, in.person.ID, request.Message{Channel: channel}, in.ResponseURL, blocks.Plain(words))
	} else if err = b.showModal(ctx, in, blocks.NoticeModal(unchangedTitle, words)); err != nil {
		_, err = b.Slack.post(ctx, request.Message{Channel: in.person.ID}, blocks.Plain(words), pace.Call{Urgent: true})
	}
	if err != nil {
		b.Log.Warn("cannot answer a click", "user", in.person.ID, "error", err)
	}
}
