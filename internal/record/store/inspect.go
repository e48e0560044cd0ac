package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
)

// unfitError means that a server answers, but is not one that Gatepost can use.
type unfitError struct{ error }

// Inspect returns an error unless every master is Redis 7 or later, or Valkey,
// and a warning with its fix for each setting under which it may lose data, or which it hides.
func (s *Store) Inspect(ctx context.Context) ([]string, error) {
	_, clustered := redisOf(s).(*redis.ClusterClient)
	loss := "lose the latest requests, runs' progress and audit rows"
	if !s.witnessesAll(ctx) {
		loss += ", and let a call run twice"
	}
	warnings, err := fromEachMaster(ctx, s, func(ctx context.Context, master *redis.Client) ([]string, error) {
		info, err := infoOf(ctx, master, "server", "persistence", "memory", "replication", "cluster")
		switch {
		case err == nil:
			return checkSettings(info, loss)
		case clustered: // the other partitions can still be served
			return []string{"Redis's master " + master.Options().Addr + " does not answer, so its settings are unchecked: bring it back, and run gatepost doctor"}, nil
		default:
			return nil, err
		}
	})
	if unfit, ok := errors.AsType[unfitError](err); ok {
		return warnings, unfit // not as ErrUnavailable, since waiting will not help
	}
	if err != nil {
		return warnings, err
	}
	if s.sentinels != "" && ranksReplicas(ctx, s.sentinels) {
		warnings = append(warnings,
			"Redis's replicas differ in priority, so Sentinel can promote one that lags, and "+loss+": give all the same replica-priority")
	}
	return append(warnings, s.withheld(ctx, loss)...), nil
}

// infoOf leaves out the sections that Redis refuses.
func infoOf(ctx context.Context, master *redis.Client, sections ...string) (map[string]string, error) {
	info := map[string]string{}
	// INFO works where a managed service has withdrawn CONFIG.
	for _, section := range sections {
		text, err := master.Info(ctx, section).Result()
		if refusal := redis.Error(nil); err != nil && !errors.As(err, &refusal) {
			return nil, err
		}
		for line := range strings.Lines(text) {
			if name, value, ok := strings.Cut(strings.TrimSpace(line), ":"); ok {
				info[name] = value
			}
		}
	}
	return info, nil
}

// checkSettings takes in loss what follows if Redis forgets its latest writes.
func checkSettings(info map[string]string, loss string) (warnings []string, err error) {
	version := info["redis_version"]
	if version == "" {
		return nil, unfitError{errors.New("the store does not report a version: use Redis 7 or later, or Valkey, and let this user run INFO")}
	}
	major, _, _ := strings.Cut(version, ".")
	if number, _ := strconv.Atoi(major); number < 7 {
		return nil, unfitError{fmt.Errorf("the store is Redis %s: use Redis 7 or later, or Valkey", version)}
	}
	switch info["aof_enabled"] {
	case "1":
	case "":
		warnings = append(warnings, "Redis does not report its persistence, so it is unknown whether a restart can "+loss+": ask its provider")
	default:
		warnings = append(warnings, "Redis's append-only persistence is off, so its restart can "+loss+": set appendonly yes")
	}
	switch policy := info["maxmemory_policy"]; policy {
	case "noeviction":
	case "":
		warnings = append(warnings, "Redis does not report its eviction policy, so it is unknown whether it drops requests when it is full: have its provider turn eviction off")
	default:
		warnings = append(warnings,
			fmt.Sprintf("Redis's eviction is on (%s), so it can drop any record or freeze when it is full: set maxmemory-policy noeviction", policy))
	}
	replicas, _ := strconv.Atoi(info["connected_slaves"])
	if info["role"] == "" {
		warnings = append(warnings, "Redis does not report its replication, so it is unknown whether a failover can "+loss+": ask its provider")
	}
	if _, insists := info["min_slaves_good_slaves"]; !insists && info["role"] == "master" && replicas > 0 {
		warnings = append(warnings, "Redis has replicas but takes writes without them, so a failover can "+loss+": set min-replicas-to-write 1")
	}
	if replicas > 1 && info["cluster_enabled"] == "1" {
		warnings = append(warnings, "a master of Redis's Cluster has several replicas, so a failover can elect one that lags, and "+loss+": give each master one")
	}
	return warnings, nil
}

// KEYS: any key of the master to ask. Returns whether a commit can count that master's replicas.
var seesReplicasScript = newScript(replicasSource + `
return {now, replication_info() and 1 or 0}`)

// withheld warns of each command that a managed Redis, or an ACL, keeps from Gatepost.
func (s *Store) withheld(ctx context.Context, loss string) (warnings []string) {
	if _, reply, err := s.run(ctx, seesReplicasScript, []string{s.guardsKey(0)}); err == nil && reply[0] == int64(0) {
		warnings = append(warnings, "Redis hides INFO replication from scripts, so no commit waits for a replica, and a failover can "+loss+": allow it if you can")
	}
	if isWithheld(redisOf(s).Do(ctx, "WAIT", 0, 1).Err()) {
		effect := "every commit fails while it lists a replica: allow WAIT, or set GATEPOST_DATABASE_URL"
		if s.witnessesAll(ctx) {
			effect = "no commit waits for a replica, and a failover can " + loss + ": allow it if you can"
		}
		warnings = append(warnings, "Redis refuses WAIT, so "+effect)
	}
	if _, err := s.presence(ctx); isWithheld(err) {
		warnings = append(warnings, "Redis refuses PUBSUB, so Gatepost cannot see which other processes are connected: "+
			"allow it, or stop every replica before an upgrade and before gatepost keys reseal")
	}
	return warnings
}

// ranksReplicas reports whether the first Sentinel that answers prefers one
// replica to another. It weighs that before how much each has received.
func ranksReplicas(ctx context.Context, url string) bool {
	failover, err := redis.ParseFailoverURL(url)
	if err != nil {
		return false
	}
	for _, addr := range failover.SentinelAddrs {
		sentinel := redis.NewSentinelClient(&redis.Options{
			Addr: addr, Username: failover.SentinelUsername, Password: failover.SentinelPassword, TLSConfig: failover.TLSConfig,
			Protocol: protocol, MaxRetries: -1, DialerRetries: 1,
		})
		replicas, err := sentinel.Replicas(ctx, failover.MasterName).Result()
		if _ = sentinel.Close(); err == nil {
			return slices.ContainsFunc(replicas, func(replica map[string]string) bool {
				return replica["slave-priority"] != replicas[0]["slave-priority"]
			})
		}
	}
	return false
}

// ErrMoved means that keys may have escaped a scan.
var ErrMoved = errors.New("redis is resharding, or has just failed over or restarted; run this again once it has settled")

// RecordIDs returns the id of every record in Redis, whether or not an index lists it.
// It walks all of Redis's keys, so it is for operators' commands and upgrades only.
func (s *Store) RecordIDs(ctx context.Context) ([]string, error) {
	return s.recordIDsUnder(ctx, "*")
}

// recordIDsUnder is RecordIDs for one partition's tag, or "*" for all.
func (s *Store) recordIDsUnder(ctx context.Context, tag string) (ids []string, err error) {
	keys, err := s.keysUnder(ctx, tag, "r")
	for _, key := range keys {
		id := key[strings.LastIndexByte(key, ':')+1:]
		if p, err := PartitionOf(id); err == nil && key == s.recordKey(p, id) {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids, err
}

func (s *Store) keysOf(ctx context.Context, kind string) ([]string, error) {
	return s.keysUnder(ctx, "*", kind)
}

func (s *Store) keysUnder(ctx context.Context, tag, kind string) (keys []string, err error) {
	// SCAN is complete only on one process that keeps its slots.
	err = s.withoutMoves(ctx, true, func() (err error) {
		keys, err = fromEachMaster(ctx, s, func(ctx context.Context, node *redis.Client) ([]string, error) {
			found := node.Scan(ctx, 0, escapePattern(s.prefix)+":{"+tag+"}:"+kind+":*", 1000).Iterator()
			return slices.Collect(found.Vals(ctx)), found.Err()
		})
		return err
	})
	return keys, err
}

// withoutMoves runs pass, and returns ErrMoved if a master or its slots changed meanwhile.
// If scanning is set, a slot that is still being migrated counts as a change too.
func (s *Store) withoutMoves(ctx context.Context, scanning bool, pass func() error) error {
	before, err := s.layout(ctx)
	if err == nil {
		err = pass()
	}
	if err != nil {
		return err
	}
	after, err := s.layout(ctx)
	if err == nil && (!slices.Equal(before, after) || scanning && slices.ContainsFunc(after, isMigration)) {
		return ErrMoved
	}
	return err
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
