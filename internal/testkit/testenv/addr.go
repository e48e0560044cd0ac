package testenv

import (
	"math/rand/v2"
	"net"
	"strconv"
	"testing"
)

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
