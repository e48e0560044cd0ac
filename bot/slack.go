package bot

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/bot/internal/inbound"
	"github.com/gatepost-bot/gatepost/bot/internal/memo"
	"github.com/gatepost-bot/gatepost/bot/internal/pace"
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
