package recovery

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// server is a redis-server that keeps its address and its directory when it restarts.
type server struct {
	*redis.Client
	t               *testing.T
	host, port, dir string
	args            []string
	stop            func()
}

// newServer prepares a server whose config file holds these lines.
func newServer(t *testing.T, config ...string) *server {
	addr := testenv.FreeAddr(t)
	s := &server{t: t, dir: t.TempDir(), Client: redis.NewClient(&redis.Options{Addr: addr, MaxRetries: -1}), stop: func() {}}
	s.host, s.port, _ = net.SplitHostPort(addr)
	s.args = []string{filepath.Join(t.TempDir(), "redis.conf")}
	config = slices.Concat(config, []string{"bind " + s.host, "port " + s.port, fmt.Sprintf("dir %q\n", s.dir)})
	must(t, os.WriteFile(s.args[0], []byte(strings.Join(config, "\n")), 0o600))
	t.Cleanup(func() {
		s.stop()
		_ = s.Close()
	})
	return s
}

func (s *server) start() {
	process := exec.Command(testenv.Program(s.t, "redis-server"), s.args...)
	must(s.t, process.Start())
	s.stop = func() {
		_ = process.Process.Kill()
		_ = process.Wait()
	}
	testenv.Eventually(s.t, "Redis to start", func() bool {
		conn, err := net.Dial("tcp", s.Options().Addr) // the client would log each refusal
		return err == nil && conn.Close() == nil && s.Ping(s.t.Context()).Err() == nil
	})
}

// empty removes the data of a stopped server. A node of a Cluster keeps its identity and slots.
func (s *server) empty() {
	for _, name := range []string{"appendonlydir", "dump.rdb"} {
		must(s.t, os.RemoveAll(filepath.Join(s.dir, name)))
	}
}

// deployment is all the servers of one installation's Redis.
type deployment struct {
	t                            *testing.T
	mode, url                    string
	masters, replicas, sentinels []*server
}

var (
	persistent = []string{"appendonly yes", "appendfsync always", `save ""`, "repl-diskless-sync-delay 0"}
	replicated = append(slices.Clip(persistent), "min-replicas-to-write 1")
)

func startSingle(t *testing.T) *deployment {
	master := newServer(t, persistent...)
	d := &deployment{t: t, mode: "single", url: "redis://" + master.Options().Addr, masters: []*server{master}}
	d.start()
	return d
}

// startSentinel starts a master, its replica and a Sentinel.
func startSentinel(t *testing.T) *deployment {
	master := newServer(t, replicated...)
	replica := newServer(t, append(slices.Clip(replicated), "replicaof "+master.host+" "+master.port)...)
	sentinel := newServer(t, fmt.Sprintf("sentinel monitor main %s %s 1", master.host, master.port))
	sentinel.args = append(sentinel.args, "--sentinel")
	d := &deployment{
		t: t, mode: "sentinel", url: "redis://" + sentinel.Options().Addr + "?master_name=main",
		masters: []*server{master}, replicas: []*server{replica}, sentinels: []*server{sentinel},
	}
	d.start()
	return d
}

// startCluster starts three masters with a replica each.
func startCluster(t *testing.T) *deployment {
	const shards, slots = 3, 16384
	ctx, d := t.Context(), &deployment{t: t, mode: "cluster"}
	for i := range 2 * shards {
		_, bus, _ := net.SplitHostPort(testenv.FreeAddr(t))
		node := newServer(t, append(slices.Clip(replicated), "cluster-enabled yes", "cluster-port "+bus)...)
		node.start()
		must(t, node.Do(ctx, "CLUSTER", "SET-CONFIG-EPOCH", i+1).Err())
		for _, other := range slices.Concat(d.masters, d.replicas) {
			must(t, other.Do(ctx, "CLUSTER", "MEET", node.host, node.port, bus).Err())
		}
		if i < shards {
			must(t, node.ClusterAddSlotsRange(ctx, i*slots/shards, (i+1)*slots/shards-1).Err())
			d.masters = append(d.masters, node)
		} else {
			d.replicas = append(d.replicas, node)
		}
	}
	for i, replica := range d.replicas {
		id := d.masters[i].ClusterMyID(ctx).Val()
		testenv.Eventually(t, "the nodes to meet", func() bool { return replica.ClusterReplicate(ctx, id).Err() == nil })
	}
	d.url = "redis://" + d.masters[0].Options().Addr
	d.settle()
	return d
}

// start and stop keep to the manual's order, in which nothing fails over.
func (d *deployment) start() {
	for _, s := range slices.Concat(d.masters, d.replicas, d.sentinels) {
		s.start()
	}
	d.settle()
}

func (d *deployment) stop() {
	for _, s := range slices.Concat(d.sentinels, d.replicas, d.masters) {
		s.stop()
	}
}

// settle waits until each replica follows its master's writes, and a Cluster serves every slot.
func (d *deployment) settle() {
	ctx := d.t.Context()
	for _, master := range d.masters[:len(d.replicas)] {
		conn := master.Conn()
		testenv.Eventually(d.t, "a replica to catch up", func() bool {
			// This write needs no key, so any master takes it.
			return conn.FunctionFlush(ctx).Err() == nil && conn.Wait(ctx, 1, time.Second).Val() == 1
		})
		must(d.t, conn.Close())
	}
	if d.mode != "cluster" {
		return
	}
	for _, node := range slices.Concat(d.masters, d.replicas) {
		testenv.Eventually(d.t, "the Cluster", func() bool { return strings.Contains(node.ClusterInfo(ctx).Val(), "cluster_state:ok") })
	}
}
