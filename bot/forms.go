package bot

import (
	"context"
	"strings"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks"
)

// onUnfold handles a button that adds fields to an open form, and returns what follows the acknowledgement.
func (b *Bot) onUnfold(ctx context.Context, in interaction) func(context.Context) {
	var r *request.Request
	var modal slack.ModalViewRequest
	metadata, _ := in.metadata()
	control, err := blocks.ParseModal(strings.TrimSuffix(in.View.CallbackID, fromHome), metadata)
	if err == nil {
		r, err = b.Approvals.Check(ctx, in.click(control, ""))
	}
	if err == nil {
		modal, err = in.View.Unfold(r, control.Verb, in.View.State, in.Actions[0].Value)
	}
	if code := request.CodeOf(err); code != "" && code != request.Unavailable {
		modal, err = blocks.NoticeModal(unchangedTitle, b.explain(r, err)), nil // the form could no longer be saved
	}
	return func(ctx context.Context) {
		if err == nil {
			err = b.showModal(ctx, in, modal)
		}
		if err != nil { // a notice would take the place of the form, and of all that was typed into it
			b.Log.Warn("cannot add fields to a form", "request", control.RequestID, "error", err)
		}
	}
}
