package server

import (
	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/bot"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// NewGate returns a gate for an operator's command. The jobs that its commits
// owe, such as updating a card, are left to the replicas.
func NewGate(db *store.Store, env config.Env, file *config.File) *approvals.Service {
	return approvals.NewService(db, newSlack(env), func() approvals.Settings { return gateSettings(file) })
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
	}
}
