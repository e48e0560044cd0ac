// Package storetest opens stores for tests.
package storetest

import (
	"errors"
	"net"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/gatepost-bot/gatepost/internal/record/database/connect"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

// Open connects to the Redis at url for the length of a test. Stores that are
// opened on one URL are replicas of each other.
func Open(t testing.TB, url string) *store.Store {
	t.Helper()
	return open(t, store.Options{URL: url})
}

// OpenNamed is Open with a named database, which it sets up if that is new. The store needs a keeper's Start.
func OpenNamed(t testing.TB, url, database string) *store.Store {
	t.Helper()
	db, err := connect.Open(t.Context(), database, true)
	if err != nil {
		t.Fatal(err)
	}
	return open(t, store.Options{URL: url, Database: db, Named: true})
}

func open(t testing.TB, options store.Options) *store.Store {
	t.Helper()
	options.Keys = [][]byte{make([]byte, 32)}
	s, err := store.Open(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

// Client connects straight to the single Redis at url, for commands that a store does not offer.
func Client(t testing.TB, url string) *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: strings.TrimPrefix(url, "redis://")})
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// Snapshot returns what puts Redis back as it is now. No connection breaks, so no replica notices.
func Snapshot(t testing.TB, client *redis.Client) (rollBack func()) {
	ctx, dumps := t.Context(), map[string]string{}
	for _, key := range client.Keys(ctx, "*").Val() {
		dumps[key] = client.Dump(ctx, key).Val()
	}
	return func() {
		t.Helper()
		err := client.FlushAll(ctx).Err()
		for key, dump := range dumps {
			err = errors.Join(err, client.Restore(ctx, key, 0, dump).Err())
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

// Cluster starts a real Redis Cluster of two masters, each with half of the slots.
func Cluster(t testing.TB) (url string, nodes []*redis.Client) {
	t.Helper()
	testenv.SkipIfShort(t, "a Redis Cluster")
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	const half = 16384 / 2
	ctx := t.Context()
	for i := range 2 {
		_, bus, _ := net.SplitHostPort(testenv.FreeAddr(t))
		url = testenv.RealRedis(t, "--cluster-enabled", "yes", "--cluster-port", bus)
		node := Client(t, url)
		check(node.ClusterAddSlotsRange(ctx, i*half, (i+1)*half-1).Err())
		if host, port, _ := net.SplitHostPort(node.Options().Addr); i > 0 {
			check(nodes[0].Do(ctx, "CLUSTER", "MEET", host, port, bus).Err())
		}
		nodes = append(nodes, node)
	}
	for _, node := range nodes {
		testenv.Eventually(t, "the cluster", func() bool { return strings.Contains(node.ClusterInfo(ctx).Val(), "cluster_state:ok") })
	}
	return url, nodes
}

// OpenCluster opens a store on a new Cluster.
func OpenCluster(t testing.TB) (*store.Store, []*redis.Client) {
	t.Helper()
	url, nodes := Cluster(t)
	return open(t, store.Options{URL: url, Mode: "cluster"}), nodes
}
