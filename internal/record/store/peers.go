package store

import (
	"context"
	"encoding/hex"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"
)

// Every store subscribes to a channel that names the key it seals with. Nothing
// is published there: the subscription is a sign of life that needs no clean-up.
func (s *Store) presencePrefix() string  { return s.prefix + ":sealing:" }
func (s *Store) presenceChannel() string { return s.presencePrefix() + s.SealingKey() }

// SealingKey is the fingerprint of the key that seals, as errors name it.
func (s *Store) SealingKey() string { return hex.EncodeToString(s.sealer.current[:]) }

// Peers counts the other processes that have this store open, by their SealingKey.
func (s *Store) Peers(ctx context.Context) (map[string]int, error) {
	var mu sync.Mutex
	peers := map[string]int{}
	count := func(ctx context.Context, node *redis.Client) error {
		channels, err := node.PubSubChannels(ctx, literal(s.presencePrefix())+"*").Result()
		if err != nil || len(channels) == 0 {
			return err
		}
		subscribers, err := node.PubSubNumSub(ctx, channels...).Result()
		mu.Lock()
		defer mu.Unlock()
		for channel, n := range subscribers {
			peers[strings.TrimPrefix(channel, s.presencePrefix())] += int(n)
		}
		return err
	}
	if err := eachNode(ctx, s, (*redis.ClusterClient).ForEachShard, count); err != nil {
		return nil, err
	}
	if peers[s.SealingKey()]--; peers[s.SealingKey()] <= 0 {
		delete(peers, s.SealingKey())
	}
	return peers, nil
}
