package stack

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

// released is the last release's commit, as in .ci/apidiff, which also fetches it into a shallow clone.
const released = "f3382ac"

// Released returns the path of the last release's gatepost: $GATEPOST_TEST_RELEASED, or one built from git's history.
func Released(t testing.TB) string {
	t.Helper()
	testenv.SkipIfShort(t, "the last release's binary")
	if path := os.Getenv("GATEPOST_TEST_RELEASED"); path != "" {
		return path
	}
	testenv.Program(t, "tar")
	if exec.Command(testenv.Program(t, "git"), "-C", testenv.Root(), "cat-file", "-e", released).Run() != nil {
		testenv.Missing(t, "the commit "+released+", which git fetch --unshallow brings")
	}
	path, err := buildReleased()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

var buildReleased = sync.OnceValues(func() (string, error) {
	archive, source := filepath.Join(buildDir, "released.tar"), filepath.Join(buildDir, "released")
	for _, words := range [][]string{
		{"git", "-C", testenv.Root(), "archive", "--prefix", "released/", "--output", archive, released},
		{"tar", "-x", "-f", archive, "-C", buildDir},
		{"go", "build", "-C", source, "-buildvcs=false", "-o", "gatepost", "./cmd/gatepost"},
	} {
		if output, err := exec.Command(words[0], words[1:]...).CombinedOutput(); err != nil {
			return "", fmt.Errorf("%v: %w\n%s", words, err, output)
		}
	}
	return filepath.Join(source, "gatepost"), nil
})
