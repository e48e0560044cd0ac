package bot

import (
	"context"
	"encoding/json"

	"github.com/gatepost-bot/gatepost/bot/internal/inbound"
)

// onEvent acknowledges an event only once it is stored, so that Slack sends it again otherwise.
func (b *Bot) onEvent(ctx context.Context, payload json.RawMessage) (inbound.Answer, error) {
	delivery, err := inbound.Decode[inbound.Event](payload)
	switch {
	case err != nil:
		return inbound.Answer{}, err
	case delivery.Type == "url_verification":
		return inbound.Answer{Body: map[string]string{"challenge": delivery.Challenge}}, nil
	case delivery.Type != "event_callback":
		return inbound.Answer{}, nil
	}
	person, err := b.slack.actor(ctx, delivery.Origin())
	if err == nil {
		err = b.gate.CheckConfig(ctx, "")
	}
	if err != nil {
		return inbound.Answer{}, err
	}
	switch event := delivery.Event; event.Type {
	case "app_mention", "message":
		return b.onMessage(ctx, person, delivery)
	case "app_home_opened":
		if event.Tab == "home" {
			return inbound.Answer{Then: func(ctx context.Context) { b.publishHome(ctx, person) }}, nil
		}
	case "user_change":
		return inbound.Answer{}, b.announceChange(ctx, person.ID)
	case "subteam_members_changed":
		return inbound.Answer{}, b.announceChange(ctx, event.SubteamID)
	}
	return inbound.Answer{}, nil
}

// announceChange has every replica look a person or a group up afresh.
func (b *Bot) announceChange(ctx context.Context, id string) error {
	b.slack.forget(id)
	return b.store.Announce(ctx, changedPrefix+id)
}
