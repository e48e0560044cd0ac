package config

import (
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	defaultServerTimeout = 5 * time.Minute
	defaultMaxSteps      = 25
	defaultMaxTime       = 10 * time.Minute
)

var (
	serverKeys = []string{"command", "env", "url", "endpoints", "functions", "headers", "timeout"}
	agentKeys  = append([]string{"model", "instructions", "servers", "users", "max_steps", "max_time", "webhook", "unattended"}, conductKeys...)
	// plainName is the form of an agent's or a server's name.
	plainName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$`)
	// settingName is the form of a variable's or a header's name.
	settingName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]*$`)
)

const nameHint = "use up to 64 letters, digits, dots, dashes and underscores"

func (v value) named() []value {
	entries := v.mapping().entries
	for _, entry := range entries {
		if !plainName.MatchString(entry.key) {
			entry.fail("not a usable name; %s", nameHint)
		}
	}
	return entries
}

func readServers(v value) map[string]Server {
	servers := map[string]Server{}
	for _, entry := range v.named() {
		m := entry.fields(serverKeys)
		kinds := slices.DeleteFunc([]string{"command", "url", "endpoints", "functions"}, func(key string) bool { return !m.has(key) })
		switch local := m.has("command"); {
		case m.absent():
		case len(kinds) != 1:
			entry.fail("a server needs exactly one of `command`, `url`, `endpoints` and `functions`")
		case (local || m.has("functions")) && m.has("headers"):
			m.get("headers").fail("only for a server with a url or endpoints; pass settings to a command in `env`")
		case !local && m.has("env"):
			m.get("env").fail("only for a server with a command; pass credentials to a url in `headers`")
		}
		servers[entry.key] = Server{
			Command:   m.get("command").command(),
			Env:       m.section("env").settings(),
			URL:       m.get("url").httpURL(""),
			Endpoints: readEndpoints(m.get("endpoints")),
			Functions: readFunctions(m.get("functions")),
			Headers:   m.section("headers").settings(),
			Timeout:   m.get("timeout").duration(defaultServerTimeout),
		}
	}
	return servers
}

func (v value) command() []string {
	var words []string
	for _, item := range v.filled("name the program and its arguments") {
		words = append(words, item.secret())
	}
	switch {
	case len(words) == 0:
	case v.node.Content == nil && strings.ContainsAny(v.node.Value, " \t"):
		v.fail("no shell splits this; write the program and its arguments as a list, like [npx, -y, some-server]")
	case words[0] == "" && v.list()[0].node.ShortTag() == "!!str":
		v.fail("the program's name is blank; fill it in")
	}
	return words
}

func (v value) settings() map[string]string {
	if v.absent() {
		return nil
	}
	settings := map[string]string{}
	for _, entry := range v.mapping().entries {
		if !settingName.MatchString(entry.key) {
			entry.key = v.key // the key may have run on into a secret
			entry.fail("write each entry as `NAME: value`, with a space after the colon")
			continue
		}
		settings[entry.key] = entry.secret()
	}
	return settings
}

func (v value) httpURL(fallback string) string {
	if v.absent() {
		return fallback
	}
	before := len(v.parser.problems)
	text := strings.TrimSpace(v.secret())
	if unresolved := v.parser.offline && strings.Contains(text, "${"); !unresolved && len(v.parser.problems) == before && !isHTTP(text) {
		v.fail("not a web address; it starts with https:// or http://, and a host")
	}
	return text
}

func isHTTP(text string) bool {
	address, err := url.Parse(text)
	return err == nil && address.Hostname() != "" && (address.Scheme == "http" || address.Scheme == "https")
}

func readAgents(v value, servers map[string]Server) map[string]Agent {
	agents, subagents := map[string]Agent{}, map[string]value{}
	for _, entry := range v.named() {
		if entry.null() {
			entry.node = nil
		}
		m := entry.fields(agentKeys)
		agent := Agent{
			Model:    readModel(m.get("model")),
			Users:    m.get("users").members(),
			MaxSteps: m.get("max_steps").count(defaultMaxSteps),
			MaxTime:  m.get("max_time").duration(defaultMaxTime),
			Webhook:  readWebhook(m.get("webhook")),
			Conduct:  readConduct(m),
		}
		agent.Unattended = m.get("unattended").boolean(false)
		agent.Instructions, _ = m.get("instructions").verbatim()
		for _, item := range m.get("servers").list() {
			name, ok := item.text()
			if _, known := servers[name]; ok && !known {
				item.fail("there is no server %s under `servers`; %s", item.written(), suggest(name, slices.Sorted(maps.Keys(servers))))
			}
			agent.Servers = distinct(append(agent.Servers, name))
		}
		for _, key := range append([]string{"instructions", "users", "max_steps", "max_time"}, conductKeys...) {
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
