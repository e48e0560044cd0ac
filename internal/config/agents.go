package config

import (
	"encoding/base64"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/config/check"
)

const (
	defaultMaxSteps     = 25
	defaultMaxTime      = 10 * time.Minute
	defaultMaxRevisions = 3
	// defaultMaxTokens leaves room for thinking, and can still be generated within
	// the ten minutes that Anthropic gives a request that is not streamed.
	defaultMaxTokens  = 16_000
	minThinkingBudget = 1024
	// Standard Webhooks asks for keys of at least this size.
	minWebhookKeyBytes = 24

	webhookSecretHint = "make one with `echo whsec_$(openssl rand -base64 32)`"
)

var (
	// hostedKeys are those that only an agent with a model uses.
	hostedKeys = append([]string{"instructions", "tools", "max_steps", "max_time", "max_tokens_per_day"}, conductKeys...)
	agentKeys  = append([]string{"model", "servers", "users", "oidc", "webhook", "unattended"}, hostedKeys...)
	// plainName is the form of an agent's or a server's name.
)

// Agent is a caller that the config knows. One with a Model is hosted.
type Agent struct {
	Model        *Model
	Instructions string
	Servers      []string
	// Tools are patterns for those of the servers' tools that a hosted agent has. None means all.
	Tools []string
	// Users may log in as the agent and, if it is hosted, talk to it in Slack.
	Users []policy.Member
	// OIDC is nil for an agent that takes no tokens.
	OIDC *OIDC
	// MaxSteps bounds the model calls that follow one message from a person.
	MaxSteps int
	// MaxTime bounds the working time that follows one message from a person.
	// Time spent waiting for a decision does not count.
	MaxTime time.Duration
	// MaxTokensPerDay bounds what its model reads and writes in a UTC day. Zero is no bound.
	MaxTokensPerDay int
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
	Headers  map[string]string
	// Effort is how hard the model reasons. Empty leaves that to the model.
	Effort string
	// MaxTokens bounds one turn. Zero leaves that to the provider.
	MaxTokens int
	// Thinking is empty, adaptive, disabled, or enabled with a ThinkingBudget.
	Thinking       string
	ThinkingBudget int
}

// named reads a mapping whose keys are names of agents, servers or tools.
func (v value) named() []value {
	entries := v.mapping().entries
	for _, entry := range entries {
		if !check.PlainName.MatchString(entry.key) {
			entry.fail("not a usable name; %s", check.NameHint)
		}
	}
	return entries
}

func readAgents(v value, servers map[string]Server) map[string]Agent {
	agents, subagents := map[string]Agent{}, map[string]value{}
	for _, entry := range v.named() {
		if entry.null() {
			entry.node = nil
		}
		m := entry.fields(agentKeys)
		agent := Agent{
			Model:           readModel(m.get("model")),
			Users:           m.get("users").members(),
			OIDC:            readOIDC(m.get("oidc")),
			MaxSteps:        m.get("max_steps").count(defaultMaxSteps),
			MaxTime:         m.get("max_time").duration(defaultMaxTime),
			Tools:           m.get("tools").patterns(),
			MaxTokensPerDay: m.get("max_tokens_per_day").count(0),
			Webhook:         readWebhook(m.get("webhook")),
			Conduct:         readConduct(m),
			Unattended:      m.get("unattended").boolean(false),
		}
		agent.Instructions, _ = m.get("instructions").verbatim()
		agent.Servers = texts(m.get("servers").list(), func(item value, name string) {
			if _, known := servers[name]; !known {
				item.fail("there is no server %s under `servers`; %s", item.written(), check.Suggest(name, slices.Sorted(maps.Keys(servers))))
			}
		})
		for _, key := range hostedKeys {
			if m.has(key) && !m.has("model") {
				m.get(key).warn("only a hosted agent uses this; add a `model`, or remove it")
			}
		}
		agents[entry.key], subagents[entry.key] = agent, m.get("subagents")
	}
	for _, name := range slices.Sorted(maps.Keys(agents)) {
		checkSubagents(name, subagents[name], agents)
	}
	return agents
}

var (
	modelKeys = []string{"provider", "name", "base_url", "api_key", "headers", "max_tokens", "effort", "thinking"}
	// providerDefaults has an entry for each provider.
	providerDefaults = map[string]Model{
		"openai":           {BaseURL: "https://api.openai.com/v1"},
		"openai-responses": {BaseURL: "https://api.openai.com/v1"},
		"anthropic":        {BaseURL: "https://api.anthropic.com", MaxTokens: defaultMaxTokens},
	}
)

func readModel(v value) *Model {
	if v.absent() {
		return nil
	}
	m := v.fields(modelKeys)
	provider := choose(m.get("provider"), "openai", "openai-responses", "openai", "anthropic")
	efforts := []string{"low", "medium", "high", "xhigh", "max"}
	if provider != "anthropic" {
		efforts = append([]string{"none", "minimal"}, efforts...)
	}
	name := m.need("name", "say which model to use")
	model := &Model{
		Provider:  provider,
		Name:      strings.TrimSpace(name.secret()),
		BaseURL:   m.get("base_url").httpURL(providerDefaults[provider].BaseURL),
		APIKey:    strings.TrimSpace(m.get("api_key").secret()),
		Headers:   m.section("headers").settings(),
		Effort:    choose(m.get("effort"), "", efforts...),
		MaxTokens: m.get("max_tokens").count(providerDefaults[provider].MaxTokens),
	}
	if model.Name == "" && !name.absent() && name.node.ShortTag() == "!!str" {
		name.fail("is blank; say which model to use")
	}
	model.readThinking(m.get("thinking"))
	return model
}

func (m *Model) readThinking(v value) {
	switch text, ok := v.text(); {
	case !ok:
	case m.Provider != "anthropic":
		v.fail("only for the provider anthropic; set that, or remove this")
	case text[0] < '0' || text[0] > '9':
		m.Thinking = choose(v, "", "adaptive", "disabled")
	default:
		m.Thinking, m.ThinkingBudget = "enabled", v.count(minThinkingBudget)
		if m.ThinkingBudget < minThinkingBudget || m.ThinkingBudget >= m.MaxTokens {
			v.fail("a budget is at least %d tokens, and less than max_tokens (%d)", minThinkingBudget, m.MaxTokens)
		}
	}
}

var webhookKeys = []string{"url", "secret"}

// Webhook is where an agent hears of its requests' decisions.
type Webhook struct {
	URL string
	// Key signs each delivery.
	Key []byte
}

func readWebhook(v value) *Webhook {
	if v.absent() {
		return nil
	}
	m := v.fields(webhookKeys)
	return &Webhook{
		URL: m.need("url", "say where decisions are posted").httpURL(""),
		Key: m.need("secret", webhookSecretHint).webhookKey(),
	}
}

// webhookKey accepts only what the Standard Webhooks libraries do, so that the receiver derives the same key.
func (v value) webhookKey() []byte {
	text, ok := v.resolvedSecret()
	if !ok {
		return nil
	}
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(text, "whsec_"))
	if err != nil || len(key) < minWebhookKeyBytes {
		v.fail("not %d or more bytes in base64; %s", minWebhookKeyBytes, webhookSecretHint)
	}
	return key
}

var (
	// conductKeys are the keys of an agent that Conduct holds.
	conductKeys  = []string{"human_tools", "plan_first", "review_output", "max_revisions", "turn_taking", "subagents", "schedules"}
	scheduleKeys = []string{"cron", "zone", "input", "channel"}
	humanTools   = []string{"ask_human", "request_task", "propose_plan"}
)

// Conduct is how a hosted agent works with people and with other agents.
type Conduct struct {
	// HumanTools are the reserved tools that the model is offered.
	HumanTools []string
	// PlanFirst holds back gated calls until a plan is approved.
	PlanFirst bool
	// ReviewOutput holds the final answer for approval. It may be sent back MaxRevisions times.
	ReviewOutput bool
	MaxRevisions int
	// TurnTaking pauses a run after each step.
	TurnTaking bool
	// Subagents are the hosted agents that the model is offered as tools.
	Subagents []string
	Schedules []Schedule
}

// Schedule starts a run whenever it comes due.
type Schedule struct {
	cron.Schedule // already in its time zone
	// Spec is the schedule and its zone as they were written.
	Spec    string
	Input   string
	Channel string // optional
}

func readConduct(m mapping) Conduct {
	conduct := Conduct{
		PlanFirst:    m.get("plan_first").boolean(false),
		ReviewOutput: m.get("review_output").boolean(false),
		MaxRevisions: m.get("max_revisions").count(defaultMaxRevisions),
		TurnTaking:   m.get("turn_taking").boolean(false),
		HumanTools:   lists.Map(m.get("human_tools").list(), func(item value) string { return choose(item, "", humanTools...) }),
		Subagents:    texts(m.get("subagents").list(), nil),
		Schedules:    lists.Map(m.get("schedules").list(), readSchedule),
	}
	if m.has("max_revisions") && !conduct.ReviewOutput {
		m.get("max_revisions").warn("only an agent whose output is reviewed uses this; add `review_output: true`, or remove it")
	}
	if conduct.PlanFirst {
		conduct.HumanTools = append(conduct.HumanTools, "propose_plan")
	}
	conduct.HumanTools = lists.Distinct(conduct.HumanTools)
	return conduct
}

func readSchedule(v value) Schedule {
	m := v.fields(scheduleKeys)
	spec, zone := m.need("cron", `say when to start a run, like "0 9 * * mon-fri"`), m.get("zone").zone()
	schedule := Schedule{Schedule: spec.schedule(zone), Channel: m.get("channel").channel("")}
	if schedule.Schedule != nil {
		text, _ := spec.text()
		schedule.Spec = zone.String() + " " + text
	}
	input := m.need("input", "say what the agent is to do")
	if text, ok := input.verbatim(); ok && strings.TrimSpace(text) == "" {
		input.fail("is blank; say what the agent is to do")
	} else {
		schedule.Input = text
	}
	return schedule
}

// checkSubagents refuses an agent's sub-agents that are not hosted, or that lead back to it.
func checkSubagents(name string, subagents value, agents map[string]Agent) {
	for _, sub := range agents[name].Subagents {
		agent, known := agents[sub]
		switch circle := pathTo(name, sub, agents, map[string]bool{}); {
		case !known:
			subagents.fail("there is no agent %q under `agents`; %s", sub, check.Suggest(sub, slices.Sorted(maps.Keys(agents))))
		case agent.Model == nil:
			subagents.fail("the agent %q is not hosted; give it a `model`", sub)
		case circle != nil:
			subagents.fail("these agents call each other in a circle: %s → %s; take one out of its list", name, strings.Join(circle, " → "))
		}
	}
}

// pathTo returns the agents from one to its goal through their sub-agents, or nil.
func pathTo(goal, from string, agents map[string]Agent, seen map[string]bool) []string {
	if from == goal {
		return []string{goal}
	}
	if seen[from] {
		return nil
	}
	seen[from] = true
	for _, sub := range agents[from].Subagents {
		if rest := pathTo(goal, sub, agents, seen); rest != nil {
			return append([]string{from}, rest...)
		}
	}
	return nil
}
