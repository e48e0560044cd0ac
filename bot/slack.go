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

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/blocks"
	"github.com/gatepost-bot/gatepost/bot/internal/inbound"
	"github.com/gatepost-bot/gatepost/bot/internal/memo"
	"github.com/gatepost-bot/gatepost/bot/internal/pace"
	"github.com/gatepost-bot/gatepost/internal/base/slackerr"
	"github.com/gatepost-bot/gatepost/internal/record/jobs"
)

// Credentials are the Slack app's. Either of the last two may be empty.
type Credentials struct {
	APIURL        string
	BotToken      string
	SigningSecret string
	AppToken      string
}

// Slack is the workspace that the app is installed in. It is the core's [approvals.Directory].
type Slack struct {
	credentials Credentials
	http        *http.Client
	api         *slack.Client
	pacer       pace.Pacer
	// channelNames maps a channel's id to the "#name" under which the config knows it.
	channelNames sync.Map

	installation *memo.Cache[installation]
	people       *memo.Cache[approvals.Person]
	groups       *memo.Cache[[]string]
	emails       *memo.Cache[string]
}

// NewSlack makes no call yet, so the service starts while Slack is down.
func NewSlack(credentials Credentials) *Slack {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = 32
	s := &Slack{credentials: credentials, http: &http.Client{Timeout: 10 * time.Second, Transport: transport}}
	s.api = slack.New(credentials.BotToken,
		slack.OptionAPIURL(credentials.APIURL), slack.OptionHTTPClient(s.http), slack.OptionAppLevelToken(credentials.AppToken))
	s.installation = memo.New(24*time.Hour, s.fetchInstallation)
	s.people = memo.New(directoryLifetime, withinTier(100, s.fetchPerson))
	s.groups = memo.New(directoryLifetime, withinTier(20, s.fetchGroup))
	s.emails = memo.New(emailLifetime, withinTier(50, s.fetchUserID))
	return s
}

// installation is what the bot token says of itself.
type installation struct {
	team, enterprise, botUser, url string
}

func (s *Slack) fetchInstallation(ctx context.Context, _ string) (installation, error) {
	auth, err := s.api.AuthTestContext(ctx)
	if err != nil {
		return installation{}, err
	}
	if auth.TeamID == "" && auth.EnterpriseID == "" {
		return installation{}, errNoAnswer
	}
	return installation{team: auth.TeamID, enterprise: auth.EnterpriseID, botUser: auth.UserID, url: auth.URL}, nil
}

// errNoAnswer is for {"ok": false} without an error, which slack-go takes for success.
var errNoAnswer = errors.New("the answer from Slack was empty")

func (s *Slack) home(ctx context.Context) (installation, error) {
	return s.installation.Get("", patience(ctx))
}

func (i installation) includes(id string) bool {
	return id != "" && (id == i.team || id == i.enterprise)
}

func (i installation) permalink(message approvals.Message) string {
	return strings.TrimSuffix(i.url, "/") + "/archives/" + message.Channel + "/p" + strings.ReplaceAll(message.TS, ".", "")
}

// actor checks that a payload is for this installation, and returns who caused it.
func (s *Slack) actor(ctx context.Context, origin inbound.Origin) (approvals.Person, error) {
	home, err := s.home(ctx)
	if err != nil {
		return approvals.Person{}, err
	}
	if !slices.ContainsFunc(origin.Installation, home.includes) {
		return approvals.Person{}, inbound.ErrForeign
	}
	person := approvals.Person{ID: origin.UserID, Name: origin.UserName}
	// In an organisation, only the directory can tell a colleague's workspace from an outsider's.
	if origin.UserTeam != "" && !home.includes(origin.UserTeam) && home.enterprise == "" {
		person.Standing = approvals.Outsider
	}
	return person, nil
}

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

// Announce posts a message to a channel. It waits for its turn behind the
// cards, which suits a message that is too costly to draw again for each try.
func (b *Bot) Announce(ctx context.Context, channel string, message blocks.Message) error {
	for {
		_, err := b.slack.post(ctx, approvals.Message{Channel: channel}, message, false)
		if err == nil {
			return nil
		}
		later, ok := errors.AsType[pace.LaterError](err)
		if !ok {
			return fmt.Errorf("%s (%w)", slackerr.Advice(err, channel), err)
		}
		select {
		case <-time.After(later.After):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s *Slack) socketAddress(ctx context.Context) (string, error) {
	_, address, err := s.api.StartSocketModeContext(ctx)
	return address, err
}
