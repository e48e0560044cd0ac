package heapfloor

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"time"
)

func read(name string) uint64 {
	samples := []metrics.Sample{{Name: name}}
	metrics.Read(samples)
	return samples[0].Value.Uint64()
}

func TestOnlyASmallHeapGetsMoreRoom(t *testing.T) {
	t.Setenv("GOGC", "")
	Keep()
	collectUntil := func(what string, done func() bool) {
		t.Helper()
		for deadline := time.Now().Add(time.Minute); !done(); runtime.GC() {
			if time.Now().After(deadline) {
				t.Fatalf("gave up waiting for %s", what)
			}
		}
	}
	atFloor := func() bool { return read("/gc/heap/goal:bytes")>>20 == floor>>20 }
	collectUntil("the floor", atFloor)
	held := make([]byte, floor)
	collectUntil("the default", func() bool { return read("/gc/gogc:percent") == defaultPercent })
	runtime.KeepAlive(held)
	collectUntil("the floor again", atFloor)
}
