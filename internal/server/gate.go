package server

import (
	"log/slog"
	"slices"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/bot"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// NewGate returns a gate for an operator's command. It commits by the config in force, whatever
// file says. The jobs that its commits owe, such as updating a card, are left to the replicas.
func NewGate(db *store.Store, env config.Env, file *config.File) *approvals.Service {
	f := newInForce(db, file, nil, slog.New(slog.DiscardHandler))
	f.gate = approvals.NewService(db, newSlack(env), f.settings)
	return f.gate
}

func newSlack(env config.Env) *bot.Slack {
	return bot.NewSlack(bot.Credentials{
		APIURL: env.SlackAPIURL, BotToken: env.SlackBotToken, SigningSecret: env.SlackSigningSecret, AppToken: env.SlackAppToken,
	})
}

func gateSettings(file *config.File) approvals.Settings {
	return approvals.Settings{
		Policy: file.Policy, Admins: file.Admins, PendingPerAgent: file.Limits.PendingPerAgent,
		HasWebhook: func(agent string) bool { return file.Agents[agent].Webhook != nil },
		HasServer:  func(agent, server string) bool { return slices.Contains(file.Agents[agent].Servers, server) },
	}
}
