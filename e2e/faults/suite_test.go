//go:build linux

package faults

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

// setup is a kind of round.
type setup struct {
	name  string
	redis func(*testing.T) *topology
	loses loser
	// weight is its part of the requests and the faults.
	weight int
}

// loser is the store that loses acknowledged writes in a round. Nothing is promised if both do.
type loser int

const (
	neither loser = iota
	redisLoses
	databaseLoses
)

var (
	single   = &setup{"single", startSingle, neither, 2}
	sentinel = &setup{"sentinel", startSentinel, neither, 2}
	cluster  = &setup{"cluster", startCluster, neither, 2}
	stock    = &setup{"stock", startStock, redisLoses, 2}
	restored = &setup{"restored", startSingle, databaseLoses, 1}

	setups = []*setup{single, sentinel, cluster, stock, restored}
)

// roundSize is the most requests that one installation is planned to take.
const roundSize = 7000

func divideUp(n, by int) int { return (n + by - 1) / by }

func TestFaults(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "redis-server")
	binary, began, totals, weights := stack.Binary(t), time.Now(), summary{}, 0
	for _, s := range setups {
		totals[s], weights = &tally{}, weights+s.weight
	}

	// The setups run side by side, so that one works while another waits for a failover.
	var sideBySide sync.WaitGroup
	for i, s := range setups {
		sideBySide.Go(func() {
			rounds := divideUp(*requestsFlag*s.weight, weights*roundSize)
			share := func(total int) int { return divideUp(total*s.weight, weights*rounds) }
			for n := range rounds {
				seed := *seedFlag<<16 + uint64(n*len(setups)+i)
				engine := engines[(*seedFlag+uint64(n+i))%2]
				t.Run(fmt.Sprint(s.name, "-", n+1, "-", engine.name), func(t *testing.T) {
					r := startRound(t, plan{
						seed: seed, setup: s, engine: engine, binary: binary, patience: testenv.WaitLimit,
						requests: share(*requestsFlag), faults: deal(seed, s, share(*faultsFlag)),
					})
					r.play()
					r.complain()
					r.count("rounds on "+engine.name, 1)
					r.count("requests on "+engine.name, r.figures["requests"])
					totals.add(r)
					t.Logf("%d requests, %d faults, %d findings", r.figures["requests"], r.figures["faults"], len(r.findings))
				})
			}
		})
	}
	sideBySide.Wait()
	var table strings.Builder
	totals.print(&table)
	t.Logf("seed %d, %v\n%s", *seedFlag, time.Since(began).Round(time.Second), &table)
}
