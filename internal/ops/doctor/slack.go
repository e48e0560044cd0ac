package doctor

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/deploy"
	"github.com/gatepost-bot/gatepost/internal/base/slackerr"
	"github.com/gatepost-bot/gatepost/internal/config"
)

func examineSlack(ctx context.Context, env config.Env, file *config.File, report reporter) {
	api := slack.New(env.SlackBotToken, slack.OptionAPIURL(env.SlackAPIURL), slack.OptionAppLevelToken(env.SlackAppToken),
		slack.OptionHTTPClient(&http.Client{Timeout: 15 * time.Second}), slack.OptionRetry(3))
	auth, err := api.AuthTestContext(ctx)
	if err != nil {
		report.say(Fail, "slack", "%s", slackerr.Advice(err, ""))
		return
	}
	report.say(OK, "slack", "signed in to %s as %s", auth.Team, auth.User)
	examineScopes(auth.Header.Get("X-OAuth-Scopes"), report)

	if env.SlackAppToken == "" {
		report.say(OK, "clicks", "over HTTP: the app's request URLs must reach /slack/interactions, /slack/events and /slack/commands")
	} else if _, _, err := api.StartSocketModeContext(ctx); err != nil {
		report.say(Fail, "clicks", "Socket Mode does not open (%v). Under Basic Information, make an app-level token with the scope "+
			"connections:write, and set GATEPOST_SLACK_APP_TOKEN to it.", err)
	} else {
		report.say(OK, "clicks", "Socket Mode opens")
	}
	if file != nil {
		examineChannels(ctx, api, file, report)
		examinePeople(ctx, api, env, file, report)
	}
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
