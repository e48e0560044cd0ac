package store

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
)

// Entry is a record's place in an index.
type Entry struct {
	ID    string
	Score time.Time
}

func (e Entry) compare(other Entry) int {
	return cmp.Or(e.Score.Compare(other.Score), cmp.Compare(e.ID, other.ID))
}

// Query asks for a page of one or more indexes, merged by score and then id.
type Query struct {
	Indexes []string
	// Within limits the query to these partitions, where the caller knows them.
	Within     []Partition
	Descending bool
	// After is the last entry of the previous page, or the zero Entry.
	After Entry
	Limit int
}

func (s *Store) indexKeys(names []string, within []Partition) []string {
	var keys []string
	for p := range Partition(Partitions) {
		if len(within) == 0 || slices.Contains(within, p) {
			for _, name := range names {
				keys = append(keys, s.indexKey(p, name))
			}
		}
	}
	return keys
}

// List returns a page. Its cost depends on the limit, not on the indexes' size.
func (s *Store) List(ctx context.Context, q Query) ([]Entry, error) {
	var ranges []*redis.ZSliceCmd
	_, err := redisOf(s).Pipelined(ctx, func(pipe redis.Pipeliner) error {
		read := pipe.ZRangeByScoreWithScores
		if q.Descending {
			read = pipe.ZRevRangeByScoreWithScores
		}
		for _, key := range s.indexKeys(q.Indexes, q.Within) {
			for _, span := range spans(q) {
				ranges = append(ranges, read(ctx, key, span))
			}
		}
		return nil
	})
	if err != nil {
		return nil, unavailable(err)
	}
	order := Entry.compare
	if q.Descending {
		order = func(a, b Entry) int { return b.compare(a) }
	}
	var entries []Entry
	for _, found := range ranges {
		for _, member := range found.Val() {
			entry := Entry{ID: member.Member.(string), Score: time.UnixMilli(int64(member.Score)).UTC()}
			if q.After.Score.IsZero() || order(entry, q.After) > 0 {
				entries = append(entries, entry)
			}
		}
	}
	slices.SortFunc(entries, order)
	return entries[:min(len(entries), q.Limit)], nil
}

// Pages yields q's page and each one after it, none of them empty. An error is the last that it yields.
func (s *Store) Pages(ctx context.Context, q Query) iter.Seq2[[]Entry, error] {
	return func(yield func([]Entry, error) bool) {
		for q := q; ; {
			page, err := s.List(ctx, q)
			if err != nil {
				yield(nil, err)
			}
			if len(page) == 0 {
				return
			}
			q.After = page[len(page)-1] // before the caller can change the page
			if !yield(page, nil) || len(page) < q.Limit {
				return
			}
		}
	}
}

// spans are the ranges that hold the page: all that ties with After, since ids
// order those, and a page's worth beyond it.
func spans(q Query) []*redis.ZRangeBy {
	beyond := &redis.ZRangeBy{Min: "-inf", Max: "+inf", Count: int64(q.Limit)}
	if q.After.Score.IsZero() {
		return []*redis.ZRangeBy{beyond}
	}
	score := strconv.FormatInt(q.After.Score.UnixMilli(), 10)
	if q.Descending {
		beyond.Max = "(" + score
	} else {
		beyond.Min = "(" + score
	}
	return []*redis.ZRangeBy{{Min: score, Max: score}, beyond}
}

// Count returns the number of entries in the indexes.
func (s *Store) Count(ctx context.Context, indexes ...string) (int, error) {
	counts, err := redisOf(s).Pipelined(ctx, func(pipe redis.Pipeliner) error {
		for _, key := range s.indexKeys(indexes, nil) {
			pipe.ZCard(ctx, key)
		}
		return nil
	})
	if err != nil {
		return 0, unavailable(err)
	}
	total := 0
	for _, count := range counts {
		total += int(count.(*redis.IntCmd).Val())
	}
	return total, nil
}

// KEYS: a name. Returns its owner or "", and how many replicas to wait for.
var ownerScript = newScript(replicasSource + `
return {now, redis.call('GET', KEYS[1]) or '', replicas_needed()}`)

// Owner returns the record that has a unique name, after a failover too.
func (s *Store) Owner(ctx context.Context, p Partition, name string) (string, error) {
	_, reply, err := s.run(ctx, ownerScript, []string{s.nameKey(p, name)})
	if err != nil {
		return "", err
	}
	owner := reply[0].(string)
	if owner == "" {
		return "", ErrNotFound
	}
	return owner, s.confirmName(ctx, p, name, owner, reply[1].(int64))
}
