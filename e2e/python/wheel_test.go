package python

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

const installedProgram = `
import importlib.resources, gatepost, gatepost.langchain

@gatepost.gated
def get_total(cents: int) -> int:
    return cents + 1

print(gatepost.__file__, importlib.resources.files(gatepost).joinpath("py.typed").is_file(), get_total(41))
`

func TestTheWheelRunsOutsideTheCheckout(t *testing.T) {
	t.Parallel()
	python, dir := mainEnv.python(t), t.TempDir()
	s := stack.Start(t, stack.Options{Config: config})
	run := func(args ...string) string {
		command := python(args...)
		command.Dir = dir
		command.Env = []string{"HOME=" + dir, "PYTHONPATH=site", "GATEPOST_URL=" + s.URL, "GATEPOST_API_KEY=" + s.Key}
		return mustSucceed(t, command)
	}
	run("-m", "pip", "wheel", "--no-index", "--no-deps", "--no-build-isolation", "--wheel-dir", "dist", inCheckout("sdk/python"))
	run("-m", "pip", "install", "--no-index", "--no-deps", "--find-links", "dist", "--target", "site", "gatepost")

	installed := filepath.Join("site", "gatepost", "__init__.py")
	_, err := os.Stat(filepath.Join(dir, installed))
	s.Check(err)
	s.Contains(run("-c", installedProgram), installed+" True 42")
}
