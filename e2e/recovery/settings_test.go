package recovery

import (
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

func warnings(t *testing.T, db *store.Store) string {
	found, err := db.Inspect(t.Context())
	must(t, err)
	return strings.Join(found, "\n")
}

// addReplica gives the first master another replica, whose config has these lines too.
func (d *deployment) addReplica(config ...string) {
	master := d.masters[0]
	newServer(d.t, slices.Concat(replicated, config, []string{"replicaof " + master.host + " " + master.port})...).start()
}

func TestAWarningNamesReplicasThatSentinelRanks(t *testing.T) {
	t.Parallel()
	d := startSentinel(t)
	db := openStore(t, d.url, d.mode)
	d.addReplica()
	sentinel := redis.NewSentinelClient(&redis.Options{Addr: d.sentinels[0].Options().Addr})
	defer sentinel.Close()
	testenv.Eventually(t, "Sentinel to know both replicas", func() bool { return len(sentinel.Replicas(t.Context(), "main").Val()) == 2 })
	equal(t, "the warnings with equal replicas", warnings(t, db), "")
	d.addReplica("replica-priority 10")
	testenv.Eventually(t, "the warning", func() bool { return strings.Contains(warnings(t, db), "the same replica-priority") })
}

func TestEveryMasterOfAClusterIsInspected(t *testing.T) {
	t.Parallel()
	d := startCluster(t)
	db := openStore(t, d.url, d.mode)
	equal(t, "the warnings at first", warnings(t, db), "")
	for _, master := range d.masters {
		must(t, master.ConfigSet(t.Context(), "maxmemory-policy", "allkeys-lru").Err())
		if got := warnings(t, db); strings.Count(got, "noeviction") != 1 {
			t.Errorf("with eviction on %s: %q", master.port, got)
		}
		must(t, master.ConfigSet(t.Context(), "maxmemory-policy", "noeviction").Err())
	}

	for _, replica := range d.replicas { // or one would soon move back
		must(t, replica.ConfigSet(t.Context(), "cluster-allow-replica-migration", "no").Err())
	}
	must(t, d.replicas[0].ClusterReplicate(t.Context(), d.masters[1].ClusterMyID(t.Context()).Val()).Err())
	testenv.Eventually(t, "the warning of a second replica", func() bool { return strings.Contains(warnings(t, db), "several replicas") })
	d.masters[0].stop() // it has no replica left to take its place
	if got := warnings(t, db); !strings.Contains(got, d.masters[0].Options().Addr+" does not answer") {
		t.Errorf("with a master down: %q", got)
	}
}
