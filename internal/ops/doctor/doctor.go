// Package doctor checks an installation, and says how to fix what is wrong.
package doctor

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/bot"
	"github.com/gatepost-bot/gatepost/deploy"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/base/slackerr"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/config/environ"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/server"
	"github.com/gatepost-bot/gatepost/internal/tools"
)

// Level is how a check went.
type Level string

// The levels of a finding. Only Fail keeps Gatepost from working.
const (
	OK   Level = "ok"
	Warn Level = "warn"
	Fail Level = "FAIL"
)

// Finding is the result of one check.
type Finding struct {
	Level   Level  `json:"level"`
	Subject string `json:"subject"`
	Message string `json:"message"`
}

type reporter func(Finding)

func (report reporter) say(level Level, subject, format string, args ...any) {
	report(Finding{Level: level, Subject: subject, Message: fmt.Sprintf(format, args...)})
}

// Examine runs every check whose settings could be read, and reports each as it ends.
func Examine(ctx context.Context, found func(Finding)) {
	report := reporter(found)
	env, err := environ.LoadEnv()
	if _, missing := os.Stat(env.ConfigPath); examineHooks(ctx, report) && missing != nil && env.SlackBotToken == "" {
		return // this machine has agents, and no service
	}
	if err != nil {
		report.say(Fail, "environment", "%v", err)
	} else {
		report.say(OK, "environment", "every setting is there")
	}
	if err == nil && env.SealsWithGuessableKey() {
		report.say(Warn, "environment", "the first key in GATEPOST_ENCRYPTION_KEYS could be guessed; finish the steps in `gatepost keys reseal --help`")
	}
	file, err := config.LoadCurrent(env.ConfigPath)
	if err != nil {
		report.say(Fail, "config", "%v", err)
	} else {
		report.say(OK, "config", "%s is valid", env.ConfigPath)
		for _, warning := range file.Warnings {
			report.say(Warn, "config", "%s", warning)
		}
		if err := server.CheckBudgets(file, env.DatabaseURL != ""); err != nil {
			report.say(Fail, "database", "%v", err)
		}
	}
	var s *store.Store
	if env.RedisURL != "" && len(env.EncryptionKeys) > 0 {
		if s = examineStores(ctx, env, report); s != nil {
			defer s.Close()
		}
	}
	if env.SlackBotToken != "" {
		examineSlack(ctx, env, file, s, report)
	}
	if file != nil {
		examineServers(ctx, file, s, report)
	}
}

func examineServers(ctx context.Context, file *config.File, s *store.Store, report reporter) {
	pool := tools.NewPool(func() map[string]config.Server { return file.Servers }, slog.New(slog.DiscardHandler))
	defer pool.Close()
	if s != nil {
		pool.Tokens = server.OAuthLogins(s)
	}
	for _, name := range slices.Sorted(maps.Keys(file.Servers)) {
		if conn, err := pool.Connect(ctx, name); err != nil {
			report.say(Fail, "server", "%v", err)
		} else {
			report.say(OK, "server", "%s offers %d tools", name, len(conn.Tools))
			examineOwnCalls(file, name, conn.Tools, report)
		}
	}
}

// examineOwnCalls checks that a server offers the tools that previews, preconditions and the like call on it.
func examineOwnCalls(file *config.File, server string, offered []tools.Tool, report reporter) {
	var names []string
	for _, tool := range offered {
		names = append(names, tool.Name)
	}
	for _, call := range file.OwnCalls {
		if problem := call.Problem(names); call.Server == server && problem != "" {
			report.say(Fail, "config", "line %d: %s", call.Line, problem)
		}
	}
}

func examineSlack(ctx context.Context, env environ.Env, file *config.File, s *store.Store, report reporter) {
	api := slack.New(env.SlackBotToken, slack.OptionAPIURL(env.SlackAPIURL), slack.OptionAppLevelToken(env.SlackAppToken),
		slack.OptionHTTPClient(&http.Client{Timeout: 15 * time.Second}), slack.OptionRetry(3))
	auth, err := api.AuthTestContext(ctx)
	if err != nil {
		report.say(Fail, "slack", "%s", slackerr.Advice(err, ""))
		return
	}
	report.say(OK, "slack", "signed in to %s as %s", auth.Team, auth.User)
	examineScopes(auth.Header.Get("X-OAuth-Scopes"), report)
	examineClicks(ctx, api, env, s, report)
	if file != nil {
		examineChannels(ctx, api, file, report)
		examinePeople(ctx, api, env, file, report)
	}
}

// optionalScopes are those that Gatepost works without, each with what it then cannot do.
var optionalScopes = map[string]string{
	"files:read":   "hosted agents cannot read files",
	"mpim:history": "hosted agents hear nothing in group DMs",
}

func examineScopes(granted string, report reporter) {
	var manifest struct {
		OAuth struct {
			Scopes struct{ Bot []string }
		} `json:"oauth_config"`
	}
	if err := json.Unmarshal([]byte(deploy.SlackManifest), &manifest); err != nil {
		panic(err) // the manifest is part of this program
	}
	has := strings.Split(strings.ReplaceAll(granted, " ", ""), ",")
	missing := slices.DeleteFunc(manifest.OAuth.Scopes.Bot, func(scope string) bool { return slices.Contains(has, scope) })
	switch {
	case granted == "":
		report.say(Warn, "scopes", "Slack did not list the token's scopes; compare them with deploy/slack-manifest.json")
	case len(missing) > 0 && !slices.ContainsFunc(missing, func(scope string) bool { return optionalScopes[scope] == "" }):
		lacks := lists.Join(missing, ", and ", func(scope string) string { return scope + ", so " + optionalScopes[scope] })
		report.say(Warn, "scopes", "the app lacks %s. Update it from deploy/slack-manifest.json, and reinstall it.", lacks)
	case len(missing) > 0:
		report.say(Fail, "scopes", "the app lacks %s. Add that under OAuth & Permissions, and reinstall the app.", strings.Join(missing, ", "))
	default:
		report.say(OK, "scopes", "the app has all that it needs")
	}
}

func examineChannels(ctx context.Context, api *slack.Client, file *config.File, report reporter) {
	for _, name := range slices.Sorted(slices.Values(file.Channels())) {
		channel, err := findChannel(ctx, api, name)
		switch {
		case err != nil:
		case channel.IsArchived:
			err = slack.SlackErrorResponse{Err: "is_archived"}
		case !channel.IsMember:
			err = slack.SlackErrorResponse{Err: "not_in_channel"}
		}
		switch {
		case err != nil:
			report.say(Fail, "channel", "%s", slackerr.Advice(err, name))
		case channel.IsExtShared:
			report.say(Warn, "channel", "#%s is shared with another organisation, whose people can read the cards", channel.Name)
		default:
			report.say(OK, "channel", "the app is in #%s (%s)", channel.Name, channel.ID)
		}
	}
}

func findChannel(ctx context.Context, api *slack.Client, idOrName string) (*slack.Channel, error) {
	name, byName := strings.CutPrefix(idOrName, "#")
	if !byName {
		return api.GetConversationInfoContext(ctx, &slack.GetConversationInfoInput{ChannelID: idOrName})
	}
	query := &slack.GetConversationsParameters{Types: []string{"public_channel", "private_channel"}, Limit: 1000}
	for {
		channels, cursor, err := api.GetConversationsContext(ctx, query)
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(channels, func(c slack.Channel) bool { return c.Name == name }); i >= 0 {
			return &channels[i], nil
		}
		if query.Cursor = cursor; cursor == "" {
			return nil, slack.SlackErrorResponse{Err: "channel_not_found"}
		}
	}
}

// examinePeople looks up everyone whom the config names, through the directory that decides on clicks.
func examinePeople(ctx context.Context, api *slack.Client, env environ.Env, file *config.File, report reporter) {
	directory := bot.NewSlack(env)
	for _, member := range everyone(file) {
		level, words, err := examineMember(ctx, api, directory, member)
		switch code := slackerr.Code(err); {
		case code == "users_not_found" || code == "user_not_found" || code == "no_such_subteam":
			report.say(Fail, "approver", "Slack does not know %s. Correct it in the config; a profile's menu has \"Copy member ID\".", member)
		case err != nil:
			report.say(Fail, "approver", "%s cannot be looked up. %s", member, slackerr.Advice(err, ""))
		default:
			report.say(level, "approver", "%s %s", member, words)
		}
	}
	if len(file.Admins) == 0 {
		report.say(Warn, "admins", "nobody can use /gatepost freeze; list someone under admins")
	}
}

func examineMember(ctx context.Context, api *slack.Client, directory approvals.Directory, member policy.Member) (Level, string, error) {
	if member.IsUserGroup() {
		members, err := api.GetUserGroupMembersContext(ctx, string(member))
		if len(members) == 0 {
			return Fail, "is an empty user group. Add someone to it in Slack.", err
		}
		return OK, fmt.Sprintf("is a user group of %d", len(members)), err
	}
	var user *slack.User
	var err error
	if member.IsEmail() {
		user, err = api.GetUserByEmailContext(ctx, string(member))
	} else {
		user, err = api.GetUserInfoContext(ctx, string(member))
	}
	if err != nil {
		return Fail, "", err
	}
	switch person, err := directory.Person(ctx, user.ID); {
	case person.Membership == request.Member:
		return OK, "is " + person.Name, err
	case member.IsEmail():
		return Fail, fmt.Sprintf("is %s (%s), whom an email does not admit. To admit them, write %s instead.", person.Name, person.Membership, user.ID), err
	default:
		return Warn, fmt.Sprintf("is %s (%s), and may decide because the config names them by id", person.Name, person.Membership), err
	}
}

func everyone(file *config.File) []policy.Member {
	members := slices.Clone(file.Admins)
	for _, gate := range file.Policy.Gates() {
		members = append(members, gate.People()...)
	}
	for _, agent := range file.Agents {
		members = append(members, agent.Users...)
	}
	slices.Sort(members)
	return slices.Compact(members)
}
