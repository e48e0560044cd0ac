// Package config reads gatepost.yaml and the environment.
package config

import (
	"maps"
	"slices"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/gatepost-bot/gatepost/approvals/policy"
)

// File is a valid gatepost.yaml, with defaults applied, groups expanded and
// ${VARIABLES} filled in.
type File struct {
	Policy    *policy.Policy
	Rules     []Rule // the policy's rules, in order
	Admins    []policy.Member
	Limits    Limits
	Retention Retention
	Digest    *Digest // nil: no digest
	Report    *Digest // nil: no summary of the report
	Servers   map[string]Server
	Agents    map[string]Agent
	// Hash is the hex SHA-256 of the file as it was read.
	Hash string
	// Source is what the file was read from.
	Source Source
	// Warnings are findings that do not stop the service, each with its file and line.
	Warnings []string
}

// Rule is a rule of the policy, and where the file states it.
type Rule struct {
	policy.Rule
	Line int
}

// Limits bound what one agent can ask of the service.
type Limits struct {
	PendingPerAgent int
}

// Digest is when and where a recurring message is posted.
type Digest struct {
	Schedule cron.Schedule // already in the team's time zone
	Channel  string
}

// Channels lists where cards, the digest and the summary are posted: each once, that of the defaults first.
func (f *File) Channels() []string {
	channels := []string{f.Policy.Default().Channel}
	add := func(channel string) {
		if !slices.Contains(channels, channel) {
			channels = append(channels, channel)
		}
	}
	for _, gate := range f.Policy.Gates() {
		add(gate.Channel)
	}
	for _, post := range []*Digest{f.Digest, f.Report} {
		if post != nil {
			add(post.Channel)
		}
	}
	return channels
}

// Server is a source of tools: an MCP server, as a Command with its Env or as a
// URL; or Endpoints; or Functions. Headers go to the URL or the Endpoints.
type Server struct {
	Command   []string
	Env       map[string]string
	URL       string
	Endpoints []Endpoint
	Functions []*Function
	Headers   map[string]string
	// Timeout bounds one tool call.
	Timeout time.Duration
}

// Agent is a caller that the config knows. One with a Model is hosted.
type Agent struct {
	Model        *Model
	Instructions string
	Servers      []string
	// Users may talk to a hosted agent in Slack.
	Users []policy.Member
	// MaxSteps bounds the model calls that follow one message from a person.
	MaxSteps int
	// MaxTime bounds the working time that follows one message from a person.
	// Time spent waiting for a decision does not count.
	MaxTime time.Duration
	// Webhook is nil for an agent that has none.
	Webhook *Webhook
	// Unattended says that the agent acts for no person, so no approver can be its requester.
	Unattended bool
	Conduct
}

// unattended names the agents that act for no person.
func (f *File) unattended() []string {
	return slices.DeleteFunc(slices.Collect(maps.Keys(f.Agents)), func(name string) bool { return !f.Agents[name].Unattended })
}

// Model is the endpoint that drives a hosted agent.
type Model struct {
	Provider string
	Name     string
	BaseURL  string
	APIKey   string
	// MaxTokens bounds one turn. Zero leaves that to the provider.
	MaxTokens int
	// Thinking is empty, adaptive, disabled, or enabled with a ThinkingBudget.
	Thinking       string
	ThinkingBudget int
}

// Env is the service's environment.
type Env struct {
	ConfigPath string
	Listen     string

	RedisURL    string
	RedisMode   string
	RedisPrefix string
	// EncryptionKeys are 32 bytes each. The first one seals.
	EncryptionKeys [][]byte
	APIKeys        []APIKey
	// MetricsToken, if set, is what a scrape of /metrics must bear.
	MetricsToken string

	SlackBotToken      string
	SlackSigningSecret string
	SlackAppToken      string
	SlackAPIURL        string // ends in a slash
}

// APIKey is one credential of an agent.
type APIKey struct {
	Agent  string
	Secret string
}
