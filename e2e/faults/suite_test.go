//go:build linux

package faults

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

// roundSize is the most requests that one installation is planned to take.
const roundSize = 7000

func divideUp(n, by int) int { return (n + by - 1) / by }

func TestFaults(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "redis-server")
	binary, began, totals := stack.Binary(t), time.Now(), summary{}
	rounds := divideUp(*requestsFlag, len(topologies)*roundSize)
	shares := rounds * len(topologies)

	// The topologies run side by side, so that one works while another waits for a failover.
	var sideBySide sync.WaitGroup
	for _, topology := range slices.Sorted(maps.Keys(topologies)) {
		totals[topology] = &tally{}
	}
	for i, topology := range slices.Sorted(maps.Keys(topologies)) {
		sideBySide.Go(func() {
			for n := range rounds {
				seed := *seedFlag<<16 + uint64(n*len(topologies)+i)
				t.Run(fmt.Sprint(topology, "-", n+1), func(t *testing.T) {
					r := startRound(t, plan{
						seed: seed, topology: topology, binary: binary, patience: testenv.WaitLimit,
						requests: divideUp(*requestsFlag, shares), faults: deal(seed, topology, divideUp(*faultsFlag, shares)),
					})
					r.play()
					r.complain()
					r.count("rounds", 1)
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
