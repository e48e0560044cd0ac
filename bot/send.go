package bot

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/blocks"
	"github.com/gatepost-bot/gatepost/bot/internal/pace"
	"github.com/gatepost-bot/gatepost/internal/base/slackerr"
	"github.com/gatepost-bot/gatepost/internal/record/jobs"
)

// content sends a message so that Slack neither parses nor fetches anything in it.
func content(message blocks.Message) slack.MsgOption {
	return slack.MsgOptionCompose(
		slack.MsgOptionText(message.Text, false), slack.MsgOptionBlocks(message.Blocks...), slack.MsgOptionParse(false),
		slack.MsgOptionDisableLinkUnfurl(), slack.MsgOptionDisableMediaUnfurl(),
	)
}

// inThread makes a message a reply, if ts is set.
func inThread(ts string) slack.MsgOption {
	if ts == "" {
		return slack.MsgOptionCompose()
	}
	return slack.MsgOptionTS(ts)
}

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
	posted, err = s.send(ctx, call, to.Channel, content(message), inThread(to.TS))
	if err == nil && strings.HasPrefix(to.Channel, "#") {
		s.channelNames.Store(posted.Channel, to.Channel)
	}
	return posted, err
}

func (s *Slack) update(ctx context.Context, at approvals.Message, message blocks.Message, agent string) error {
	call := pace.Call{Lane: "chat.update", Every: time.Minute / 50, Channel: at.Channel, Agent: agent}
	_, err := s.send(ctx, call, at.Channel, content(message), slack.MsgOptionUpdate(at.TS))
	return err
}

// send starts nothing once another replica may have the job, and awaits what it has started:
// a post that is abandoned is never recorded, and an update could land on a newer one.
func (s *Slack) send(ctx context.Context, call pace.Call, channel string, options ...slack.MsgOption) (sent approvals.Message, err error) {
	err = s.pacer.Do(ctx, call, func() (wait time.Duration, err error) {
		if !jobs.Held(ctx) {
			return 0, cmp.Or[error](ctx.Err(), pace.LaterError{After: time.Second})
		}
		if sent.Channel, sent.TS, _, err = s.api.SendMessageContext(context.WithoutCancel(ctx), channel, options...); sent.TS == "" {
			err = cmp.Or(err, errNoAnswer)
		}
		return slackerr.RetryAfter(err), err
	})
	return sent, err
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
	_, err := s.api.PostEphemeralContext(ctx, near.Channel, user, content(message), inThread(near.TS))
	return err
}
