package limits

import (
	"context"
	"flag"
	"log/slog"
	"maps"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/goleak"

	"github.com/gatepost-bot/gatepost"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

var soakFor = flag.Duration("soak", 0, "go on with the soak for this long, in place of 20 rounds")

func connectRedis(s *stack.Stack, url string) *redis.Client {
	options, err := redis.ParseURL(url)
	s.Check(err)
	client := redis.NewClient(options)
	s.T.Cleanup(func() { _ = client.Close() })
	return client
}

// leftovers counts, by kind, what Redis holds besides the records, their
// names and indexes, the audit log, and the jobs that are meant to recur.
func leftovers(s *stack.Stack, client *redis.Client) map[string]int64 {
	ctx, counts := s.Context(), map[string]int64{}
	keys, err := client.Keys(ctx, "*").Result()
	s.Check(err)
	for _, key := range keys {
		_, name, partitioned := strings.Cut(key, "}:")
		switch kind, rest, _ := strings.Cut(name, ":"); {
		case !partitioned:
			counts[key]++
		case kind == "jobs" && (rest == "fold" || rest == "purge"), kind == "leases" && (rest == "fold" || rest == "purge"):
		case kind == "jobs", kind == "index" && (rest == "open" || strings.HasPrefix(rest, "waiting:")):
			counts[name] += client.ZCard(ctx, key).Val()
		case kind == "leases":
			counts[name] += client.HLen(ctx, key).Val()
		case kind == "guards": // its other fields are fixed
			for _, field := range client.HKeys(ctx, key).Val() {
				if strings.HasPrefix(field, "frozen:") || strings.HasPrefix(field, "revoked:") {
					counts[name]++
				}
			}
		case kind == "journal": // it keeps its last 128 entries
			counts[kind] += max(client.HLen(ctx, key).Val()-256, 0)
		case kind != "r" && kind != "name" && kind != "index" && kind != "audit" && kind != "scheduled":
			counts[kind]++
		}
	}
	return counts
}

type usage struct{ goroutines, files, heapKiB int }

func (r *replica) usage() usage {
	metrics := r.Send(http.MethodGet, "/metrics", "").Body
	// Under GOGC=25, the next collection is due at 5/4 of what the last one found alive.
	heap := figure(r.T, metrics, "go_memstats_next_gc_bytes") * 4 / 5
	return usage{figure(r.T, metrics, "go_goroutines"), figure(r.T, metrics, "process_open_fds"), heap / kib}
}

func TestNothingLeaksOverASoak(t *testing.T) {
	t.Parallel()
	r := serve(t, "", stack.Options{Config: newWorld(t).config(), Env: []string{"GOGC=25"}})
	client := connectRedis(r.Stack, r.RedisURL)
	atRest := leftovers(r.Stack, client)
	settle := func(what string, done func() bool) {
		r.Eventually(what, func() bool {
			time.Sleep(100 * time.Millisecond)
			return done()
		})
	}
	// files leaves out the connections to Redis, whose pool is bounded and keeps them.
	measure := func() usage {
		u := r.usage()
		u.files -= figure(t, strings.ReplaceAll(client.Info(r.Context(), "clients").Val(), ":", " "), "connected_clients")
		return u
	}
	for range 3 {
		round(r.Stack)
	}
	start, started, rounds := measure(), time.Now(), 0
	t.Logf("at the start: %+v", start)
	for report := started; rounds < 20 || time.Since(started) < *soakFor; rounds++ {
		if round(r.Stack); time.Since(report) > 30*time.Second {
			report = time.Now()
			t.Logf("after %d rounds: %+v", rounds+1, measure())
		}
	}

	// Idle HTTP connections account for the slack, which is less than one of anything a round.
	var end usage
	var left map[string]int64
	defer func() {
		t.Logf("after %d rounds in %v: %+v; in Redis %v, at rest %v", rounds, time.Since(started).Round(time.Second), end, left, atRest)
	}()
	settle("the goroutines and files to be given back", func() bool {
		end = measure()
		return end.goroutines < start.goroutines+20 && end.files < start.files+10
	})
	settle("Redis to hold only records", func() bool {
		left = leftovers(r.Stack, client)
		growth := maps.Clone(left)
		maps.DeleteFunc(growth, func(kind string, count int64) bool { return count <= atRest[kind] || count == 1 })
		return len(growth) == 0
	})
	if end.heapKiB > start.heapKiB+cachesKiB {
		t.Errorf("the heap grew from %d to %d KiB", start.heapKiB, end.heapKiB)
	}
}

// cachesKiB is what the bounded caches and the pools' buffers may add to the heap.
const cachesKiB = 8 * kib

// This one runs in the test's own process, so it cannot be parallel.
func TestServeLeavesNoGoroutineBehind(t *testing.T) {
	w := newWorld(t)
	s := stack.Prepare(t, stack.Options{Config: w.config(), Socket: true})
	address := testenv.FreeAddr(t)
	t.Chdir(s.Dir)
	for _, setting := range append(s.Command().Env, "GATEPOST_LISTEN="+address) {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv(name, value)
	}
	before := goleak.IgnoreCurrent()

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	ended := make(chan error, 1)
	go func() { ended <- gatepost.Serve(ctx, gatepost.Options{Log: slog.New(slog.DiscardHandler)}) }()
	s.Check(s.Sim.WaitConnected(s.Context()))
	s.URL = "http://" + address
	round(s)
	stop()
	s.Check(<-ended)
	w.Close() // idle connections to the model and the webhook belong to clients that outlive a service

	err := goleak.Find(before)
	for limit := time.Now().Add(30 * time.Second); err != nil && time.Now().Before(limit); {
		err = goleak.Find(before)
	}
	s.Check(err)
}
