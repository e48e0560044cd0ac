package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

func TestServeListsEveryWrongSettingAndEchoesNoSecret(t *testing.T) {
	t.Parallel()
	s := stack.Prepare(t, stack.Options{
		Config: `defaults: {channel: C0APPROVALS, approvers: []}`,
		Env:    []string{"GATEPOST_ENCRYPTION_KEYS=hunter2", "GATEPOST_API_KEYS=hunter3", "GATEPOST_SLACK_BOT_TOKEN="},
	})
	stdout, stderr, status := s.Run("serve")
	equal(t, "the exit status", status, 1)
	equal(t, "standard output", stdout, "")
	s.Contains(stderr, "GATEPOST_ENCRYPTION_KEYS", "GATEPOST_API_KEYS", "GATEPOST_SLACK_BOT_TOKEN", "gatepost.yaml:1", "approvers")
	s.Lacks(stderr, "hunter")
}

func TestServeNeedsRedisAndSaysWhenItMayLoseData(t *testing.T) {
	t.Parallel()
	s := stack.Prepare(t, stack.Options{Env: []string{"GATEPOST_LISTEN=127.0.0.1:0", "GATEPOST_REDIS_URL=redis://:hunter2@" + testenv.FreeAddr(t)}})
	_, stderr, _ := s.Run("serve")
	s.Contains(stderr, "GATEPOST_REDIS_URL")
	s.Lacks(stderr, "hunter2")

	s = stack.Start(t, stack.Options{Env: []string{"GATEPOST_REDIS_URL=" + testenv.RealRedis(t, "--maxmemory-policy", "allkeys-lru")}})
	s.Contains(s.Replicas[0].Log(), "persistence is off", "eviction is on")
}

func TestAReloadKeepsTheOldConfigWhenTheNewOneIsBad(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{})
	denied, allowed, approved := s.Ask("drop", `{}`), s.Ask("lookup", `{}`), s.Ask("drop", `{}`)
	s.Click(s.Ana, approved.ID, "Approve")
	s.Reload(stack.Defaults + `rules: [{tools: lookup, rsik: read_only}]`)
	s.Contains(s.Replicas[0].Log(), "gatepost.yaml:3", "risk")
	equal(t, "a call under the old config", s.Ask("lookup", `{}`).Status, "pending")

	s.Reload(stack.Defaults + `rules: [{tools: lookup, risk: read_only}, {tools: drop, action: deny}]`)
	unclaimed := s.Ask("lookup", `{}`)
	equal(t, "a call under the new config", unclaimed.Status, "approved")
	s.Await(denied.ID, "cancelled")
	mustNotRun(t, s, allowed.ID, "pending") // policy never approves what is already pending
	s.Contains(s.Claim(approved.ID, "worker").Body, "now denies")
	mustNotRun(t, s, approved.ID, "cancelled")

	s.Reload(stack.Defaults)
	s.Contains(s.Claim(unclaimed.ID, "worker").Body, "needs a person")
}

func TestShutdownAnswersLongPollsAndExitsCleanly(t *testing.T) {
	stack.OverBothTransports(t, stack.Options{}, func(t *testing.T, s *stack.Stack) {
		r := s.Ask("refund", `{}`)
		answer := make(chan stack.Reply)
		go func() { answer <- s.Send(http.MethodGet, "/v1/requests/"+r.ID+"?wait=60s", "") }()
		s.Card(r.ID)
		equal(t, "the exit status", s.Replicas[0].Stop(), 0)
		if reply := <-answer; reply.Status != 0 { // unless the poll came too late to connect
			s.Contains(reply.Body, `"status":"pending"`)
		}
		s.Lacks(s.Replicas[0].Log(), "level=ERROR")
	})
}

func TestDoctorNamesEachFaultWithItsFix(t *testing.T) {
	t.Parallel()
	s := stack.Prepare(t, stack.Options{Socket: true})
	stdout, _, status := s.Run("doctor")
	equal(t, "the exit status of a sound set-up", status, 0)
	s.Contains(stdout, "#approvals", "Ana Example", "Socket Mode opens", "appendonly yes")

	s.Sim.SetChannel(slacksim.Channel{ID: "C0FINANCE", Name: "finance", BotAbsent: true})
	s.Sim.SetUser(slacksim.User{ID: "U0GUEST", Email: "guest@example.com", Kind: slacksim.Guest})
	s.Sim.SetScopes(strings.Fields("chat:write channels:read groups:read users:read users:read.email usergroups:read")...)
	s.WriteConfig(`
defaults: {channel: "#finance", approvers: [U0NOBODY, guest@example.com, S0NOGROUP]}
rules: [{tools: x, channel: "#typo"}]
servers: {broken: {command: [no-such-program]}}`)
	stdout, stderr, status := s.Run("doctor")
	equal(t, "the exit status", status, 1)
	s.Contains(stdout, "/invite", "no channel #typo", "commands", "not know U0NOBODY", "not know S0NOGROUP", "write U0GUEST", "no-such-program")
	s.Contains(stderr, "7 of")

	s.Sim.RevokeToken()
	stdout, _, _ = s.Run("doctor", "--json")
	s.Contains(stdout, `"level":"FAIL"`, "GATEPOST_SLACK_BOT_TOKEN")
	s.Lacks(stdout, s.Sim.BotToken())
}

func TestAReloadTakesOpenRequestsToTheirNewApproversAndHidesClosedOnes(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: stack.Defaults + `
rules: [{name: wires, tools: wire}, {name: tags, tools: tag}, {tools: salary, when: args.n > 1, approvers: U0CY}]`})
	wire, tag, salary := s.Ask("wire", `{}`), s.Ask("tag", `{}`), s.Ask("salary", `{"n":9}`)
	old, kept := s.Card(wire.ID), s.Card(tag.ID)
	s.Answer(s.Cy, salary.ID, "Reject", "No.")
	s.Reload(stack.Defaults + `
rules:
  - {name: wires, tools: wire, channel: C0FINANCE, approvers: U0CY}
  - {name: tags, tools: tag, approvers: U0DOT}
  - {tools: salary, when: args.n > 2, approvers: U0CY}`)
	equal(t, "the new card's mentions", mentioned(s.Message("#finance", slacksim.HasButton("Approve"))), "U0CY")
	s.Message("#approvals", slacksim.Is(old), stack.Closed)
	equal(t, "who is called", mentioned(s.Message("#approvals", slacksim.InThread(kept))), "U0DOT")
	s.Contains(s.Slash(s.Ana, "/gatepost show "+salary.ID).Text(), "no request")
}
