package storetest

import (
	"net"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/gatepost-bot/gatepost/internal/store"
	"github.com/gatepost-bot/gatepost/internal/testenv"
)

// OpenCluster starts a real Redis Cluster of two masters, and opens a store on it.
func OpenCluster(t testing.TB) (s *store.Store, nodes []*redis.Client) {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	const half = 16384 / 2
	ctx, url := t.Context(), ""
	for i := range 2 {
		_, bus, _ := net.SplitHostPort(testenv.FreeAddr(t))
		url = testenv.RealRedis(t, "--cluster-enabled", "yes", "--cluster-port", bus)
		node := redis.NewClient(&redis.Options{Addr: strings.TrimPrefix(url, "redis://")})
		t.Cleanup(func() { _ = node.Close() })
		check(node.ClusterAddSlotsRange(ctx, i*half, (i+1)*half-1).Err())
		if host, port, _ := net.SplitHostPort(node.Options().Addr); i > 0 {
			check(nodes[0].Do(ctx, "CLUSTER", "MEET", host, port, bus).Err())
		}
		nodes = append(nodes, node)
	}
	for _, node := range nodes {
		testenv.Eventually(t, "the cluster", func() bool { return strings.Contains(node.ClusterInfo(ctx).Val(), "cluster_state:ok") })
	}
	s, err := store.Open(ctx, store.Options{URL: url, Mode: "cluster", Keys: [][]byte{make([]byte, 32)}})
	check(err)
	t.Cleanup(func() { _ = s.Close() })
	return s, nodes
}
