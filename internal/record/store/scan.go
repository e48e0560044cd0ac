package store

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"
)

// ErrMoved means that keys may have escaped a scan.
var ErrMoved = errors.New("redis is resharding, or has just failed over or restarted; run this again once it has settled")

// RecordIDs returns the id of every record, whether or not an index lists it.
// It walks all of Redis's keys, so it is for operators' commands only.
func (s *Store) RecordIDs(ctx context.Context) ([]string, error) {
	before, err := s.layout(ctx)
	if err != nil {
		return nil, err
	}
	ids, err := fromEachMaster(ctx, s, func(ctx context.Context, node *redis.Client) ([]string, error) {
		return scanRecords(ctx, s, node)
	})
	if err != nil {
		return nil, err
	}
	// SCAN is complete only on one process that keeps its slots.
	after, err := s.layout(ctx)
	if err != nil {
		return nil, err
	}
	if !slices.Equal(before, after) || slices.ContainsFunc(after, isMigration) {
		return nil, ErrMoved
	}
	return ids, nil
}

func scanRecords(ctx context.Context, s *Store, node *redis.Client) (ids []string, err error) {
	keys := node.Scan(ctx, 0, literal(s.prefix)+":{*}:r:*", 1000).Iterator()
	for key := range keys.Vals(ctx) {
		id := key[strings.LastIndexByte(key, ':')+1:]
		if p, err := PartitionOf(id); err == nil && key == s.recordKey(p, id) {
			ids = append(ids, id)
		}
	}
	return ids, keys.Err()
}

// layout names each master's process and, in a cluster, the slots that it has or is moving.
func (s *Store) layout(ctx context.Context) ([]string, error) {
	_, clustered := redisOf(s).(*redis.ClusterClient)
	return fromEachMaster(ctx, s, func(ctx context.Context, node *redis.Client) (facts []string, err error) {
		info, err := node.InfoMap(ctx, "server").Result()
		if _, refused := errors.AsType[redis.Error](err); err != nil && !refused {
			return nil, err
		}
		process := info["Server"]["run_id"]
		if !clustered {
			return []string{process}, nil
		}
		nodes, err := node.ClusterNodes(ctx).Result()
		for line := range strings.Lines(nodes) {
			const flagsAt, slotsAt = 2, 8
			if words := strings.Fields(line); len(words) >= slotsAt && strings.Contains(words[flagsAt], "myself") {
				facts = append(facts, process+" "+strings.Join(words[slotsAt:], " "))
			}
		}
		return facts, err
	})
}

// isMigration recognises CLUSTER NODES's "[SLOT->-NODE]" and "[SLOT-<-NODE]".
func isMigration(slots string) bool { return strings.Contains(slots, "[") }

// fromEachMaster returns the sorted union of what read finds on each master.
func fromEachMaster(ctx context.Context, s *Store, read func(context.Context, *redis.Client) ([]string, error)) ([]string, error) {
	var mu sync.Mutex
	var all []string
	err := eachNode(ctx, s, (*redis.ClusterClient).ForEachMaster, func(ctx context.Context, node *redis.Client) error {
		found, err := read(ctx, node)
		mu.Lock()
		defer mu.Unlock()
		all = append(all, found...)
		return err
	})
	slices.Sort(all)
	return slices.Compact(all), err
}

type nodeVisitor = func(context.Context, *redis.Client) error

// eachNode visits the nodes of a cluster that walk picks, all at once, or else the one server.
func eachNode(ctx context.Context, s *Store, walk func(*redis.ClusterClient, context.Context, nodeVisitor) error, visit nodeVisitor) (err error) {
	if cluster, ok := redisOf(s).(*redis.ClusterClient); ok {
		err = walk(cluster, ctx, visit)
	} else {
		err = visit(ctx, redisOf(s).(*redis.Client))
	}
	if err != nil {
		return unavailable(err)
	}
	return nil
}

// literal escapes text for one of Redis's patterns.
var literal = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`).Replace
