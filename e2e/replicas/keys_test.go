package replicas_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

const (
	oldKey, keptKey, newKey = stack.BillingKey, stack.HelperKey, stack.OtherKey
	metricsToken            = "t5w8c2n6r9k3y7f4"
)

func listWith(s *stack.Stack, key string) int {
	return s.Send(http.MethodGet, "/v1/requests", "", "Authorization", "Bearer "+key).Status
}

func TestAKeyThatCouldBeGuessedStopsTheStart(t *testing.T) {
	t.Parallel()
	s := stack.Prepare(t, stack.Options{Env: []string{"GATEPOST_API_KEYS=helper:x", "GATEPOST_LISTEN=127.0.0.1:0"}})
	s.Contains(s.Spawn(s.Command("serve"))(), "GATEPOST_API_KEYS entry 1", "could be guessed", "openssl rand -hex 32")
	_, errs, status := s.Run("requests", "list")
	want(s, "an operator's command "+errs, status, 0)
}

func TestSIGHUPRevokesAKeyWithItsPollsAndSessions(t *testing.T) {
	t.Parallel()
	s := stack.Prepare(t, stack.Options{
		Env:    []string{"GATEPOST_API_KEYS=", "GATEPOST_API_KEYS_FILE=keys"},
		Config: stack.Defaults + fmt.Sprintf("servers: {shop: {endpoints: {refund: {url: %q}}}}\nagents: {billing: {servers: [shop]}}", shop(t, "").URL),
	})
	write(s, "keys", "billing:"+oldKey+"\nbilling:"+keptKey)
	s.Use(s.AddReplica())
	id := s.Ask("refund", `{}`).ID
	kept := []string{"Authorization", "Bearer " + keptKey}
	oldSession := s.Send(http.MethodPost, "/mcp", initialize).Header.Get(sessionID)
	keptSession := s.Send(http.MethodPost, "/mcp", initialize, kept...).Header.Get(sessionID)
	replies := make(chan stack.Reply, 3)
	go func() { replies <- s.Send(http.MethodGet, "/v1/requests/"+id+"?wait=60s", "") }()
	call := make(chan stack.Reply, 1)
	go func() {
		call <- s.Send(http.MethodPost, "/mcp?wait=10m", `{"jsonrpc":"2.0","id":3,"method":"tools/call","params":{"name":"refund","arguments":{}}}`, sessionID, oldSession)
	}()
	s.Eventually("the call to wait", func() bool { return len(s.List("")) == 2 })

	write(s, "keys", "billing:"+keptKey+"\npayroll:"+newKey)
	s.Reload("rules: [")
	want(s, "the revoked key", listWith(s, oldKey), http.StatusUnauthorized)
	want(s, "the kept key", listWith(s, keptKey), http.StatusOK)
	want(s, "the new key", listWith(s, newKey), http.StatusOK)
	s.Eventually("the poll and the call to end", func() bool { return len(replies) == 1 && len(call) == 1 })
	want(s, "the open poll", (<-replies).Status, http.StatusUnauthorized)
	want(s, "the revoked key's session", s.Send(http.MethodPost, "/mcp", ping, sessionID, oldSession).Status, http.StatusUnauthorized)
	want(s, "the kept key's session", s.Send(http.MethodPost, "/mcp", ping, append(kept, sessionID, keptSession)...).Status, http.StatusOK)
	s.Contains(s.Send(http.MethodGet, "/metrics", "").Body, `agent="payroll"`)
}

func TestBadKeysLeaveTheOldOnesAndLetTheConfigLoad(t *testing.T) {
	t.Parallel()
	s := stack.Prepare(t, stack.Options{Config: lax, Env: []string{"GATEPOST_API_KEYS="}})
	write(s, ".env", "GATEPOST_API_KEYS=billing:"+oldKey)
	replica := s.AddReplica()
	s.Use(replica)
	for i, bad := range []string{"GATEPOST_API_KEYS=billing:" + newKey + ",helper:hunter2", "GATEPOST_API_KEYS=hunter2", "GATEPOST_API_KEYS_FILE=absent"} {
		write(s, ".env", bad)
		s.Reload(strict)
		want(s, "complaints", strings.Count(replica.Log(), "the old keys stay"), i+1)
		want(s, "the new key", listWith(s, newKey), http.StatusUnauthorized)
		want(s, "the old key's ask", s.Ask("drop", `{}`).Status, "rejected")
	}
	s.Lacks(replica.Log(), "hunter2", newKey)

	write(s, ".env", "GATEPOST_API_KEYS=billing:"+newKey)
	replica.Reload()
	want(s, "the old key", listWith(s, oldKey), http.StatusUnauthorized)
	want(s, "the new key", listWith(s, newKey), http.StatusOK)
}

func TestMetricsThroughAProxyNeedTheToken(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{})
	scrape := func(authorization string, more ...string) int {
		return s.Send(http.MethodGet, "/metrics", "", append(more, "Authorization", authorization)...).Status
	}
	proxied := []string{"X-Forwarded-For", "10.0.0.7"}
	want(s, "a direct scrape", scrape(""), http.StatusOK)
	want(s, "a forwarded one", scrape("", proxied...), http.StatusForbidden)

	write(s, ".env", "GATEPOST_METRICS_TOKEN="+metricsToken)
	s.Replicas[0].Reload()
	want(s, "a forwarded one with the token", scrape("Bearer "+metricsToken, proxied...), http.StatusOK)
	want(s, "one with an API key", scrape("Bearer "+oldKey, proxied...), http.StatusUnauthorized)
	want(s, "a direct one without the token", scrape(""), http.StatusUnauthorized)
	want(s, "the token as an API key", listWith(s, metricsToken), http.StatusUnauthorized)
}
