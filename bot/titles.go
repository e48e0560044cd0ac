package bot

import (
	"context"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks"
	"github.com/gatepost-bot/gatepost/bot/internal/pace"
)

// A request's title quotes its arguments. This file keeps a title from readers
// who may not see the card, and within reach of an erasure.

// postTitled posts a message that has the requests' titles.
func (b *Bot) postTitled(ctx context.Context, to request.Message, message blocks.Message, call pace.Call, requests ...*request.Request) error {
	posted, err := b.Slack.post(ctx, to, message, call)
	if err == nil {
		b.recordTitled(ctx, posted, requests...)
	}
	return err
}

// recordTitled stores a message's address with the requests whose titles it has. A
// failure is only logged, since trying again would post the message a second time.
func (b *Bot) recordTitled(ctx context.Context, posted request.Message, requests ...*request.Request) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordWithin)
	defer cancel()
	for _, r := range requests {
		if err := b.Approvals.TitleQuoted(ctx, r, posted); err != nil {
			b.Log.Warn("cannot record a message, so an erasure would not reach it", "request", r.ID, "channel", posted.Channel, "ts", posted.TS, "error", err)
		}
	}
}

// forDigest returns the requests as the readers of a channel may see them. One whose
// card is neither there nor in a public channel loses its contents, so that its title names only its tool.
func (b *Bot) forDigest(ctx context.Context, channel string, requests []*request.Request) (shown []*request.Request) {
	readable := map[string]bool{"": false}
	for _, r := range requests {
		r = r.SeenBy("")
		card, _ := r.Card()
		if _, known := readable[card.Channel]; !known {
			name, _ := b.Slack.channelNames.Load(card.Channel)
			readable[card.Channel] = card.Channel == channel || name == channel || b.Slack.isPublic(ctx, card.Channel)
		}
		if !readable[card.Channel] {
			r = r.Clone()
			r.Call, r.Edited, r.Gate.Title = r.WithoutContents(), nil, ""
		}
		shown = append(shown, r)
	}
	return shown
}

// isPublic is false if Slack does not say.
func (s *Slack) isPublic(ctx context.Context, channel string) bool {
	info, err := s.api.GetConversationInfoContext(ctx, &slack.GetConversationInfoInput{ChannelID: channel})
	return err == nil && info.IsChannel && !info.IsPrivate
}
