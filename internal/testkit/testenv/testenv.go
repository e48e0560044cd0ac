// Package testenv finds the real programs that tests run against. Where one is
// missing a test skips and says so; with GATEPOST_TEST_STRICT=1 it fails.
//
// Under -short, a test that asks for any program but a single Redis is skipped,
// in strict mode too.
package testenv

import (
	"bufio"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
)

func strict() bool { return os.Getenv("GATEPOST_TEST_STRICT") == "1" }

// SkipIfShort skips the test under -short, because it needs something slow.
func SkipIfShort(t testing.TB, what string) {
	t.Helper()
	if testing.Short() {
		t.Skipf("-short leaves out what needs %s", what)
	}
}

// Missing skips the test because something is not installed, or fails it in strict mode.
func Missing(t testing.TB, what string) {
	t.Helper()
	SkipIfShort(t, what)
	if strict() {
		t.Fatalf("needs %s", what)
	}
	// go test hides a passing package's output, so the terminal is told directly.
	if terminal, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0); err == nil {
		_, _ = terminal.WriteString("skipped " + t.Name() + ": needs " + what + "\n")
		_ = terminal.Close()
	}
	t.Skipf("needs %s", what)
}

// Read once, before any test changes it.
var packageDir, _ = os.Getwd()

// Root is the checkout's top folder.
func Root() string {
	dir := packageDir
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "gatepost.go")); err == nil {
			break
		}
	}
	return dir
}

// Program returns the path of the first of names that is on the path.
func Program(t testing.TB, names ...string) string {
	t.Helper()
	SkipIfShort(t, names[0])
	return lookPath(t, names...)
}

func lookPath(t testing.TB, names ...string) string {
	t.Helper()
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	Missing(t, names[0]+" on the path")
	return ""
}

// Node24 returns the path of Node.js 24 or later, for the programs that need
// it: $GATEPOST_TEST_NODE24, the one that .ci/run installs, or the one on the path.
func Node24(t testing.TB) string {
	t.Helper()
	SkipIfShort(t, "Node.js")
	for _, node := range []string{os.Getenv("GATEPOST_TEST_NODE24"), filepath.Join(Root(), ".cache", "node24", "bin", "node"), "node"} {
		version, _ := exec.Command(node, "--version").Output()
		major, _, _ := strings.Cut(strings.TrimPrefix(string(version), "v"), ".")
		if number, _ := strconv.Atoi(major); number >= 24 {
			return node
		}
	}
	Missing(t, "Node.js 24 on the path, or in GATEPOST_TEST_NODE24")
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

// WaitLimit is the limit on one wait. It only ends a hung test, so a busy machine fails none.
const WaitLimit = 3 * time.Minute

// Eventually waits until done reports true.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for limit := time.Now().Add(WaitLimit); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(limit) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// The \b is there because a random id can contain "panic".
var crash = regexp.MustCompile(`\bpanic|DATA RACE`)

// Crashed reports whether a program's log tells of a panic or a data race.
func Crashed(log string) bool { return crash.MatchString(log) }

// Redis starts a store for one test and returns its URL: a real redis-server
// where one is on the path, and otherwise the demo's embedded store.
func Redis(t testing.TB) string {
	t.Helper()
	if _, err := exec.LookPath("redis-server"); err == nil || strict() {
		return RealRedis(t)
	}
	return "redis://" + miniredis.RunT(t).Addr()
}

// RealRedis starts a redis-server with extra arguments and returns its URL.
func RealRedis(t testing.TB, args ...string) string {
	t.Helper()
	program := lookPath(t, "redis-server")
	// A program that is no test may take the port between FreeAddr and the server's bind.
	for range 5 {
		addr := FreeAddr(t)
		_, port, _ := net.SplitHostPort(addr)
		base := []string{"--bind", "127.0.0.1", "--port", port, "--dir", t.TempDir(), "--save", ""}
		if startRedis(t, exec.Command(program, append(base, args...)...)) {
			return "redis://" + addr
		}
	}
	t.Fatal("redis-server did not start")
	return ""
}

func startRedis(t testing.TB, server *exec.Cmd) bool {
	t.Helper()
	log, err := server.StdoutPipe()
	if err == nil {
		err = server.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = server.Process.Kill()
		_ = server.Wait()
	})
	ready := make(chan bool, 2)
	go func() {
		for lines := bufio.NewScanner(log); lines.Scan(); {
			if strings.Contains(lines.Text(), "Ready to accept") {
				ready <- true
			}
		}
		ready <- false
	}()
	return <-ready
}

// Browsers and Node's fetch refuse some ports, of which 10080 is the highest.
const lowestPort = 11_000

// FreeAddr returns a loopback address that nothing listens on, and that stays the
// test's own while its server is down. The system hands out only higher ports. Other
// tests, in any process, are kept off by a UDP socket that holds the same number.
func FreeAddr(t testing.TB) string {
	t.Helper()
	for range 100 {
		if addr := "127.0.0.1:" + strconv.Itoa(lowestPort+rand.N(21_000)); reserve(t, addr) {
			return addr
		}
	}
	t.Fatal("found no free port")
	return ""
}

func reserve(t testing.TB, addr string) bool {
	marker, err := net.ListenPacket("udp", addr)
	if err != nil {
		return false
	}
	t.Cleanup(func() { _ = marker.Close() })
	listener, err := net.Listen("tcp", addr)
	if err == nil {
		_ = listener.Close()
	}
	return err == nil
}
