//go:build linux

package faults

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// jobLease is how long the scheduler waits for a silent replica.
const jobLease = 10 * time.Second

var (
	replicatedSetups = []*setup{sentinel, cluster}
	// lossless are the setups in which both stores keep what they have acknowledged.
	lossless        = []*setup{single, sentinel, cluster}
	losslessOrStock = []*setup{single, sentinel, cluster, stock}

	delayReplies = fault{"Redis's replies delayed", parts{theWire}, losslessOrStock, func(b blow) error { return b.during(&b.redis.wire.delaying) }}
	rolledBack   = fault{"stock Redis rolled back", parts{theRedis, theAdmin}, []*setup{stock}, loseInRedis(rollBack)}
	flushed      = fault{"stock Redis flushed", parts{theRedis, theAdmin}, []*setup{stock}, loseInRedis(flush)}

	catalogue = []fault{
		{"replica killed", parts{aReplica}, setups, func(b blow) error { return b.replicas[b.target].restart(b.binary) }},
		{"replica killed inside a batch", parts{aReplica}, lossless, killInsideBatch},
		{"replica killed between commits", parts{aReplica}, setups, killBetweenCommits},
		{"replica paused past its leases", parts{aReplica}, losslessOrStock, pauseReplica},
		{"replica's clock skewed", parts{aReplica}, skewable(), skewClock},
		{"worker killed", parts{aWorker}, setups, killWorker},
		{"worker paused past its leases", parts{aWorker}, losslessOrStock, pauseWorker},
		{"agent frozen", parts{theAdmin}, lossless, freezeAgent},

		{"Redis killed", parts{theRedis}, lossless, killRedis},
		{"Redis full", parts{theRedis}, lossless, fillRedis},
		{"failover that loses writes", parts{theRedis}, replicatedSetups, failOver},
		{"partition resharded", parts{theRedis}, []*setup{cluster}, reshard},
		{"Redis's replies dropped", parts{theWire}, setups, func(b blow) error { return b.during(&b.redis.wire.dropping) }},
		delayReplies,
		rolledBack,
		flushed,
		{"stock Redis from an older backup", parts{theRedis, theAdmin}, []*setup{stock}, loseInRedis(loadOlderBackup)},

		{"database away", parts{theDatabase}, losslessOrStock, func(b blow) error { return b.database.beAway(b.hold) }},
		{"database full", parts{theDatabase}, setups, func(b blow) error { return b.database.beFull(b.replicas, b.hold) }},
		{"database restored", everything, []*setup{restored}, restoreDatabase},

		{"Slack slow", parts{theSlack}, lossless, troubleSlack(slacksim.Fault{Delay: time.Second})},
		{"Slack down", parts{theSlack}, lossless, troubleSlack(slacksim.Fault{Status: 503})},
		{"Slack rate-limits posts", parts{theSlack}, lossless, troubleSlack(slacksim.Fault{Method: "chat.postMessage", RetryAfter: time.Second})},
		{"Slack's replies lost", parts{theSlack}, lossless, troubleSlack(slacksim.Fault{LoseReply: true})},
		{"deliveries repeated", parts{theDeliveries}, lossless, func(b blow) error { return b.during(&b.balancer.repeating) }},
		{"deliveries reordered", parts{theDeliveries}, lossless, func(b blow) error { return b.during(&b.balancer.reordering) }},
		{"deliveries replayed", parts{theDeliveries}, setups, replayDeliveries},
	}
)

func (b blow) during(trouble *atomic.Bool) error {
	trouble.Store(true)
	b.hold()
	trouble.Store(false)
	return nil
}

func troubleSlack(trouble slacksim.Fault) func(blow) error {
	return func(b blow) error {
		defer b.slack.Inject(trouble)()
		b.hold()
		return nil
	}
}

func replayDeliveries(b blow) error {
	ctx, cancel := context.WithTimeout(b.life, 3*time.Second)
	defer cancel()
	b.balancer.replay(ctx)
	return nil
}

// killInsideBatch kills a replica as it stores the first request of a batch, so the others are missing.
func killInsideBatch(b blow) error {
	victim, agent := b.replicas[b.target], agentName(agents+b.target)
	calls := b.prepare(agent, true)
	defer b.launch(calls)
	var once atomic.Bool
	defer b.redis.wire.tap(func(_ string, command []byte) {
		birth := bytes.Contains(command, []byte("status:pending:"+agent)) && bytes.Contains(command, []byte(".call")) && bytes.Contains(command, []byte("mates_"))
		if birth && once.CompareAndSwap(false, true) {
			victim.kill()
		}
	})()
	var x exchange
	err := await("the batch to reach Redis", func() bool {
		ctx, cancel := context.WithTimeout(b.life, 5*time.Second)
		defer cancel()
		x = b.balancer.sendTo(ctx, victim, asking(calls))
		return x.succeeded() || !victim.running()
	})
	if err != nil || x.succeeded() {
		return fmt.Errorf("the batch was not cut short: %d %s", x.status, x.reply)
	}
	return victim.restart(b.binary)
}

// killBetweenCommits kills a replica once it has sent Redis a claim or a decision, so that it never tells the database.
func killBetweenCommits(b blow) error {
	victim := b.replicas[b.target]
	witness := fmt.Appendf(nil, "\r\n%s\r\n", []store.Witness{store.Claim, store.First}[b.dice.IntN(2)])
	remove := b.redis.wire.tap(func(sender string, command []byte) {
		if sender == victim.name && bytes.Contains(command, witness) {
			victim.kill()
		}
	})
	err := await("a commit that the database must witness", func() bool { return !victim.running() || b.hopeless() })
	if remove(); err != nil {
		return err
	}
	return victim.restart(b.binary)
}

func freezeAgent(b blow) error {
	agent := agentName(b.dice.IntN(agents))
	return b.whileFrozen(agent, func() error {
		stopped := b.prepare(agent, false)
		stopped[0].rule = note
		b.launch(stopped)
		b.hold()
		return nil
	})
}

func pauseReplica(b blow) error {
	victim := b.replicas[b.target]
	victim.signal(syscall.SIGSTOP)
	time.Sleep(100 * time.Millisecond) // some calls queue up, and are handled long after
	victim.healthy.Store(false)
	time.Sleep(jobLease + time.Second)
	victim.signal(syscall.SIGCONT)
	victim.healthy.Store(true)
	b.hold()
	return nil
}

// skewable is no setup where writeSkewed does not work.
func skewable() []*setup {
	if runtime.GOARCH == "amd64" {
		return lossless
	}
	return nil
}

// skews are within the five minutes that Slack's signature allows, and past every timeout.
var skews = []time.Duration{4 * time.Minute, -4 * time.Minute, 26 * time.Hour, -26 * time.Hour}

func skewClock(b blow) error {
	victim, skew := b.replicas[b.target], skews[b.dice.IntN(len(skews))]
	skewed := filepath.Join(victim.dir, "skewed")
	defer os.Remove(skewed)
	if err := writeSkewed(b.binary, skewed, skew); err != nil {
		return err
	}
	if err := victim.restart(skewed); err != nil {
		return err
	}
	if (victim.clock - skew).Abs() > time.Minute {
		return fmt.Errorf("the replica's clock is off by %v, not by %v", victim.clock, skew)
	}
	time.Sleep(2 * lease)
	return victim.restart(b.binary)
}

func killWorker(b blow) error {
	victim := b.workers[b.target]
	victim.awaitTool()
	time.Sleep(time.Duration(b.dice.IntN(20)) * time.Millisecond) // before its effect, or after
	return victim.restart()
}

func pauseWorker(b blow) error {
	victim := b.workers[b.target]
	victim.awaitTool()
	victim.paused.Store(true)
	victim.signal(syscall.SIGSTOP)
	time.Sleep(lease)
	b.hold()
	victim.signal(syscall.SIGCONT)
	victim.paused.Store(false)
	return nil
}

func (b blow) anyShard() (master, replica *server, err error) {
	return b.redis.roles(b.redis.shards[b.dice.IntN(len(b.redis.shards))])
}

// killRedis kills the only server, or a master's replica. failOver kills the masters.
func killRedis(b blow) error {
	master, replica, err := b.anyShard()
	switch {
	case err != nil:
		return err
	case replica == nil:
		master.kill()
		return master.start()
	default:
		replica.kill()
		return b.redis.rejoin(replica, master)
	}
}

// fillRedis lowers a master's limit to below what it holds.
func fillRedis(b blow) error {
	master, _, err := b.anyShard()
	if err != nil {
		return err
	}
	limit := func(bytes int) error {
		return master.client.ConfigSet(background, "maxmemory", strconv.Itoa(bytes)).Err()
	}
	if err := limit(master.number("memory", "used_memory") / 10); err != nil {
		return err
	}
	b.hold()
	return limit(0)
}

// failOver is the worst case: the master goes on writing for a while, its replica gets none of that, and then it dies.
func failOver(b blow) error {
	if _, err := b.redis.masters(); err != nil {
		return err
	}
	master, replica, err := b.anyShard()
	if err != nil {
		return err
	}
	master.proxy.cut.Store(true)
	time.Sleep(300 * time.Millisecond)
	return b.redis.promote(master, replica)
}

func reshard(b blow) error {
	return b.redis.move(b.redis.slots[b.dice.IntN(len(b.redis.slots))], 1+b.dice.IntN(2))
}
