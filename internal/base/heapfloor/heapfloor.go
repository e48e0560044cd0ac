// Package heapfloor keeps Go's collector from running all the time on a small heap.
//
// A busy replica holds only a few MiB, which by default it would collect dozens
// of times a second. A higher GOGC would cure that, but would also multiply the
// memory of a replica that holds thousands of long polls.
package heapfloor

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	floor          = 16 << 20
	defaultPercent = 100
	// runtimeMinimum is the least heap that Go collects at the default percent. It scales with the percent.
	runtimeMinimum = 4 << 20
)

// Keep lets the heap grow to 16 MiB before each collection, unless GOGC is set.
// It concerns the whole process, so only a main package calls it.
func Keep() {
	if os.Getenv("GOGC") == "" {
		adjust(struct{}{})
	}
}

// adjust runs again after each collection, which frees the object that it leaves behind.
func adjust(struct{}) {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/scan/globals:bytes"}}
	metrics.Read(samples)
	debug.SetGCPercent(percentFor(samples[0].Value.Uint64(), samples[1].Value.Uint64()+samples[2].Value.Uint64()))
	runtime.AddCleanup(new([32]byte), adjust, struct{}{})
}

// percentFor solves the collector's own formula: goal = live + (live + roots) × percent.
func percentFor(live, roots uint64) int {
	if live >= floor {
		return defaultPercent
	}
	percent := 100 * (floor - live) / max(live+roots, 1)
	return int(max(defaultPercent, min(percent, defaultPercent*floor/runtimeMinimum)))
}
