//go:build linux

package faults

import (
	"context"
	"net"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

// topology is one Redis as Gatepost sees it.
type topology struct {
	mode, url string
	wire      wire
	// shards hold a master, and its replica if it has one, in either order.
	shards [][]*server
	// agreed reports whether all who direct clients take this server for a master.
	agreed func(master *server) bool
	// slots are those of the partitions, on a Cluster.
	slots []int
	// backups are the snapshots that a stock Redis has had.
	backups [][]byte
}

// The settings that docs/reference/guarantees.md asks for.
var (
	durable    = []string{"--appendonly", "yes", "--appendfsync", "always"}
	replicated = []string{"--appendonly", "yes", "--min-replicas-to-write", "1", "--repl-diskless-sync-delay", "0"}
)

func startSingle(t *testing.T) *topology { return startOne(t, durable...) }

// startStock starts a Redis that keeps only its last snapshot.
func startStock(t *testing.T) *topology { return startOne(t) }

func startOne(t *testing.T, settings ...string) *topology {
	db := &topology{mode: "single", agreed: func(*server) bool { return true }}
	only := db.newServer(t, settings...)
	must(t, only.start())
	db.url, db.shards = "redis://"+only.proxy.addr, [][]*server{{only}}
	return db
}

func (db *topology) env() []string {
	return []string{"GATEPOST_REDIS_MODE=" + db.mode, "GATEPOST_REDIS_URL=" + db.url}
}

// server is one redis-server. Its client goes past the proxy.
type server struct {
	*process
	client  *redis.Client
	proxy   *proxy
	program string
	args    []string
}

var background = context.Background()

func (db *topology) newServer(t *testing.T, settings ...string) *server {
	addr := testenv.FreeAddr(t)
	s := &server{
		program: testenv.Program(t, "redis-server"), process: newProcess(t),
		client: redis.NewClient(&redis.Options{Addr: addr, DialerRetries: 1}), proxy: startProxy(t, addr, &db.wire),
	}
	t.Cleanup(func() { _ = s.client.Close() })
	s.args = slices.Concat(settings, []string{
		"--bind", loopback, "--port", port(addr), "--save", "", "--replica-announce-port", port(s.proxy.addr),
	})
	return s
}

const loopback = "127.0.0.1"

func port(addr string) string {
	_, port, _ := net.SplitHostPort(addr)
	return port
}

func (s *server) start(more ...string) error {
	return s.serve("Redis",
		func() *exec.Cmd { return exec.Command(s.program, slices.Concat(s.args, more)...) },
		func() bool { return s.client.Ping(background).Err() == nil })
}

// info is a field of INFO, or "" if the server does not answer.
func (s *server) info(section, field string) string {
	_, rest, _ := strings.Cut(s.client.Info(background, section).Val(), "\n"+field+":")
	value, _, _ := strings.Cut(rest, "\r")
	return value
}

func (s *server) number(section, field string) int {
	n, _ := strconv.Atoi(s.info(section, field))
	return n
}

// roles waits until a shard is healthy, and its replica has all that was written before.
func (db *topology) roles(shard []*server) (master, replica *server, err error) {
	if len(shard) == 1 {
		return shard[0], nil, nil
	}
	master, replica = shard[0], shard[1]
	err = await("a master with a replica", func() bool {
		if master.info("replication", "role") != "master" {
			master, replica = replica, master
		}
		return master.number("replication", "min_slaves_good_slaves") == 1 &&
			replica.info("replication", "master_link_status") == "up" && db.agreed(master)
	})
	if err != nil {
		return nil, nil, err
	}
	written := master.number("replication", "master_repl_offset")
	return master, replica, await("the replica to catch up", func() bool { return replica.number("replication", "slave_repl_offset") >= written })
}

// promote kills a master, waits until Redis has put the replica in its place, and brings it back as the replica.
func (db *topology) promote(master, replica *server) error {
	master.kill()
	master.proxy.cut.Store(false)
	err := await("the failover", func() bool { return replica.info("replication", "role") == "master" && db.agreed(replica) })
	if err != nil {
		return err
	}
	return db.rejoin(master, replica)
}

// rejoin starts a server as the replica of another. A Cluster's node finds that out for itself.
func (db *topology) rejoin(replica, master *server) error {
	if db.mode == "cluster" {
		return replica.start()
	}
	return replica.start("--replicaof", loopback, port(master.proxy.addr))
}
