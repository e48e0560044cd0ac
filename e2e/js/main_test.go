// Package js tests the JavaScript SDK against the real service. Its agents, each
// on a real framework with a scripted model, are in sdk/js/test/agents.
package js

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

func TestMain(m *testing.M) { stack.Main(m) }

// sdk returns the folder of the built SDK.
func sdk(t testing.TB) string {
	t.Helper()
	testenv.Program(t, "node")
	dir := filepath.Join(testenv.Root(), "sdk", "js")
	for _, part := range []string{"node_modules", "dist", "dist/adapters", "build/agents"} {
		// Reading a folder also tells go test that a new build outdates its cached result.
		if _, err := os.ReadDir(filepath.Join(dir, part)); err != nil {
			testenv.Missing(t, "the built JavaScript SDK (cd sdk/js && npm ci && npm run build:test)")
		}
	}
	return dir
}

func agent(t testing.TB, name string, env ...string) *exec.Cmd {
	t.Helper()
	command := exec.Command("node", filepath.Join(sdk(t), "build", "agents", name+".js"))
	command.Env = env
	return command
}

// start starts a program as doortest would, and returns a function that waits
// for it to succeed and gives its output.
func start(s *stack.Stack, command *exec.Cmd) (finish func() string) {
	command.Env = slices.Concat(command.Env, []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + s.Dir, "STATE_DIR=" + s.Dir, "CALL_ID=call-1",
		"GATEPOST_URL=" + s.URL, "GATEPOST_API_KEY=" + s.Key, "LEDGER=" + filepath.Join(s.Dir, "ledger"),
		"DO_NOT_TRACK=1", "LANGSMITH_TRACING=false", "OPENAI_AGENTS_DISABLE_TRACING=1",
	})
	wait := s.Spawn(command)
	return func() string {
		s.T.Helper()
		output := wait()
		if !command.ProcessState.Success() {
			s.T.Fatalf("the program ended with %v", command.ProcessState)
		}
		return output
	}
}

func asked(s *stack.Stack) stack.Request {
	s.T.Helper()
	s.Eventually("the agent to ask", func() bool { return len(s.List("")) > 0 })
	return s.List("")[0]
}

func wantLedger(s *stack.Stack, want string) {
	s.T.Helper()
	if got, _ := os.ReadFile(filepath.Join(s.Dir, "ledger")); string(got) != want {
		s.T.Errorf("the ledger reads %q, want %q", got, want)
	}
}
