// Package python tests the Python SDK and its adapters against the real service.
package python

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

func TestMain(m *testing.M) { stack.Main(m) }

// environment is one of those that .ci/python-envs creates.
type environment string

const (
	mainEnv   environment = "main"
	agentsEnv environment = "agents"
	awsEnv    environment = "aws"
)

func inCheckout(path string) string { return filepath.Join(testenv.Root(), path) }

// python returns a function that prepares the environment's Python, with the SDK's source on its path.
func (e environment) python(t *testing.T) func(args ...string) *exec.Cmd {
	t.Helper()
	testenv.SkipIfShort(t, "Python")
	prefix := inCheckout(".cache/python/" + string(e))
	if _, err := os.Stat(filepath.Join(prefix, "packages")); err != nil {
		testenv.Missing(t, "the Python environment "+string(e)+" (.ci/python-envs)")
	}
	return func(args ...string) *exec.Cmd {
		command := exec.CommandContext(t.Context(), filepath.Join(prefix, "bin", "python"), args...)
		command.Env = []string{
			"PYTHONPATH=" + inCheckout("sdk/python/src"), "PYTHONNOUSERSITE=1", "OPENBLAS_NUM_THREADS=1",
			"DO_NOT_TRACK=1", "LANGSMITH_TRACING=false", "OPENAI_AGENTS_DISABLE_TRACING=1",
		}
		return command
	}
}

func mustSucceed(t *testing.T, command *exec.Cmd) string {
	t.Helper()
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command, err, output)
	}
	return string(output)
}
