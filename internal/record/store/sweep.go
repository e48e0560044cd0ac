package store

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

// FoundJob is told the time of the first job of a kind in a partition.
type FoundJob = func(kind string, p Partition, due time.Time)

// NextJobs finds the first job of each kind in each partition.
// It reports the partitions that answer even when others fail.
func (s *Store) NextJobs(ctx context.Context, kinds []string, found FoundJob) error {
	var all []Partition
	for p := range Partition(Partitions) {
		all = append(all, p)
	}
	return s.nextJobsIn(ctx, all, kinds, found)
}

func (s *Store) nextJobsIn(ctx context.Context, partitions []Partition, kinds []string, found FoundJob) error {
	var firsts []*redis.ZSliceCmd
	pipe := redisOf(s).Pipeline()
	for _, p := range partitions {
		for _, kind := range kinds {
			firsts = append(firsts, pipe.ZRangeWithScores(ctx, s.jobsKey(p, kind), 0, 0))
		}
	}
	_, err := pipe.Exec(ctx)
	for i, first := range firsts {
		if jobs := first.Val(); len(jobs) > 0 {
			found(kinds[i%len(kinds)], partitions[i/len(kinds)], time.UnixMilli(int64(jobs[0].Score)))
		}
	}
	return unavailable(err)
}

// JobFinder is NextJobs for a caller that asks again and again. It skips each
// partition where no job is about to be due and nothing has happened since it last looked.
type JobFinder struct {
	store      *Store
	kinds      []string
	partitions [Partitions]struct {
		scheduled string    // the value of its key "scheduled" when it was last read
		lookAt    time.Time // when its first job is due, or zero to look regardless
		woken     atomic.Bool
	}
}

// lookAtLeastEvery finds a job that was written without a trace, as by hand.
const lookAtLeastEvery = 10 * time.Minute

// NewJobFinder returns a finder for these kinds of job.
func (s *Store) NewJobFinder(kinds []string) *JobFinder {
	f := &JobFinder{store: s, kinds: kinds}
	// This covers an older release that Upgrade could not see, because Redis withholds PUBSUB.
	s.Listen(func(wake Wake) {
		if p, err := PartitionOf(wake.Subject); err == nil {
			f.partitions[p].woken.Store(true)
		}
	})
	return f
}

// Find reports at least each first job that is due within the given time. Calls must not overlap.
func (f *JobFinder) Find(ctx context.Context, within time.Duration, found FoundJob) error {
	// An older release schedules jobs without changing the key "scheduled".
	alone, now := f.store.sealer.format.Load() == Format, f.store.Now()
	scheduled, unread := f.store.readScheduled(ctx)
	var stale []Partition
	for p := range Partition(Partitions) {
		seen := &f.partitions[p]
		if seen.woken.Swap(false) || unread != nil || seen.scheduled != scheduled[p] || seen.lookAt.Before(now.Add(within)) {
			stale, seen.scheduled, seen.lookAt = append(stale, p), scheduled[p], now.Add(lookAtLeastEvery)
		}
	}
	err := f.store.nextJobsIn(ctx, stale, f.kinds, func(kind string, p Partition, due time.Time) {
		if seen := &f.partitions[p]; due.Before(seen.lookAt) {
			seen.lookAt = due
		}
		found(kind, p, due)
	})
	if err = cmp.Or(err, unread); err != nil || !alone {
		for _, p := range stale {
			f.partitions[p].lookAt = time.Time{}
		}
	}
	return err
}

// readScheduled reads each partition's key "scheduled", with one command unless Redis is a cluster.
func (s *Store) readScheduled(ctx context.Context) (values [Partitions]string, err error) {
	var keys []string
	for p := range Partition(Partitions) {
		keys = append(keys, s.scheduledKey(p))
	}
	perCommand := Partitions
	if _, clustered := redisOf(s).(*redis.ClusterClient); clustered {
		perCommand = 1
	}
	pipe := redisOf(s).Pipeline()
	for some := range slices.Chunk(keys, perCommand) {
		pipe.MGet(ctx, some...)
	}
	replies, err := pipe.Exec(ctx)
	for i, reply := range replies {
		for j, value := range reply.(*redis.SliceCmd).Val() {
			values[i*perCommand+j], _ = value.(string)
		}
	}
	return values, unavailable(err)
}
