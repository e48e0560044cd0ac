package bot

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks"
	"github.com/gatepost-bot/gatepost/bot/internal/inbound"
	"github.com/gatepost-bot/gatepost/bot/internal/pace"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// interaction is a click or a submission by an identified person.
type interaction struct {
	inbound.Interaction
	person request.Person
	// card is the message that was clicked in, if it is one that can be updated.
	card request.Card
}

func (b *Bot) onInteraction(ctx context.Context, payload json.RawMessage) (inbound.Answer, error) {
	decoded, err := inbound.Decode[inbound.Interaction](payload)
	if err != nil || decoded.User.ID == "" {
		return inbound.Answer{}, inbound.ErrMalformed
	}
	person, installed, err := b.Slack.actor(ctx, decoded.Origin())
	if err != nil {
		return inbound.Answer{}, err
	}
	in := interaction{Interaction: decoded, person: person}
	if in.Container.Type == "message" && !in.Container.IsEphemeral && in.Message.User == installed.botUser {
		in.card.Message = request.Message{Channel: in.Container.ChannelID, TS: in.Container.MessageTs}
		if in.card.ThreadTS = in.ThreadTS(); strings.HasPrefix(in.card.Channel, "D") {
			in.card.To = person.ID
		}
		in.card.Permalink = installed.permalink(in.card)
	}
	if verb, ok := in.awayControl(); ok {
		return b.onAwayControl(ctx, in, verb), nil
	}
	switch {
	case in.Type == "block_actions" && len(in.Actions) == 1:
		if verb, ok := blocks.ParseRunControl(in.Actions[0].ActionID); ok {
			return inbound.Answer{Then: b.onRunClick(ctx, in, verb)}, nil
		}
		if in.Actions[0].ActionID == blocks.UnfoldAction {
			return inbound.Answer{Then: b.onUnfold(ctx, in)}, nil
		}
		if verb, ok := blocks.ParseKeyControl(in.Actions[0].ActionID); ok {
			return inbound.Answer{Then: b.onKeyClick(ctx, in, verb)}, nil
		}
		return inbound.Answer{Then: b.onClick(ctx, in)}, nil
	case in.Type == "view_submission":
		if verb, ok := blocks.ParseRunControl(in.View.CallbackID); ok && verb == blocks.SubmitRewind {
			return b.onRewind(ctx, in), nil
		}
		return b.onSubmission(ctx, in), nil
	default:
		return inbound.Answer{}, nil
	}
}

func (in interaction) click(control blocks.Control, text string) request.Click {
	return request.Click{By: in.person, On: in.card, RequestID: control.RequestID, Revision: control.Revision, Attempt: control.Attempts, Text: text}
}

// explain tells a person why their action changed nothing. r may be nil.
func (b *Bot) explain(r *request.Request, err error) string {
	refusal, ok := errors.AsType[*request.Error](err)
	switch {
	case errors.Is(err, blocks.ErrNotControl):
		return "This version of Gatepost does not know that control, so nothing has changed."
	case errors.Is(err, store.ErrUnreadable):
		b.Log.Error("cannot handle a person's action", "error", err)
		return fmt.Sprintf("Nothing has changed. Please tell whoever runs Gatepost that the record %v.", err)
	case errors.Is(err, store.ErrNotWritten):
		b.Log.Warn("cannot handle a person's action", "error", err)
		return "Gatepost cannot use its database just now, so this did not count and nothing has changed. Try again in a while."
	case !ok:
		b.Log.Error("cannot handle a person's action", "error", err)
		if fault, ok := store.FaultOf(err); ok {
			return fault.Detail + " This may not have been saved. If nothing changes, try again later."
		}
		return "Gatepost could not reach its store, so this may not have been saved. If nothing changes in a moment, try again."
	case refusal.Code == request.WrongStatus && r != nil:
		return "Too late, so your click changed nothing. " + whyTooLate(r)
	case refusal.Code == request.NotFound:
		return refusal.Message + " Gatepost also removes what has ended, once its retention period is over."
	case refusal.Code == request.Unavailable:
		b.Log.Warn("cannot check who may decide", "error", err)
	}
	return refusal.Message
}

// whyTooLate says who or what got to a request first.
func whyTooLate(r *request.Request) string {
	switch {
	case r.Decision == nil && r.Status == request.Unknown:
		return r.Note + " Read the card again."
	case r.Decision == nil:
		return "The request is still pending."
	case r.Result != nil && r.Result.SettledBy != nil:
		return fmt.Sprintf("%s has already settled this call as %s.", nameAll(*r.Result.SettledBy), r.Status)
	case r.Undoes != nil && r.Status == request.Expired:
		return "Nobody undid the call in time, so it is kept."
	case r.Undoes != nil && r.Status == request.Rejected:
		return fmt.Sprintf("The call was already kept by %s.", nameAll(r.Decision.By...))
	case r.Status == request.Expired:
		return "The request expired before anyone decided, and the call did not run."
	case r.Status == request.Cancelled:
		return strings.TrimSpace("The request was cancelled. " + r.Note)
	case r.Status == request.Rejected:
		return fmt.Sprintf("The request was already rejected by %s.", nameAll(r.Decision.By...))
	case r.Status == request.Responded:
		return fmt.Sprintf("The request was already answered by %s.", nameAll(r.Decision.By...))
	default:
		return fmt.Sprintf("The request was already approved by %s, and its status is %s.", nameAll(r.Decision.By...), r.Status)
	}
}

func nameAll(people ...request.Person) string {
	names := lists.Map(people, func(person request.Person) string { return cmp.Or(person.Name, person.ID) })
	return cmp.Or(strings.Join(names, " and "), "policy")
}

const (
	unchangedTitle = "Nothing has changed"
	requestGone    = "Gatepost no longer has this request, so your click changed nothing. Either Redis lost it before anyone had decided, " +
		"and its agent has to ask again, or it had ended and its retention period is over."
	// maxAcknowledgement stays under the 20 KiB at which Socket Mode drops one.
	maxAcknowledgement = 19_000
)

func (b *Bot) onSubmission(ctx context.Context, in interaction) (answer inbound.Answer) {
	var response *slack.ViewSubmissionResponse
	var r *request.Request
	metadata, _ := in.metadata()
	control, err := blocks.ParseModal(strings.TrimSuffix(in.View.CallbackID, fromHome), metadata)
	if err == nil {
		// The form is read against the revision that it was drawn from, and only for an approver.
		r, err = b.Approvals.Check(ctx, in.click(control, ""))
	}
	if err == nil {
		r, response, err = b.submit(ctx, in, control, r)
	}
	if err != nil {
		response = b.refuseSubmission(in, r, err)
	}
	if response != nil {
		answer.Body = response
	}
	if in.onHome() {
		listed := in.listed()
		if i := slices.Index(listed.Rows, blocks.Item{RequestID: control.RequestID, Revision: control.Revision}); i >= 0 && err == nil {
			listed.Rows[i].Revision = r.Revision // they made this edit, so the rows may keep Approve
		}
		answer.Then = func(ctx context.Context) { b.publishHome(ctx, in.person, listed) }
	}
	return answer
}

var formReaders = map[blocks.Verb]func(*request.Request, *slack.ViewState) (blocks.Submission, map[string]string){
	blocks.SubmitReview: blocks.ReadReason, blocks.SubmitRetry: blocks.ReadReason, blocks.SubmitReject: blocks.ReadReason,
	blocks.SubmitEdit: blocks.ReadEdit, blocks.SubmitRespond: blocks.ReadRespond,
}

// submit reads a form and makes its decision. A nil response closes the modal.
func (b *Bot) submit(ctx context.Context, in interaction, control blocks.Control, shown *request.Request) (
	r *request.Request, response *slack.ViewSubmissionResponse, err error,
) {
	if (control.Verb == blocks.SubmitReview || control.Verb == blocks.SubmitRetry) && !in.View.EndsReview(shown) {
		return shown, nil, approvals.ErrNeedsReview
	}
	form, problems := formReaders[control.Verb](shown, in.View.State)
	if len(problems) > 0 {
		return shown, slack.NewErrorsViewSubmissionResponse(problems), nil
	}
	switch click := in.click(control, form.Message); {
	case control.Verb == blocks.SubmitEdit:
		form.Complete = form.Complete && in.View.OffersApproval()
		return b.saveEdit(ctx, in, click, form, shown)
	case control.Verb == blocks.SubmitReject:
		r, err = b.Approvals.Reject(ctx, click)
	case control.Verb == blocks.SubmitRespond:
		r, err = b.Approvals.Respond(ctx, click)
		if refusal, ok := errors.AsType[*request.Error](err); ok {
			if problems := in.View.AnswerErrors(shown, in.View.State, refusal.Problems); len(problems) > 0 {
				return r, slack.NewErrorsViewSubmissionResponse(problems), nil
			}
		}
	case control.Verb == blocks.SubmitRetry:
		r, err = b.Approvals.Retry(ctx, click)
	case form.Grant:
		r, err = b.Approvals.ApproveAlike(ctx, click)
	default:
		r, err = b.Approvals.Approve(ctx, click)
	}
	return r, nil, err
}

func (b *Bot) saveEdit(ctx context.Context, in interaction, click request.Click, form blocks.Submission, shown *request.Request) (
	*request.Request, *slack.ViewSubmissionResponse, error,
) {
	r, err := b.Approvals.Edit(ctx, click, form.Args, form.Complete)
	if refusal, ok := errors.AsType[*request.Error](err); ok && len(refusal.Problems) > 0 {
		return r, slack.NewErrorsViewSubmissionResponse(blocks.EditErrors(shown, in.View.State, refusal.Problems)), nil
	}
	if err != nil || !r.Open() || len(r.Votes) > 0 && form.Complete {
		return r, nil, err
	}
	// The edit was no vote, and the editor must not take it for one.
	words := "Your edit is saved, but it is not your approval. The request now waits under the rule \"" + r.Gate.Rule + "\"."
	if r.Gate.Rule == shown.Gate.Rule && (r.Previews != nil || r.AwaitsPreviews()) {
		words = "Your edit is saved, but it is not your approval. Read the evidence for it on the card, and decide there."
	}
	if r.Gate.Rule == shown.Gate.Rule && !form.Complete && !r.AwaitsPreviews() {
		review := slack.NewUpdateViewSubmissionResponse(new(in.keepHome(blocks.ReviewModal(r, 0))))
		if encoded, err := json.Marshal(review); err == nil && len(encoded) < maxAcknowledgement {
			return r, review, nil
		}
		words = "Your edit is saved. The form could not show every argument, so press Review on the card to read and approve them."
	}
	return r, slack.NewUpdateViewSubmissionResponse(new(blocks.NoticeModal("Saved", words))), nil
}

// refuseSubmission answers a submission that changed nothing. If trying again may
// help, it keeps the form open with what the person typed.
func (b *Bot) refuseSubmission(in interaction, r *request.Request, err error) *slack.ViewSubmissionResponse {
	words := b.explain(r, err)
	code := request.CodeOf(err)
	mayRetry := code == request.Unavailable || code == request.Invalid || (code == "" && !errors.Is(err, blocks.ErrNotControl))
	if input := in.View.LastInput(); mayRetry && input != "" {
		return slack.NewErrorsViewSubmissionResponse(map[string]string{input: words})
	}
	return slack.NewUpdateViewSubmissionResponse(new(blocks.NoticeModal(unchangedTitle, words)))
}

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
		if request.CodeOf(err) == request.NotFound && control.RequestID != "" {
			return func(ctx context.Context) {
				b.answerClick(in, nil, requestGone)(ctx)
				b.closeLostCard(ctx, in)
			}
		}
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
		click.Fits = blocks.Fits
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
	case blocks.OpenReview, blocks.TurnPage, blocks.OpenEvidence:
		if r, err = b.Approvals.Check(ctx, click); request.CodeOf(err) == request.WrongStatus && !r.Open() {
			// Those whom a closed request concerned may still read it.
			if closed, hidden := b.Approvals.GetForPerson(ctx, in.person, r.ID); hidden == nil {
				r, err = closed, nil
			}
		}
		if err == nil && control.Verb == blocks.OpenEvidence {
			modal = new(blocks.EvidenceModal(r, control.Page))
		} else if err == nil {
			modal = new(blocks.ReviewModal(r, in.View.TurnTo(r, control.Page)))
		}
	default:
		err = blocks.ErrNotControl
	}
	if errors.Is(err, approvals.ErrNeedsReview) {
		control.Verb = blocks.OpenReview
		return b.press(ctx, in, control)
	}
	return r, modal, err
}

// approveAll votes on each call of a batch's card as if its own button had been clicked.
func (b *Bot) approveAll(ctx context.Context, in interaction, items []blocks.Item) (words string) {
	var refusals []string
	counted := 0
	for _, item := range items {
		r, err := b.Approvals.ApproveInBulk(ctx, request.Click{By: in.person, On: in.card, RequestID: item.RequestID, Revision: item.Revision, Fits: blocks.Fits})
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
		err = b.Slack.postEphemeral(ctx, in.person.ID, request.Message{Channel: channel, TS: in.ThreadTS()}, in.ResponseURL, blocks.Plain(words))
	} else if err = b.showModal(ctx, in, blocks.NoticeModal(unchangedTitle, words)); err != nil {
		_, err = b.Slack.post(ctx, request.Message{Channel: in.person.ID}, blocks.Plain(words), pace.Call{Urgent: true})
	}
	if err != nil {
		b.Log.Warn("cannot answer a click", "user", in.person.ID, "error", err)
	}
}
