package store

import (
	"context"
	"encoding/hex"
	"strconv"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"
)

// Every store subscribes to channels that name the key it seals with, its format and its database.
// Nothing is published there: the subscription shows that the process is alive, and ends with it.
func (s *Store) presencePrefix() string  { return s.prefix + ":sealing:" }
func (s *Store) presenceChannel() string { return s.presencePrefix() + s.SealingKey() }
func (s *Store) formatChannel() string   { return s.prefix + ":format:" + strconv.Itoa(Format) }
func (s *Store) databaseChannel() string { return s.prefix + ":database:" + s.databaseID }

// SealingKey is the fingerprint of the key that seals, as errors name it.
func (s *Store) SealingKey() string { return hex.EncodeToString(s.sealer.current[:]) }

// presence counts the subscribers of each of the installation's channels, on all of Redis's nodes.
func (s *Store) presence(ctx context.Context) (map[string]int, error) {
	var mu sync.Mutex
	counts := map[string]int{}
	err := eachNode(ctx, s, (*redis.ClusterClient).ForEachShard, func(ctx context.Context, node *redis.Client) error {
		channels, err := node.PubSubChannels(ctx, escapePattern(s.prefix)+":*").Result()
		if err != nil || len(channels) == 0 {
			return err
		}
		subscribers, err := node.PubSubNumSub(ctx, channels...).Result()
		mu.Lock()
		defer mu.Unlock()
		for channel, n := range subscribers {
			counts[channel] += int(n)
		}
		return err
	})
	return counts, err
}

// Peers counts the other processes that have this store open, by their SealingKey.
func (s *Store) Peers(ctx context.Context) (map[string]int, error) {
	counts, err := s.presence(ctx)
	if err != nil {
		return nil, err
	}
	counts[s.presenceChannel()]--
	peers := map[string]int{}
	for channel, n := range counts {
		if key, ok := strings.CutPrefix(channel, s.presencePrefix()); ok && n > 0 {
			peers[key] = n
		}
	}
	return peers, nil
}

// Strangers counts the connected processes for which Upgrade waits: those
// of an older release and, where the database is named, those without it.
func (s *Store) Strangers(ctx context.Context) (int, error) {
	counts, err := s.presence(ctx)
	fellows := s.formatChannel()
	if s.named {
		fellows = s.databaseChannel()
	}
	return counts[s.wakeChannel()] - counts[fellows], err
}
