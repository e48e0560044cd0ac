//go:build linux

package faults

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

const sentinelConfig = `bind 127.0.0.1
port %s
sentinel monitor main 127.0.0.1 %s 2
sentinel down-after-milliseconds main 3000
sentinel failover-timeout main 10000
`

// startSentinel starts a master, its replica and three Sentinels.
func startSentinel(t *testing.T) *topology {
	db := &topology{mode: "sentinel"}
	var sentinels []*redis.SentinelClient
	db.agreed = func(master *server) bool {
		return !slices.ContainsFunc(sentinels, func(sentinel *redis.SentinelClient) bool {
			return !slices.Contains(sentinel.GetMasterAddrByName(background, "main").Val(), port(master.proxy.addr))
		})
	}
	master, replica := db.newServer(t, replicated...), db.newServer(t, replicated...)
	db.shards = [][]*server{{master, replica}}
	must(t, master.start())
	must(t, db.rejoin(replica, master))
	_, _, err := db.roles(db.shards[0])
	must(t, err)

	var addrs []any
	for range 3 {
		addr, p := testenv.FreeAddr(t), newProcess(t)
		config := filepath.Join(p.dir, "sentinel.conf")
		must(t, os.WriteFile(config, fmt.Appendf(nil, sentinelConfig, port(addr), port(master.proxy.addr)), 0o600))
		client := redis.NewSentinelClient(&redis.Options{Addr: addr, DialerRetries: 1})
		t.Cleanup(func() { _ = client.Close() })
		must(t, p.serve("Sentinel",
			func() *exec.Cmd { return exec.Command(master.program, config, "--sentinel") },
			func() bool { return len(client.Replicas(background, "main").Val()) == 1 }))
		sentinels, addrs = append(sentinels, client), append(addrs, addr)
	}
	for _, sentinel := range sentinels {
		testenv.Eventually(t, "the Sentinels to meet", func() bool { return len(sentinel.Sentinels(background, "main").Val()) == 2 })
	}
	db.url = fmt.Sprintf("redis://%s?master_name=main&addr=%s&addr=%s", addrs...)
	return db
}
