package recovery

import (
	"slices"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/store"
	"github.com/gatepost-bot/gatepost/internal/testenv"
)

func (d *deployment) open() *store.Store {
	db, err := store.Open(d.t.Context(), store.Options{URL: d.url, Mode: d.mode, Keys: [][]byte{fixtureKey}})
	must(d.t, err)
	d.t.Cleanup(func() { _ = db.Close() })
	return db
}

func warnings(t *testing.T, db *store.Store) string {
	found, err := db.Inspect(t.Context())
	must(t, err)
	return strings.Join(found, "\n")
}

// addReplica gives the first master another replica, whose config has these lines too.
func (d *deployment) addReplica(config ...string) *server {
	master := d.masters[0]
	replica := newServer(d.t, slices.Concat(replicated, config, []string{"replicaof " + master.host + " " + master.port})...)
	replica.start()
	return replica
}

func TestAWarningNamesReplicasThatSentinelRanks(t *testing.T) {
	t.Parallel()
	d := startSentinel(t)
	db := d.open()
	equal(t, "the warnings with one replica", warnings(t, db), "")
	d.addReplica("replica-priority 10")
	testenv.Eventually(t, "the warning", func() bool { return strings.Contains(warnings(t, db), "the same replica-priority") })
}

func TestEveryMasterOfAClusterIsInspected(t *testing.T) {
	t.Parallel()
	d := startCluster(t)
	db := d.open()
	equal(t, "the warnings at first", warnings(t, db), "")
	for _, master := range d.masters {
		must(t, master.ConfigSet(t.Context(), "maxmemory-policy", "allkeys-lru").Err())
		if got := warnings(t, db); strings.Count(got, "noeviction") != 1 {
			t.Errorf("with eviction on %s: %q", master.port, got)
		}
		must(t, master.ConfigSet(t.Context(), "maxmemory-policy", "noeviction").Err())
	}
}
