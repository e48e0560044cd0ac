package gateway_test

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

// referenceServer is the Go SDK's server for the conformance suite's scenarios.
const referenceServer = "github.com/modelcontextprotocol/go-sdk/conformance/everything-server"

func TestTheGatewayLosesNoConformanceScenario(t *testing.T) {
	t.Parallel()
	suite := []string{testenv.Node24(t), testenv.NodeBin(t, "conformance"), "server", "--suite", "all", "--url"}
	server, address := filepath.Join(t.TempDir(), "server"), testenv.FreeAddr(t)
	if output, err := exec.Command("go", "build", "-o", server, referenceServer).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	s := stack.Start(t, stack.Options{})
	// The suite speaks only HTTP, so it reaches the stdio form through /mcp.
	s.Reload(allowAll + fmt.Sprintf(`
servers:
  remote: {url: "http://%s"}
  wrapped: {command: [%q, mcp, --, %q], env: {GATEPOST_URL: %q, GATEPOST_API_KEY: %q}}
agents: {billing: {servers: [remote]}, other: {servers: [wrapped]}}`, address, stack.Binary(t), server, s.URL, stack.HelperKey))
	listening := exec.CommandContext(t.Context(), server, "-http", address, "-stateless=false")
	s.Check(listening.Start())
	t.Cleanup(func() { _ = listening.Wait() })
	s.Eventually("the server to listen", func() bool {
		connection, err := net.Dial("tcp", address)
		return err == nil && connection.Close() == nil
	})

	direct := verdicts(s, suite, "http://"+address+"/mcp")
	if len(direct) < 30 || slices.ContainsFunc(direct, func(line string) bool { return !strings.HasSuffix(line, " 0 failed") }) {
		t.Fatalf("the server itself does not pass the suite:\n%s", strings.Join(direct, "\n"))
	}
	// In one scenario the server drops its own answer. Directly that passes no
	// check, and the gateway rightly says that the outcome is unknown.
	passed := slices.DeleteFunc(direct, func(line string) bool { return strings.Contains(line, ": 0 passed") })
	for form, key := range map[string]string{"/mcp": stack.BillingKey, "/mcp and stdio": stack.OtherKey} {
		gated := verdicts(s, suite, withKey(s, key)+"/mcp")
		for _, line := range passed {
			if !slices.Contains(gated, line) {
				t.Errorf("through %s, want %s in:\n%s", form, line, strings.Join(gated, "\n"))
			}
		}
	}
	t.Logf("%d scenarios pass directly", len(passed))
}

var verdict = regexp.MustCompile(`[\w-]+: \d+ passed, \d+ failed`)

// verdicts runs the suite, and returns a line for each scenario.
func verdicts(s *stack.Stack, suite []string, address string) []string {
	command := exec.CommandContext(s.T.Context(), suite[0], slices.Concat(suite[1:], []string{address})...)
	command.Dir = s.Dir
	output, _ := command.CombinedOutput() // a failure is in the summary
	_, summary, _ := strings.Cut(string(output), "=== SUMMARY ===")
	summary, _, _ = strings.Cut(summary, "Total:")
	lines := verdict.FindAllString(summary, -1)
	if lines == nil {
		s.T.Fatalf("the suite gave no summary:\n%s", output)
	}
	return lines
}

// withKey returns the address of a relay that adds an API key, which the suite cannot send.
func withKey(s *stack.Stack, key string) string {
	target, err := url.Parse(s.URL)
	s.Check(err)
	relay := httputil.NewSingleHostReverseProxy(target)
	relay.Transport = bearer(key)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Otherwise a quick answer closes the body that the relay is still reading, and it hangs up.
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		relay.ServeHTTP(w, r)
	}))
	s.T.Cleanup(server.Close)
	return server.URL
}
