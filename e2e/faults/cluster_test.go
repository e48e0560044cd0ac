//go:build linux

package faults

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

// thirds are the slots that `redis-cli --cluster create` gives three masters.
var thirds = [][2]int{{0, 5460}, {5461, 10922}, {10923, 16383}}

// startCluster starts three masters with a replica each.
func startCluster(t *testing.T) *topology {
	db := &topology{mode: "cluster"}
	db.agreed = db.clusterAgrees
	var meet []any
	for i := range 2 * len(thirds) {
		bus, s := port(testenv.FreeAddr(t)), db.newServer(t, replicated...)
		s.args = append(s.args, "--cluster-enabled", "yes", "--cluster-port", bus, "--cluster-announce-bus-port", bus,
			"--cluster-announce-port", port(s.proxy.addr), "--cluster-node-timeout", "3000", "--cluster-replica-validity-factor", "0")
		must(t, s.start())
		must(t, s.client.Do(background, "cluster", "set-config-epoch", i+1).Err())
		if i%2 == 0 {
			must(t, s.client.ClusterAddSlotsRange(background, thirds[i/2][0], thirds[i/2][1]).Err())
			db.shards = append(db.shards, nil)
		}
		db.shards[i/2] = append(db.shards[i/2], s)
		if meet == nil {
			meet = []any{"cluster", "meet", loopback, port(s.proxy.addr), bus}
		} else {
			must(t, s.client.Do(background, meet...).Err())
		}
	}
	for _, shard := range db.shards {
		testenv.Eventually(t, "the nodes to meet", func() bool { return shard[1].client.ClusterReplicate(background, shard[0].id()).Err() == nil })
	}
	_, err := db.masters()
	must(t, err)
	db.url = fmt.Sprintf("redis://%s?addr=%s&addr=%s", db.shards[0][0].proxy.addr, db.shards[1][0].proxy.addr, db.shards[2][0].proxy.addr)
	db.findPartitions(t)
	return db
}

func (s *server) id() string { return s.client.ClusterMyID(background).Val() }

// clusterAgrees reports whether every running node has all slots covered, and sees them as master does.
func (db *topology) clusterAgrees(master *server) bool {
	layout := func(s *server) (text string) {
		for _, slots := range s.client.ClusterSlots(background).Val() { //nolint:staticcheck // it is what go-redis routes by
			text += fmt.Sprintln(slots.Start, slots.End, slots.Nodes[0].ID)
		}
		return text
	}
	want := layout(master)
	return !slices.ContainsFunc(slices.Concat(db.shards...), func(s *server) bool {
		return s.running() && (layout(s) != want || !strings.Contains(s.client.ClusterInfo(background).Val(), "cluster_state:ok"))
	})
}

// masters waits until every shard is healthy.
func (db *topology) masters() (masters []*server, err error) {
	for _, shard := range db.shards {
		master, _, err := db.roles(shard)
		if err != nil {
			return nil, err
		}
		masters = append(masters, master)
	}
	return masters, nil
}

// findPartitions writes a record to each partition, and checks that they spread evenly.
func (db *topology) findPartitions(t *testing.T) {
	probe, err := store.Open(background, store.Options{URL: db.url, Mode: db.mode, Prefix: "probe", Keys: [][]byte{make([]byte, 32)}})
	must(t, err)
	defer probe.Close()
	for p := range store.Partition(store.Partitions) {
		must(t, probe.Commit(background, store.Commit{ID: store.NewID("probe", p)}))
	}
	var spread []int
	for _, shard := range db.shards {
		slots := map[int]bool{}
		for _, key := range shard[0].client.Keys(background, "probe:*").Val() {
			slots[int(shard[0].client.ClusterKeySlot(background, key).Val())] = true
		}
		spread, db.slots = append(spread, len(slots)), append(db.slots, slices.Sorted(maps.Keys(slots))...)
	}
	if slices.Sort(spread); !slices.Equal(spread, []int{5, 5, 6}) {
		t.Errorf("three masters hold %v partitions, want 5, 5 and 6", spread)
	}
}

// move migrates a slot to the master that is steps further on, as `redis-cli --cluster reshard` does.
func (db *topology) move(slot, steps int) error {
	masters, err := db.masters()
	if err != nil {
		return err
	}
	at := slices.IndexFunc(masters, func(s *server) bool { return s.client.ClusterCountKeysInSlot(background, slot).Val() > 0 })
	if at < 0 {
		return fmt.Errorf("no master holds the keys of slot %d", slot)
	}
	from, to := masters[at], masters[(at+steps)%len(masters)]
	set := func(on *server, state string, other *server) func() error {
		return func() error { return on.client.Do(background, "cluster", "setslot", slot, state, other.id()).Err() }
	}
	return inTurn(
		set(to, "importing", from), set(from, "migrating", to), func() error { return from.migrate(slot, to) },
		set(to, "node", to), set(from, "node", to),
		func() error { return await("the nodes to learn of the move", func() bool { return db.agreed(to) }) },
	)
}

func (s *server) migrate(slot int, to *server) error {
	for {
		keys, err := s.client.ClusterGetKeysInSlot(background, slot, 10).Result()
		if err != nil || len(keys) == 0 {
			return err
		}
		command := []any{"migrate", loopback, port(to.proxy.server), "", 0, 60_000, "keys"}
		for _, key := range keys {
			command = append(command, key)
		}
		if err := s.client.Do(background, command...).Err(); err != nil {
			return err
		}
	}
}
