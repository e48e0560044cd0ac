package main

import (
	"errors"
	"fmt"
	"maps"

	"github.com/spf13/cobra"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/bot"
	"github.com/gatepost-bot/gatepost/internal/config"
)

// withAliases returns a function that looks up a call's people in Slack, as the
// service would, if p needs that. It warns once if it cannot.
func withAliases(cmd *cobra.Command, p *policy.Policy) func(policy.Call) policy.Call {
	env, _ := config.LoadEnv() // only Slack's settings matter here
	slack := bot.NewSlack(bot.Credentials{APIURL: env.SlackAPIURL, BotToken: env.SlackBotToken})
	known, warned := map[string]string{}, false
	return func(call policy.Call) policy.Call {
		if call.Requester == "" && call.Directors == nil || !p.NeedsAliases(call) {
			return call
		}
		maps.Copy(known, call.Aliases)
		call.Aliases = known
		err := errors.New("GATEPOST_SLACK_BOT_TOKEN is not set")
		if env.SlackBotToken != "" {
			known, err = approvals.FindAliases(cmd.Context(), slack, call)
			call.Aliases = known
		}
		if err != nil && !warned {
			warned = true
			fmt.Fprintf(cmd.ErrOrStderr(), "warning: cannot look up requesters in Slack, so a condition that needs their other name is in doubt: %v\n", err)
		}
		return call
	}
}
