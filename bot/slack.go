package bot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks"
	"github.com/gatepost-bot/gatepost/bot/internal/inbound"
	"github.com/gatepost-bot/gatepost/bot/internal/pace"
	"github.com/gatepost-bot/gatepost/internal/base/pause"
	"github.com/gatepost-bot/gatepost/internal/base/slackerr"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/record/jobs"
)

// Slack is the workspace that the app is installed in. It is an [approvals.Directory].
type Slack struct {
	env   config.Env
	http  *http.Client
	api   *slack.Client
	pacer pace.Pacer
	// channelNames maps a channel's id to the "#name" under which the config knows it.
	channelNames sync.Map

	installations *cache[installation]
	people        *cache[request.Person]
	groups        *cache[[]string]
	emails        *cache[string]
}

// NewSlack makes no call yet, so the service starts while Slack is down.
func NewSlack(env config.Env) *Slack {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = 32
	s := &Slack{env: env, http: &http.Client{Timeout: 10 * time.Second, Transport: transport}}
	s.api = slack.New(env.SlackBotToken,
		slack.OptionAPIURL(env.SlackAPIURL), slack.OptionHTTPClient(s.http), slack.OptionAppLevelToken(env.SlackAppToken))
	s.installations = newCache(24*time.Hour, s.fetchInstallation)
	s.people = newCache(directoryLifetime, rateLimited(100, s.fetchPerson))
	s.groups = newCache(directoryLifetime, rateLimited(20, s.fetchGroup))
	s.emails = newCache(emailLifetime, rateLimited(50, s.fetchUserID))
	return s
}

// installation is the workspace and the bot user that the bot token belongs to.
type installation struct {
	team, enterprise, botUser, url string
}

func (s *Slack) fetchInstallation(ctx context.Context, _ string) (installation, error) {
	auth, err := s.api.AuthTestContext(ctx)
	if err != nil || auth.TeamID == "" && auth.EnterpriseID == "" {
		return installation{}, cmp.Or(err, errNoAnswer)
	}
	return installation{team: auth.TeamID, enterprise: auth.EnterpriseID, botUser: auth.UserID, url: auth.URL}, nil
}

// errNoAnswer is for {"ok": false} without an error, which slack-go takes for success.
var errNoAnswer = errors.New("the answer from Slack was empty")

func (s *Slack) installation(ctx context.Context) (installation, error) {
	return s.installations.Get("", lookUpTimeout(ctx))
}

func (i installation) includes(id string) bool {
	return id != "" && (id == i.team || id == i.enterprise)
}

func (i installation) permalink(message request.Message) string {
	return strings.TrimSuffix(i.url, "/") + "/archives/" + message.Channel + "/p" + strings.ReplaceAll(message.TS, ".", "")
}

// actor checks that a payload is for this installation, and returns who caused it, with the installation.
func (s *Slack) actor(ctx context.Context, origin inbound.Origin) (request.Person, installation, error) {
	installed, err := s.installation(ctx)
	if err != nil {
		return request.Person{}, installed, err
	}
	if !slices.ContainsFunc(origin.Installation, installed.includes) {
		return request.Person{}, installed, inbound.ErrForeign
	}
	person := request.Person{ID: origin.UserID, Name: origin.UserName}
	// In an organisation, only the directory can tell a colleague's workspace from an outsider's.
	if origin.UserTeam != "" && !installed.includes(origin.UserTeam) && installed.enterprise == "" {
		person.Membership = request.Outsider
	}
	return person, installed, nil
}

// content is a message in such a form that Slack neither parses nor fetches anything in it. It is a reply if threadTS is set.
func content(message blocks.Message, threadTS string) slack.MsgOption {
	options := []slack.MsgOption{
		slack.MsgOptionText(message.Text, false), slack.MsgOptionBlocks(message.Blocks...), slack.MsgOptionParse(false),
		slack.MsgOptionDisableLinkUnfurl(), slack.MsgOptionDisableMediaUnfurl(),
	}
	if threadTS != "" {
		options = append(options, slack.MsgOptionTS(threadTS))
	}
	return slack.MsgOptionCompose(options...)
}

// post sends a message to a channel or a user, in the thread of to.TS if that is set, with the urgency and
// the agent that call gives. Like update, it returns a pace.LaterError instead of waiting out a rate limit.
func (s *Slack) post(ctx context.Context, to request.Message, message blocks.Message, call pace.Call) (posted request.Message, err error) {
	channel := to.Channel
	if name, known := s.channelNames.Load(channel); known {
		channel = name.(string) // its cards and its threads count against one limit
	}
	call.Limit, call.Every, call.Channel = "chat.postMessage "+channel, time.Second, channel
	posted, err = s.send(ctx, call, to.Channel, content(message, to.TS))
	if err == nil && strings.HasPrefix(to.Channel, "#") {
		s.channelNames.Store(posted.Channel, to.Channel)
	}
	return posted, err
}

func (s *Slack) update(ctx context.Context, at request.Message, message blocks.Message, agent string) error {
	call := pace.Call{Limit: "chat.update", Every: time.Minute / 50, Channel: at.Channel, Agent: agent}
	_, err := s.send(ctx, call, at.Channel, content(message, ""), slack.MsgOptionUpdate(at.TS))
	return err
}

// send makes no call once the job's lease may have passed to another replica. It never cancels a
// call either: a cancelled post would not be recorded, and a cancelled update could land after a newer one.
func (s *Slack) send(ctx context.Context, call pace.Call, channel string, options ...slack.MsgOption) (sent request.Message, err error) {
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

// postEphemeral shows a message to one person alone, by the response URL if there is
// one: that reaches them even in a channel that they have not joined.
func (s *Slack) postEphemeral(ctx context.Context, user string, near request.Message, responseURL string, message blocks.Message) error {
	if responseURL != "" {
		err := slack.PostWebhookCustomHTTPContext(ctx, responseURL, s.http, &slack.WebhookMessage{
			ResponseType: slack.ResponseTypeEphemeral, Text: message.Text, Blocks: &slack.Blocks{BlockSet: message.Blocks},
		})
		if err == nil {
			return nil
		}
	}
	_, err := s.api.PostEphemeralContext(ctx, near.Channel, user, content(message, near.TS))
	return err
}

// postWaiting is post for a message that is not urgent. It waits out the rate limit itself.
func (s *Slack) postWaiting(ctx context.Context, to request.Message, message blocks.Message) (request.Message, error) {
	for {
		posted, err := s.post(ctx, to, message, pace.Call{})
		later, ok := errors.AsType[pace.LaterError](err)
		if !ok {
			return posted, err
		}
		if !pause.For(ctx, later.After) {
			return posted, ctx.Err()
		}
	}
}

// Announce posts a message to a channel. It waits until the cards have gone out,
// which suits a message that is too costly to draw again for each try.
func (b *Bot) Announce(ctx context.Context, channel string, message blocks.Message) error {
	if _, err := b.Slack.postWaiting(ctx, request.Message{Channel: channel}, message); err != nil {
		return fmt.Errorf("%s (%w)", slackerr.Advice(err, channel), err)
	}
	return nil
}

func (s *Slack) socketAddress(ctx context.Context) (string, error) {
	_, address, err := s.api.StartSocketModeContext(ctx)
	return address, err
}
