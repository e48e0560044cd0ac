package metrics

import (
	"context"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/gatepost-bot/gatepost/internal/record/store"
)

var (
	storeFault   = describe("store_fault", "Whether this replica refuses new work for this cause.", "cause")
	redisUsed    = describe("redis_memory_used_bytes", "Memory in use on the Redis master that is nearest to its limit.")
	redisLimit   = describe("redis_memory_limit_bytes", "That master's maxmemory, or 0.")
	databaseSize = describe("database_size_bytes", "Size of the database.")
	databaseRoom = describe("database_room_bytes", "How much more SQLite can store before new work is refused.")
)

// storeGauges say how full Redis and the database are. A figure that cannot be read is left out.
type storeGauges struct{ store *store.Store }

func (storeGauges) Describe(descriptions chan<- *prometheus.Desc) {
	for _, description := range []*prometheus.Desc{storeFault, redisUsed, redisLimit, databaseSize, databaseRoom} {
		descriptions <- description
	}
}

func (g storeGauges) Collect(metrics chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), readTime)
	defer cancel()
	present := g.store.PresentFaults(ctx)
	for _, cause := range []string{"redis_full", "database_full", "database_behind", "database_away"} {
		value := 0.0
		if slices.ContainsFunc(present, func(fault store.Fault) bool { return fault.Cause == cause }) {
			value = 1
		}
		metrics <- gauge(storeFault, value, cause)
	}
	if memory, _ := g.store.Memory(ctx); memory.Used > 0 {
		metrics <- gauge(redisUsed, float64(memory.Used))
		metrics <- gauge(redisLimit, float64(memory.Limit))
	}
	db, _ := g.store.Database()
	if db == nil {
		return
	}
	if size, err := db.Size(ctx); err == nil {
		metrics <- gauge(databaseSize, float64(size))
	}
	if room, known, _ := db.Room(ctx); known {
		metrics <- gauge(databaseRoom, float64(room))
	}
}
