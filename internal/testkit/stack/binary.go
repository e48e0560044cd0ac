package stack

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

var buildDir string

// Main is the TestMain of a package that uses the binary. It removes the binary afterwards.
func Main(m *testing.M) {
	var err error
	if buildDir, err = os.MkdirTemp("", "gatepost-test-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(buildDir)
	// These tests mostly wait for timers. An explicit -parallel is parsed later, and wins.
	_ = flag.Set("test.parallel", strconv.Itoa(max(6, runtime.GOMAXPROCS(0))))
	m.Run()
}

var build = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("GATEPOST_TEST_BINARY"); path != "" {
		_, err := os.Stat(path)
		return path, err
	}
	if buildDir == "" {
		return "", fmt.Errorf("call stack.Main from TestMain")
	}
	// go test repeats a cached result unless a file that the test looked at has changed.
	err := filepath.WalkDir(testenv.Root(), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && (entry.Name() == "node_modules" || strings.HasPrefix(entry.Name(), ".")) {
			return fs.SkipDir
		}
		_, _ = os.Stat(path)
		return nil
	})
	path := filepath.Join(buildDir, "gatepost")
	command := exec.Command("go", "build", "-o", path, "./cmd/gatepost")
	command.Dir = testenv.Root()
	if output, failure := command.CombinedOutput(); failure != nil {
		err = fmt.Errorf("%w\n%s", failure, output)
	}
	return path, err
})

// Binary returns the path of the gatepost command: $GATEPOST_TEST_BINARY, or one built for this test run.
// Under -short it skips the test.
func Binary(t testing.TB) string {
	t.Helper()
	testenv.SkipIfShort(t, "the binary")
	path, err := build()
	if err != nil {
		t.Fatal(err)
	}
	return path
}
