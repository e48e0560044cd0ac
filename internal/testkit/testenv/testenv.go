// Package testenv finds the real programs that tests run against. Where one is
// missing a test skips and says so; with GATEPOST_TEST_STRICT=1 it fails.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"testing"
	"time"
)

func strict() bool { return os.Getenv("GATEPOST_TEST_STRICT") == "1" }

// Missing skips the test for want of something, or fails it in strict mode.
func Missing(t testing.TB, what string) {
	t.Helper()
	if strict() {
		t.Fatalf("needs %s", what)
	}
	announce("skipped " + t.Name() + ": needs " + what)
	t.Skipf("needs %s", what)
}

// announce writes to the terminal, because go test hides a passing package's output.
func announce(line string) {
	if terminal, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0); err == nil {
		_, _ = terminal.WriteString(line + "\n")
		_ = terminal.Close()
	}
}

// Root is the checkout's top folder.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", "..")
}

// Program returns the path of the first of names that is on the path.
func Program(t testing.TB, names ...string) string {
	t.Helper()
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	Missing(t, names[0]+" on the path")
	return ""
}

// NodeBin returns the path of a command of the npm packages that
// internal/testkit/testenv/package.json lists.
func NodeBin(t testing.TB, name string) string {
	t.Helper()
	Program(t, "node")
	path := filepath.Join(Root(), "internal", "testkit", "testenv", "node_modules", ".bin", name)
	if _, err := os.Stat(path); err != nil {
		Missing(t, name+" (npm ci --prefix internal/testkit/testenv)")
	}
	return path
}

// Shared reads a sample from the folder "shared" beside the checkout. That
// folder is not part of the project, so its absence is a skip even in strict mode.
func Shared(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(Root(), "..", "shared", name))
	if err != nil {
		t.Skipf("needs ../shared/%s", name)
	}
	return data
}

// Patience is the limit on one wait. It only ends a hung test, so a busy machine fails none.
const Patience = 3 * time.Minute

// Eventually waits until done reports true.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for limit := time.Now().Add(Patience); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(limit) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// The word must begin there, since a random id can hold "panic".
var crash = regexp.MustCompile(`\bpanic|DATA RACE`)

// Crashed reports whether a program's log tells of a panic or a data race.
func Crashed(log string) bool { return crash.MatchString(log) }
