package doctor

import (
	"context"
	"errors"
	"slices"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/bot"
	"github.com/gatepost-bot/gatepost/internal/base/figures"
	"github.com/gatepost-bot/gatepost/internal/config/environ"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// examineClicks checks the way by which clicks arrive. s is nil if Redis cannot be used.
func examineClicks(ctx context.Context, api *slack.Client, env environ.Env, s *store.Store, report reporter) {
	if env.SlackAppToken == "" {
		report.say(OK, "clicks", "over HTTP: the app's request URLs must reach /slack/interactions, /slack/events and /slack/commands")
		return
	}
	if _, _, err := api.StartSocketModeContext(ctx); err != nil {
		report.say(Fail, "clicks", "Socket Mode does not open (%v). Under Basic Information, make an app-level token with the scope "+
			"connections:write, and set GATEPOST_SLACK_APP_TOKEN to it.", err)
		return
	}
	report.say(OK, "clicks", "Socket Mode opens")
	if s != nil { // otherwise a service may be running, and a connection of doctor's could take its clicks
		examineConnections(ctx, bot.NewChecker(env, s), report)
	}
}

func examineConnections(ctx context.Context, checker *bot.Checker, report reporter) {
	strays := 0
	replicas, err := checker.Replicas(ctx)
	if err == nil {
		strays, err = checker.Strays(ctx, replicas)
	}
	if errors.Is(err, bot.ErrLinkDisabled) || slices.ContainsFunc(replicas, func(r bot.Replica) bool { return r.Disabled }) {
		report.say(Fail, "clicks", "Slack has said that Socket Mode is off (link_disabled), and has sent nothing since. "+
			"Switch it on in the app's settings, and type /gatepost help to try it.")
		return
	}
	if slices.ContainsFunc(replicas, func(r bot.Replica) bool { return r.Refused }) {
		report.say(Fail, "clicks", "Slack refuses a replica's connection, as the app has its ten already (too_many_websockets). "+
			"Each replica takes two, so more than five need HTTP.")
	}
	switch {
	case err != nil:
		report.say(Warn, "clicks", "Socket Mode's connections are not counted: %v", err)
	case strays > 0:
		report.say(Fail, "clicks", "Slack counts %s that no running replica holds, and the clicks that it sends there are lost. "+
			"If another deployment uses this app, give each its own. Otherwise they are dead, and Slack can take five hours to drop them; "+
			"HTTP does not depend on them.", figures.Count(strays, "Socket Mode connection"))
	case len(replicas) == 0:
		report.say(OK, "clicks", "no service is running, and Slack counts no Socket Mode connection")
	default:
		report.say(OK, "clicks", "Slack counts only the connections of %s", figures.Count(len(replicas), "replica"))
	}
}
