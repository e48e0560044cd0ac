package testenv

import (
	"bufio"
	"math/rand/v2"
	"net"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/alicebob/miniredis/v2"
)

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
