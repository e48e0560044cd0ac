// Package e2e tests the real binary, on a real redis-server and the stand-in for Slack.
package e2e

import (
	"net/http"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

func TestMain(m *testing.M) { stack.Main(m) }

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// mustNotRun checks that a request has a status, and that nothing can claim it.
func mustNotRun(t *testing.T, s *stack.Stack, id, status string) {
	t.Helper()
	equal(t, "status", s.Get(id).Status, status)
	reply := s.Claim(id, "probe")
	equal(t, "the claim's answer", reply.Status, http.StatusConflict)
	s.Contains(reply.Body, status)
}

// mustRun claims a request, checks its arguments, and reports success.
func mustRun(t *testing.T, s *stack.Stack, id, args string) {
	t.Helper()
	reply := s.Claim(id, "worker")
	equal(t, "the claim's answer", reply.Status, http.StatusOK)
	s.Contains(reply.Body, `"args":`+args)
	equal(t, "the result's answer", s.Report(id, "worker", true).Status, http.StatusOK)
	equal(t, "decided rows", len(s.Events(id, "decided")), 1)
}
