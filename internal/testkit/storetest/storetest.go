// Package storetest opens stores for tests.
package storetest

import (
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// Open connects to the Redis at url for the length of a test. Stores that are
// opened on one URL are replicas of each other.
func Open(t testing.TB, url string) *store.Store {
	t.Helper()
	s, err := store.Open(t.Context(), store.Options{URL: url, Keys: [][]byte{make([]byte, 32)}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

// Client connects straight to the single Redis at url, for what no store would do.
func Client(t testing.TB, url string) *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: strings.TrimPrefix(url, "redis://")})
	t.Cleanup(func() { _ = client.Close() })
	return client
}
