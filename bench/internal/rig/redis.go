package rig

import (
	"context"
	"errors"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
)

// Redis is one redis-server, and a client of it.
type Redis struct {
	*redis.Client
	Addr string
}

// StartRedis starts a node with append-only persistence. fsync is its appendfsync.
func (r *Rig) StartRedis(ctx context.Context, fsync string, more ...string) (*Redis, error) {
	addr, err := FreeAddr()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(r.Dir, "redis-")
	if err != nil {
		return nil, err
	}
	host, port, _ := net.SplitHostPort(addr)
	args := []string{"--bind", host, "--port", port, "--dir", dir, "--save", "", "--appendonly", "yes", "--appendfsync", fsync, "--loglevel", "warning"}
	if _, err := r.Start(Store, exec.Command("redis-server", append(args, more...)...)); err != nil {
		return nil, err
	}
	if err := Listening(ctx, addr); err != nil {
		return nil, err
	}
	node := &Redis{Client: redis.NewClient(&redis.Options{Addr: addr, Protocol: 2}), Addr: addr}
	r.Cleanup(func() { _ = node.Close() })
	r.Redis = append(r.Redis, node)
	return node, nil
}

// StartCluster starts a cluster whose nodes have equal ranges of slots, as `redis-cli --cluster create` gives them.
func (r *Rig) StartCluster(ctx context.Context, fsync string, size int) error {
	const slots = 16384
	var meet []any
	for i := range size {
		bus, err := FreeAddr()
		if err != nil {
			return err
		}
		_, busPort, _ := net.SplitHostPort(bus)
		node, err := r.StartRedis(ctx, fsync, "--cluster-enabled", "yes", "--cluster-port", busPort)
		if err != nil {
			return err
		}
		if i == 0 {
			host, port, _ := net.SplitHostPort(node.Addr)
			meet = []any{"cluster", "meet", host, port, busPort}
		}
		err = errors.Join(node.Do(ctx, "cluster", "addslotsrange", i*slots/size, (i+1)*slots/size-1).Err(), node.Do(ctx, meet...).Err())
		if err != nil {
			return err
		}
	}
	return Until(ctx, "the cluster to form", func() bool {
		for _, node := range r.Redis {
			if !strings.Contains(node.ClusterInfo(ctx).Val(), "cluster_state:ok") {
				return false
			}
		}
		return true
	})
}

// Stored is the bytes that Redis has allocated, less its buffers for clients and
// for the disk. It first waits for any rewrite of the append-only file.
func (n *Redis) Stored(ctx context.Context) (float64, error) {
	var info map[string]float64
	var failure error
	err := Until(ctx, "Redis to finish a rewrite", func() bool {
		var text string
		text, failure = n.Info(ctx, "memory", "persistence").Result()
		info = numbers(text)
		return info["aof_rewrite_in_progress"] == 0
	})
	return info["used_memory"] - info["mem_clients_normal"] - info["mem_aof_buffer"], errors.Join(err, failure)
}

// Names lists the keys that match a pattern.
func (n *Redis) Names(ctx context.Context, pattern string) ([]string, error) {
	keys := n.Scan(ctx, 0, pattern, 10_000).Iterator()
	names := slices.Collect(keys.Vals(ctx))
	return names, keys.Err()
}
