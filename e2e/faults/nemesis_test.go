//go:build linux

package faults

import (
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// fault is one kind of trouble. It returns once it has put right what it broke.
type fault struct {
	name   string
	parts  parts
	on     []*setup
	strike func(blow) error
}

// part is what a fault occupies. Faults in different parts overlap.
type part int

const (
	aReplica part = iota
	aWorker
	theRedis
	theWire
	theSlack
	theDeliveries
	theDatabase
	theAdmin
)

type parts []part

// everything has each part as often as a round does.
var everything = parts{aReplica, aReplica, aReplica, aWorker, aWorker, aWorker, theRedis, theWire, theSlack, theDeliveries, theDatabase, theAdmin}

// blow is one strike of a fault. target says which replica or worker.
type blow struct {
	*round
	target int
	dice   *rand.Rand
}

// hold lets a fault last for a second or so.
func (b blow) hold() { time.Sleep(time.Duration(500+b.dice.IntN(1000)) * time.Millisecond) }

// deal returns at least n faults: each that applies, shuffled, over and over.
func deal(seed uint64, s *setup, n int) (dealt []fault) {
	deck := slices.DeleteFunc(slices.Clone(catalogue), func(f fault) bool { return !slices.Contains(f.on, s) })
	dice := rand.New(rand.NewPCG(seed, 1))
	for n = max(n, len(deck)); len(dealt) < n; {
		dice.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		dealt = append(dealt, deck...)
	}
	return dealt[:n]
}

// strike spreads the round's faults evenly over its requests, and waits until all have healed.
func (r *round) strike(due *atomic.Int64) {
	free := map[part]chan int{}
	for _, p := range everything {
		if free[p] == nil {
			free[p] = make(chan int, len(everything))
		}
		free[p] <- len(free[p])
	}
	var striking sync.WaitGroup
	defer striking.Wait()
	for i, f := range r.faults {
		due.Store(int64((i + 1) * r.requests / (len(r.faults) + 1)))
		until(r.life, func() bool { return r.asked.Load() >= due.Load() || r.hopeless() })
		if r.hopeless() {
			return
		}
		var targets []int
		for _, p := range f.parts {
			targets = append(targets, <-free[p])
		}
		b := blow{round: r, target: targets[0], dice: rand.New(rand.NewPCG(r.seed, uint64(2+i)))}
		striking.Go(func() {
			defer func() { // also after a t.Fatal
				for i, p := range f.parts {
					free[p] <- targets[i]
				}
			}()
			began := time.Now()
			if err := f.strike(b); err != nil {
				r.t.Errorf("%s: %v", f.name, err)
			}
			r.struck(f.name, b.target, began)
		})
	}
}
