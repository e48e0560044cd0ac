package store

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/gatepost-bot/gatepost/internal/record/database"
)

// Two indexes hold all that has a history, by creation: each record with audit rows, and each hosted run.
const (
	AuditedIndex = "all"
	RunsIndex    = "runs"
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
	// Archived takes in the archive, and is for indexes that hold finished records.
	Archived bool
	// After is the last entry of the previous page, or the zero Entry.
	After Entry
	Limit int
}

// List returns a page. Its cost depends on the limit, not on the indexes' size.
func (s *Store) List(ctx context.Context, q Query) ([]Entry, error) {
	pipe := redisOf(s).Pipeline()
	read, order := pipe.ZRangeByScoreWithScores, Entry.compare
	if q.Descending {
		read, order = pipe.ZRevRangeByScoreWithScores, func(a, b Entry) int { return b.compare(a) }
	}
	var ranges []*redis.ZSliceCmd
	for p := range Partition(Partitions) {
		if len(q.Within) > 0 && !slices.Contains(q.Within, p) {
			continue
		}
		for _, name := range q.Indexes {
			for _, span := range spans(q) {
				ranges = append(ranges, read(ctx, s.indexKey(p, name), span))
			}
		}
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return nil, unavailable(err)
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
	// The archive is read second, since a record that moves is there before it leaves Redis.
	archived, err := s.listArchived(ctx, q)
	if err != nil {
		return nil, err
	}
	entries = append(entries, archived...)
	slices.SortFunc(entries, order)
	entries = slices.Compact(entries)
	return entries[:min(len(entries), q.Limit)], nil
}

func (s *Store) listArchived(ctx context.Context, q Query) (entries []Entry, err error) {
	if !q.Archived || !s.named {
		return nil, nil
	}
	if err := s.hanging(); err != nil {
		return nil, err
	}
	page := database.Page{Descending: q.Descending, After: database.Entry(q.After), Limit: q.Limit}
	for p := range Partition(Partitions) {
		if len(q.Within) == 0 || slices.Contains(q.Within, p) {
			page.Partitions |= 1 << p
		}
	}
	for _, page.Index = range q.Indexes {
		found, err := s.db.Entries(ctx, page)
		if err != nil {
			return nil, s.fromDatabase(err)
		}
		for _, entry := range found {
			entries = append(entries, Entry(entry))
		}
	}
	return entries, nil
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

// spans are the ranges of scores that hold the page: every entry with the same score
// as After, since those are ordered by id, and up to Limit entries beyond it.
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

// Depth is the size of an index, and its earliest score, which is zero if it is empty.
type Depth struct {
	Count    int
	Earliest time.Time
}

// Depths measures Redis's part of indexes in one round trip, at a cost that does not depend on their size.
func (s *Store) Depths(ctx context.Context, indexes []string) ([]Depth, error) {
	var counts []*redis.IntCmd
	var firsts []*redis.ZSliceCmd
	pipe := redisOf(s).Pipeline()
	for _, name := range indexes {
		for p := range Partition(Partitions) {
			key := s.indexKey(p, name)
			counts, firsts = append(counts, pipe.ZCard(ctx, key)), append(firsts, pipe.ZRangeWithScores(ctx, key, 0, 0))
		}
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return nil, unavailable(err)
	}
	depths := make([]Depth, len(indexes))
	for i, count := range counts {
		depth := &depths[i/Partitions]
		depth.Count += int(count.Val())
		for _, first := range firsts[i].Val() {
			if score := time.UnixMilli(int64(first.Score)); depth.Earliest.IsZero() || score.Before(depth.Earliest) {
				depth.Earliest = score
			}
		}
	}
	return depths, nil
}

// Count returns the number of entries in Redis's part of the indexes.
func (s *Store) Count(ctx context.Context, indexes ...string) (total int, err error) {
	pipe := redisOf(s).Pipeline()
	for _, name := range indexes {
		for p := range Partition(Partitions) {
			pipe.ZCard(ctx, s.indexKey(p, name))
		}
	}
	counts, err := pipe.Exec(ctx)
	for _, count := range counts {
		total += int(count.(*redis.IntCmd).Val())
	}
	return total, unavailable(err)
}

// CountAll is about the size of an index, with the archive's part. It takes time in proportion to that.
func (s *Store) CountAll(ctx context.Context, index string) (int, error) {
	total, err := s.Count(ctx, index)
	if err != nil || !s.named {
		return total, err
	}
	archived, err := s.db.CountEntries(ctx, index)
	return total + archived, s.fromDatabase(err)
}

// KEYS: indexes. ARGV: an id, the number of the key to join or 0, and its score there.
var moveToIndexScript = newScript(evenIfFull + `
for i, index in ipairs(KEYS) do
  if i == tonumber(ARGV[2]) then redis.call('ZADD', index, ARGV[3], ARGV[1]) else redis.call('ZREM', index, ARGV[1]) end
end
return {now}`)

// MoveToIndex puts an id in the queue to, unless that is "", and takes it out of the others among
// indexes. It does not touch the record. With an archive, the queues are in the database.
func (s *Store) MoveToIndex(ctx context.Context, id string, indexes []string, to string, score time.Time) error {
	p, err := PartitionOf(id)
	if err != nil {
		return err
	}
	if s.Archiving() {
		if err := s.db.Enqueue(ctx, int(p), id, to, score); err != nil {
			return s.fromDatabase(err)
		}
		to = ""
	}
	var keys []string
	for _, name := range indexes {
		keys = append(keys, s.indexKey(p, name))
	}
	_, _, err = s.run(ctx, moveToIndexScript, keys, id, 1+slices.Index(indexes, to), score.UnixMilli())
	return err
}
