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

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks"
	"github.com/gatepost-bot/gatepost/bot/internal/inbound"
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
		in.card.Permalink = installed.permalink(in.card.Message)
	}
	switch {
	case in.Type == "block_actions" && len(in.Actions) == 1:
		if verb, ok := blocks.ParseRunControl(in.Actions[0].ActionID); ok {
			return inbound.Answer{Then: b.onRunClick(ctx, in, verb)}, nil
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
	case !ok:
		b.Log.Error("cannot handle a person's action", "error", err)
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
		return shown, nil, errNeedsReview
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
			if problems := blocks.AnswerErrors(shown, refusal.Problems); len(problems) > 0 {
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
		return r, slack.NewErrorsViewSubmissionResponse(blocks.EditErrors(shown, refusal.Problems)), nil
	}
	if err != nil || !r.Open() || len(r.Votes) > 0 && form.Complete {
		return r, nil, err
	}
	// The edit was no vote, and the editor must not take it for one.
	words := "Your edit is saved, but it is not your approval. The request now waits under the rule \"" + r.Gate.Rule + "\"."
	if r.Gate.Rule == shown.Gate.Rule && !form.Complete {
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
