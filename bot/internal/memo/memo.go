// Package memo caches slow look-ups, so that callers in a hurry need not wait for them.
package memo

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
)

// ErrSlow means that the look-up is still under way. Its answer will be cached.
var ErrSlow = errors.New("the look-up is taking long")

const (
	fetchFor   = 30 * time.Second
	maxEntries = 20_000
)

// Cache holds answers for a limited time. It never serves an older one, even when fetching fails.
type Cache[V any] struct {
	lifetime time.Duration
	fetch    func(ctx context.Context, key string) (V, error)
	flights  singleflight.Group

	mu      sync.Mutex
	entries map[string]*entry[V]
}

type entry[V any] struct {
	value V
	asked time.Time // zero until there is a value
}

// New returns a cache whose answers are at most lifetime old.
func New[V any](lifetime time.Duration, fetch func(ctx context.Context, key string) (V, error)) *Cache[V] {
	return &Cache[V]{lifetime: lifetime, fetch: fetch, entries: map[string]*entry[V]{}}
}

// Get returns the answer for a key, and waits up to patience if it must be
// fetched. An answer near the end of its life is renewed in the background.
func (c *Cache[V]) Get(key string, patience time.Duration) (value V, err error) {
	c.mu.Lock()
	slot := c.entries[key]
	if slot == nil {
		if len(c.entries) >= maxEntries {
			clear(c.entries)
		}
		slot = &entry[V]{}
		c.entries[key] = slot
	}
	known, age := slot.value, time.Since(slot.asked)
	var flight <-chan singleflight.Result
	if age > c.lifetime*3/4 {
		flight = c.flights.DoChan(key, func() (any, error) { return c.fill(key, slot) })
	}
	c.mu.Unlock()

	if age <= c.lifetime {
		return known, nil
	}
	select {
	case result := <-flight:
		return result.Val.(V), result.Err
	case <-time.After(patience):
		return value, ErrSlow
	}
}

// Has reports whether Get would answer at once.
func (c *Cache[V]) Has(key string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	slot := c.entries[key]
	return slot != nil && time.Since(slot.asked) <= c.lifetime
}

func (c *Cache[V]) fill(key string, slot *entry[V]) (V, error) {
	ctx, cancel := context.WithTimeout(context.Background(), fetchFor)
	defer cancel()
	asked := time.Now()
	value, err := c.fetch(ctx, key)
	if err == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		slot.value, slot.asked = value, asked
	}
	return value, err
}

// Forget drops a key's answer, and that of a look-up that is under way.
func (c *Cache[V]) Forget(key string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.entries, key)
	c.flights.Forget(key)
}
