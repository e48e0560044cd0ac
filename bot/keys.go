package bot

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks"
)

// login answers "/gatepost login CODE".
func (b *Bot) login(ctx context.Context, person request.Person, code string) (blocks.Message, error) {
	if code == "" {
		return blocks.Plain("Run gatepost login on your computer, and type the line that it prints here. Never enter a code that someone sent you."), nil
	}
	key, err := b.Approvals.FindLogin(ctx, person, code)
	if err != nil {
		return blocks.Plain(b.explainKey(err)), nil
	}
	return blocks.LoginPrompt(key), nil
}

// listKeys answers "/gatepost keys". A long list ends with the id from which it goes on.
func (b *Bot) listKeys(ctx context.Context, person request.Person, from string) (blocks.Message, error) {
	keys, err := b.Approvals.Keys(ctx, person)
	start := slices.IndexFunc(keys, func(key request.Key) bool { return key.ID == from })
	return blocks.Keys(keys[max(start, 0):]), err
}

// onKeyClick does what a button of a login or a key asks, and returns what follows the acknowledgement.
func (b *Bot) onKeyClick(ctx context.Context, in interaction, verb blocks.Verb) func(context.Context) {
	var words string
	id, err := in.Actions[0].Value, b.Approvals.CheckConfig(ctx, "")
	switch {
	case err != nil:
	case verb == blocks.ConfirmLogin:
		var key request.Key
		key, err = b.Approvals.ConfirmLogin(ctx, in.person, id)
		words = fmt.Sprintf("You are logged in, and the agent %s now acts for you on that machine. To end that, type /gatepost keys.", key.Agent)
	case verb == blocks.DeclineLogin:
		err = b.Approvals.DeclineLogin(ctx, in.person, id)
		words = "The login is declined, and its code no longer works. If someone sent you the code, tell whoever runs Gatepost."
	default:
		err = b.Approvals.RevokeKey(ctx, in.person, id)
		words = "The key is revoked."
	}
	if err != nil {
		words = b.explainKey(err)
	}
	return b.answerClick(in, nil, words)
}

// explainKey is explain without its words about retention, which would mislead about a code.
func (b *Bot) explainKey(err error) string {
	if refusal, ok := errors.AsType[*request.Error](err); ok && refusal.Code == request.NotFound {
		return refusal.Message
	}
	return b.explain(nil, err)
}

// onUserChange has every replica look a person up afresh, and ends their keys if the change calls for it.
func (b *Bot) onUserChange(ctx context.Context, userID string) error {
	if err := b.announceChange(ctx, userID); err != nil {
		return err
	}
	return b.Approvals.ReviewKeysOf(ctx, userID)
}

// onGroupChange is onUserChange for the members of a user group.
func (b *Bot) onGroupChange(ctx context.Context, groupID string) error {
	if err := b.announceChange(ctx, groupID); err != nil {
		return err
	}
	return b.Approvals.ScheduleKeyReview(ctx)
}
