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
	"unicode"
	"unicode/utf8"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks"
	"github.com/gatepost-bot/gatepost/bot/internal/inbound"
	"github.com/gatepost-bot/gatepost/bot/internal/pace"
	"github.com/gatepost-bot/gatepost/internal/base/pause"
	"github.com/gatepost-bot/gatepost/internal/base/slackerr"
	"github.com/gatepost-bot/gatepost/internal/config/environ"
	"github.com/gatepost-bot/gatepost/internal/record/jobs"
)

// Slack is the workspace that the app is installed in. It is an [approvals.Directory].
type Slack struct {
	env   environ.Env
	http  *http.Client
	api   *slack.Client
	pacer pace.Pacer
	// channelNames maps a channel's id to the "#name" under which the config knows it.
	channelNames sync.Map
	// channelIDs maps a private channel's "#name" to its id.
	channelIDs sync.Map

	installations *cache[installation]
	people        *cache[request.Person]
	groups        *cache[[]string]
	emails        *cache[string]
	joined        *cache[map[string]string]
	roots         *cache[[]string]
	names         names
}

// NewSlack makes no call yet, so the service starts while Slack is down.
func NewSlack(env environ.Env) *Slack {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = 32
	s := &Slack{env: env, http: &http.Client{Timeout: 10 * time.Second, Transport: transport}}
	s.api = slack.New(env.SlackBotToken,
		slack.OptionAPIURL(env.SlackAPIURL), slack.OptionHTTPClient(s.http), slack.OptionAppLevelToken(env.SlackAppToken))
	s.installations = newCache(24*time.Hour, s.fetchInstallation)
	s.people = newCache(directoryLifetime, rateLimited(100, s.fetchPerson))
	s.groups = newCache(directoryLifetime, rateLimited(20, s.fetchGroup))
	s.emails = newCache(emailLifetime, rateLimited(50, s.fetchUserID))
	s.joined = newCache(5*time.Second, rateLimited(50, s.fetchJoined))
	s.roots = newCache(time.Hour, rateLimited(50, s.fetchRoot))
	s.names = newNames(s.api)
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

// permalink leads to a card. Without its thread's address, the link to a reply opens the channel.
func (i installation) permalink(card request.Card) string {
	link := strings.TrimSuffix(i.url, "/") + "/archives/" + card.Channel + "/p" + strings.ReplaceAll(card.TS, ".", "")
	if card.ThreadTS != "" {
		link += "?thread_ts=" + card.ThreadTS + "&cid=" + card.Channel
	}
	return link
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
func (s *Slack) post(ctx context.Context, to request.Message, message blocks.Message, call pace.Call) (request.Message, error) {
	posted, err := s.postMessage(ctx, to, message, call)
	return posted.Message, err
}

// postMessage is post, and also returns the thread in which the message landed: none, if the thread's root has been deleted.
func (s *Slack) postMessage(ctx context.Context, to request.Message, message blocks.Message, call pace.Call) (posted request.Card, err error) {
	name := to.Channel
	if known, ok := s.channelNames.Load(name); ok {
		name = known.(string) // its cards and its threads count against one limit
	}
	call.Limit, call.Every, call.Channel = "chat.postMessage "+name, time.Second, name
	post := func(channel string) (err error) {
		posted, err = s.send(ctx, call, channel, content(message, to.TS))
		return err
	}
	if !strings.HasPrefix(to.Channel, "#") {
		err = post(to.Channel)
	} else if err = s.byName(ctx, to.Channel, post); err == nil {
		s.channelNames.Store(posted.Channel, to.Channel)
	}
	return posted, err
}

func (s *Slack) update(ctx context.Context, at request.Message, message blocks.Message, agent string) error {
	call := pace.Call{Limit: "chat.update", Every: time.Minute / 50, Channel: at.Channel, Agent: agent}
	message.Text = clipForUpdate(message.Text)
	_, err := s.send(ctx, call, at.Channel, content(message, ""), slack.MsgOptionUpdate(at.TS))
	return err
}

// clipForUpdate keeps a message's top-level text within the 4,000 bytes that chat.update takes.
// Slack counts it as stored, where an emoji has become its :name:.
func clipForUpdate(text string) string {
	const most, longestEmojiName = 4000, 48
	size := len("…")
	for i, r := range text {
		if size += utf8.RuneLen(r); r > unicode.MaxLatin1 && unicode.In(r, unicode.So, unicode.Sk) {
			size += longestEmojiName
		}
		if size > most {
			text = text[:i]
			if open := strings.LastIndexAny(text, "<&"); open > strings.LastIndexAny(text, ">;") {
				text = text[:open] // half a mention, or half an escape
			}
			return text + "…"
		}
	}
	return text
}

func (s *Slack) delete(ctx context.Context, at request.Message) error {
	_, _, err := s.api.DeleteMessageContext(ctx, at.Channel, at.TS)
	return err
}

// send makes no call once the job's lease may have passed to another replica. It never cancels a
// call either: a cancelled post would not be recorded, and a cancelled update could land after a newer one.
func (s *Slack) send(ctx context.Context, call pace.Call, channel string, options ...slack.MsgOption) (sent request.Card, err error) {
	err = s.pacer.Do(ctx, call, func() (wait time.Duration, err error) {
		if !jobs.Held(ctx) {
			return 0, cmp.Or[error](ctx.Err(), pace.LaterError{After: time.Second})
		}
		var stored slack.Message
		if sent.Channel, sent.TS, stored, err = s.api.PostMessageWithResponseContext(context.WithoutCancel(ctx), channel, options...); sent.TS == "" {
			err = cmp.Or(err, errNoAnswer)
		}
		sent.ThreadTS = stored.ThreadTimestamp
		return slackerr.RetryAfter(err), err
	})
	return sent, err
}

// postEphemeral shows a message to one person alone, in the thread of near.TS if that is set. A response URL
// reaches them even in a channel that they have not joined, but only the Web API is documented to reach a thread.
func (s *Slack) postEphemeral(ctx context.Context, user string, near request.Message, responseURL string, message blocks.Message) error {
	byAPI := func() error {
		_, err := s.api.PostEphemeralContext(ctx, near.Channel, user, content(message, near.TS))
		return err
	}
	byURL := func() error {
		return slack.PostWebhookCustomHTTPContext(ctx, responseURL, s.http, &slack.WebhookMessage{
			ResponseType: slack.ResponseTypeEphemeral, ThreadTimestamp: near.TS, Text: message.Text, Blocks: &slack.Blocks{BlockSet: message.Blocks},
		})
	}
	if responseURL != "" && near.TS == "" && byURL() == nil {
		return nil
	}
	err := byAPI()
	if err != nil && responseURL != "" && near.TS != "" && byURL() == nil {
		return nil
	}
	return err
}

// postWaiting is post for a message that is not urgent. It waits out the rate limit itself.
func (s *Slack) postWaiting(ctx context.Context, to request.Message, message blocks.Message) (request.Message, error) {
	for {
		if posted, err := s.post(ctx, to, message, pace.Call{}); !waitsOut(ctx, err) {
			return posted, err
		}
	}
}

// waitsOut waits if err is a rate limit, and reports whether to try again now.
func waitsOut(ctx context.Context, err error) bool {
	later, ok := errors.AsType[pace.LaterError](err)
	return ok && pause.For(ctx, later.After)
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
