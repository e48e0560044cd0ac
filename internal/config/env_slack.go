package config

import (
	"strings"
	"unicode"
)

func (r *envReader) slack(env *Env, file dotenv) {
	const (
		bot     = "GATEPOST_SLACK_BOT_TOKEN"
		app     = "GATEPOST_SLACK_APP_TOKEN"
		address = "GATEPOST_SLACK_API_URL"
		signing = "GATEPOST_SLACK_SIGNING_SECRET"

		botHint = "copy the Bot User OAuth Token (xoxb-…) from the Slack app's OAuth & Permissions page"
		appHint = "generate an app-level token (xapp-…) with connections:write on the Slack app's Basic Information page"
	)
	env.SlackBotToken, env.SlackAppToken, env.SlackSigningSecret = r.token(bot), r.token(app), r.token(signing)

	switch {
	case env.SlackBotToken == "":
		r.fail(bot, "is not set; "+botHint)
	case strings.HasPrefix(env.SlackBotToken, "xapp-") || strings.HasPrefix(env.SlackBotToken, "xoxp-"):
		r.fail(bot, "holds another kind of token; "+botHint)
	}
	switch {
	case env.SlackAppToken == "" && env.SlackSigningSecret == "":
		r.fail(app, "is not set, nor is "+signing+", so no click could arrive; "+appHint)
	case strings.HasPrefix(env.SlackAppToken, "xox"):
		r.fail(app, "holds another kind of token; "+appHint)
	}

	// An agent may be able to write .env, so an address in it gets only the tokens that are written there too.
	foreign := env.SlackBotToken != "" && !file.supplies(bot) || env.SlackAppToken != "" && !file.supplies(app)
	if foreign && file.supplies(address) && env.SlackAPIURL != defaultSlackAPIURL {
		r.fail(address, "in .env is refused, as a Slack token in use is not written in that file; set it in the real environment, or remove it")
		env.SlackBotToken, env.SlackAppToken = "", "" // doctor goes on with what could be read
	}
}

func (r *envReader) token(name string) string {
	token := r.secret(name)
	if strings.ContainsFunc(token, func(c rune) bool { return c <= ' ' || c > unicode.MaxASCII }) {
		r.fail(name, "holds a space or a character that Slack never uses; copy it again")
	}
	return token
}
