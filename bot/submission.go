package bot

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/blocks"
	"github.com/gatepost-bot/gatepost/bot/internal/inbound"
)

const (
	unchangedTitle = "Nothing has changed"
	// maxAcknowledgement stays under the 20 KiB at which Socket Mode drops one.
	maxAcknowledgement = 19_000
)

func (b *Bot) onSubmission(ctx context.Context, in interaction) (answer inbound.Answer) {
	var response *slack.ViewSubmissionResponse
	var r *approvals.Request
	metadata, _ := in.metadata()
	control, err := blocks.ParseModal(strings.TrimSuffix(in.View.CallbackID, fromHome), metadata)
	if err == nil {
		// The form is read against the revision that it was drawn from, and only for an approver.
		r, err = b.gate.Check(ctx, in.click(control, ""))
	}
	if err == nil {
		r, response, err = b.submit(ctx, in, control, r)
	}
	if err != nil {
		response = b.objection(in, r, err)
	}
	if response != nil {
		answer.Body = response
	}
	if in.onHome() {
		listed := in.listed()
		if i := slices.Index(listed.Rows, blocks.Item{RequestID: control.RequestID, Revision: control.Revision}); i >= 0 && err == nil {
			listed.Rows[i].Revision = r.Revision // their own edit does not take them by surprise
		}
		answer.Then = func(ctx context.Context) { b.redrawHome(ctx, in.person, listed) }
	}
	return answer
}

// submit reads a form and makes its decision. A nil response closes the modal.
func (b *Bot) submit(ctx context.Context, in interaction, control blocks.Control, shown *approvals.Request) (
	r *approvals.Request, response *slack.ViewSubmissionResponse, err error,
) {
	if (control.Verb == blocks.SubmitReview || control.Verb == blocks.SubmitRetry) && !in.shown().EndsReview(shown) {
		return shown, nil, errNeedsReview
	}
	read := map[blocks.Verb]func(*approvals.Request, *slack.ViewState) (blocks.Submission, map[string]string){
		blocks.SubmitReview: blocks.ReadReview, blocks.SubmitRetry: blocks.ReadReview, blocks.SubmitEdit: blocks.ReadEdit,
		blocks.SubmitReject: blocks.ReadReject, blocks.SubmitRespond: blocks.ReadRespond,
	}[control.Verb]
	form, problems := read(shown, in.View.State)
	if len(problems) > 0 {
		return shown, slack.NewErrorsViewSubmissionResponse(problems), nil
	}
	switch click := in.click(control, form.Message); {
	case control.Verb == blocks.SubmitEdit:
		form.Complete = form.Complete && in.shown().OffersApproval()
		return b.saveEdit(ctx, in, click, form, shown)
	case control.Verb == blocks.SubmitReject:
		r, err = b.gate.Reject(ctx, click)
	case control.Verb == blocks.SubmitRespond:
		r, err = b.gate.Respond(ctx, click)
		if refusal, ok := errors.AsType[*approvals.Error](err); ok {
			if problems := blocks.AnswerErrors(shown, refusal.Problems); len(problems) > 0 {
				return r, slack.NewErrorsViewSubmissionResponse(problems), nil
			}
		}
	case control.Verb == blocks.SubmitRetry:
		r, err = b.gate.Retry(ctx, click)
	case form.Grant:
		r, err = b.gate.ApproveAlike(ctx, click)
	default:
		r, err = b.gate.Approve(ctx, click)
	}
	return r, nil, err
}

func (b *Bot) saveEdit(ctx context.Context, in interaction, click approvals.Click, form blocks.Submission, shown *approvals.Request) (
	*approvals.Request, *slack.ViewSubmissionResponse, error,
) {
	r, err := b.gate.Edit(ctx, click, form.Args, form.Complete)
	if refusal, ok := errors.AsType[*approvals.Error](err); ok && len(refusal.Problems) > 0 {
		if problems := blocks.EditErrors(shown, refusal.Problems); len(problems) > 0 {
			return r, slack.NewErrorsViewSubmissionResponse(problems), nil
		}
	}
	if err != nil || !r.Open() || len(r.Votes) > 0 && form.Complete {
		return r, nil, err
	}
	// The edit was no vote, and the editor must not take it for one.
	words := "Your edit is saved, but it is not your approval. The request now waits under the rule \"" + r.Gate.Rule + "\"."
	if r.Gate.Rule == shown.Gate.Rule && !form.Complete {
		review := replaceModal(in.keepHome(blocks.ReviewModal(r, 0)))
		if encoded, err := json.Marshal(review); err == nil && len(encoded) < maxAcknowledgement {
			return r, review, nil
		}
		words = "Your edit is saved. The form could not show every argument, so press Review on the card to read and approve them."
	}
	return r, replaceModal(blocks.NoticeModal("Saved", words)), nil
}

// objection answers a submission that changed nothing. If trying again may
// help, it keeps the form open with what the person typed.
func (b *Bot) objection(in interaction, r *approvals.Request, err error) *slack.ViewSubmissionResponse {
	words := b.explain(r, err)
	code := approvals.CodeOf(err)
	passing := code == approvals.Unavailable || code == approvals.Invalid || (code == "" && !errors.Is(err, blocks.ErrNotControl))
	if input := in.LastInput(); passing && input != "" {
		return slack.NewErrorsViewSubmissionResponse(map[string]string{input: words})
	}
	return replaceModal(blocks.NoticeModal(unchangedTitle, words))
}

func replaceModal(modal slack.ModalViewRequest) *slack.ViewSubmissionResponse {
	return slack.NewUpdateViewSubmissionResponse(&modal)
}
