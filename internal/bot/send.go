package bot

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/internal/approvals"
	"github.com/gatepost-bot/gatepost/internal/blocks"
	"github.com/gatepost-bot/gatepost/internal/bot/internal/pace"
	"github.com/gatepost-bot/gatepost/internal/jobs"
	"github.com/gatepost-bot/gatepost/internal/slackerr"
)

// post sends a message to a channel or a user, in the thread of to.TS if that
// is set. Like update, it returns a pace.LaterError instead of waiting for its turn.
func (s *Slack) post(ctx context.Context, to approvals.Message, message blocks.Message, urgent bool) (approvals.Message, error) {
	return s.postAs(ctx, to, message, pace.Call{Urgent: urgent})
}

// postCard is post for a new card, which takes turns with other agents' cards.
func (s *Slack) postCard(ctx context.Context, to approvals.Message, message blocks.Message, agent string) (approvals.Message, error) {
	return s.postAs(ctx, to, message, pace.Call{Urgent: true, Agent: agent})
}

func (s *Slack) postAs(ctx context.Context, to approvals.Message, message blocks.Message, call pace.Call) (posted approvals.Message, err error) {
	channel := to.Channel
	if name, known := s.channelNames.Load(channel); known {
		channel = name.(string) // its cards and its threads count against one limit
	}
	call.Lane, call.Every, call.Channel = "chat.postMessage "+channel, time.Second, channel
	err = s.pacer.Do(ctx, call, func() (wait time.Duration, err error) {
		posted, err = s.chat(ctx, "chat.postMessage", chatCall{Channel: to.Channel, ThreadTS: to.TS}, message)
		return slackerr.RetryAfter(err), confirmed(posted.TS, err)
	})
	if err == nil && strings.HasPrefix(to.Channel, "#") {
		s.channelNames.Store(posted.Channel, to.Channel)
	}
	return posted, err
}

// update sends nothing once another replica may have the job, and awaits what it has
// sent. Slack keeps the update that it handles last, and that must be the newest.
func (s *Slack) update(ctx context.Context, at approvals.Message, message blocks.Message, agent string) error {
	call := pace.Call{Lane: "chat.update", Every: time.Minute / 50, Channel: at.Channel, Agent: agent}
	return s.pacer.Do(ctx, call, func() (time.Duration, error) {
		if !jobs.Held(ctx) {
			return 0, pace.LaterError{}
		}
		updated, err := s.chat(context.WithoutCancel(ctx), "chat.update", chatCall{Channel: at.Channel, TS: at.TS}, message)
		return slackerr.RetryAfter(err), confirmed(updated.TS, err)
	})
}

func confirmed(ts string, err error) error {
	if ts == "" {
		return cmp.Or(err, errNoAnswer)
	}
	return err
}

// whisper shows a message to one person alone, by the response URL if there is
// one: that reaches them even in a channel that they have not joined.
func (s *Slack) whisper(ctx context.Context, user string, near approvals.Message, responseURL string, message blocks.Message) error {
	if responseURL != "" {
		err := slack.PostWebhookCustomHTTPContext(ctx, responseURL, s.http, &slack.WebhookMessage{
			ResponseType: slack.ResponseTypeEphemeral, Text: message.Text, Blocks: &slack.Blocks{BlockSet: message.Blocks},
		})
		if err == nil {
			return nil
		}
	}
	_, err := s.chat(ctx, "chat.postEphemeral", chatCall{Channel: near.Channel, ThreadTS: near.TS, User: user}, message)
	return err
}
