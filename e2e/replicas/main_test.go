// Package replicas_test checks what the replicas of one installation share, and what SIGHUP changes.
package replicas_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

func TestMain(m *testing.M) { stack.Main(m) }

func write(s *stack.Stack, name, text string) {
	s.Check(os.WriteFile(filepath.Join(s.Dir, name), []byte(text), 0o600))
}

func want[T comparable](s *stack.Stack, what string, got, want T) {
	s.T.Helper()
	if got != want {
		s.T.Errorf("%s: got %v, want %v", what, got, want)
	}
}

var keys atomic.Int64

func ask(s *stack.Stack, r *stack.Replica, tool string) stack.Reply {
	return s.Send(http.MethodPost, r.URL+"/v1/requests", `{"tool":"`+tool+`","args":{}}`, "Idempotency-Key", fmt.Sprint("ask-", keys.Add(1)))
}

// judgesDrop checks that each replica gives a call of drop this status, in as good as every partition.
func judgesDrop(s *stack.Stack, status string, replicas ...*stack.Replica) {
	s.T.Helper()
	for _, r := range replicas {
		for range 48 {
			if reply := ask(s, r, "drop"); !strings.Contains(reply.Body, `"status":"`+status+`"`) {
				s.T.Fatalf("drop is not %s: %d %s", status, reply.Status, reply.Body)
			}
		}
	}
}

// loads counts the audit rows of configs that came into force.
func loads(s *stack.Stack) int {
	s.T.Helper()
	out, errs, status := s.Run("audit", "export")
	if status != 0 {
		s.T.Fatal(errs)
	}
	return strings.Count(out, `"type":"reloaded"`)
}

// shop is a server that answers only those who bear its token.
func shop(t *testing.T, token string) *httptest.Server {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Token") != token {
			w.WriteHeader(http.StatusForbidden)
		}
		_, _ = io.WriteString(w, `{"status":"paid"}`)
	}))
	t.Cleanup(server.Close)
	return server
}

const (
	initialize = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}`
	ping       = `{"jsonrpc":"2.0","id":2,"method":"ping"}`
	sessionID  = "Mcp-Session-Id"
)
