package scheduler_test

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gatepost-bot/gatepost/internal/record/jobs"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/testkit/storetest"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
	"github.com/gatepost-bot/gatepost/scheduler"
)

func run(t *testing.T, s *store.Store, handlers ...jobs.Handler) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { scheduler.New(s, slog.New(slog.DiscardHandler), handlers...).Run(ctx) })
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return stop
}

func handler(kind string, do func(ctx context.Context, subject string) error) jobs.Handler {
	return jobs.Handler{Kind: kind, Workers: 3, Do: func(ctx context.Context, subject string) (time.Time, error) {
		return time.Time{}, do(ctx, subject)
	}}
}

func schedule(t *testing.T, s *store.Store, kind string, count int, due time.Time) {
	for i := range count {
		job := store.Job{Kind: kind, Subject: store.NewID("test", store.Partition(i%store.Partitions)), Due: due}
		if err := s.Schedule(t.Context(), job); err != nil {
			t.Fatal(err)
		}
	}
}

func TestTwoReplicasRunEachJobOnceAndNeverEarly(t *testing.T) {
	t.Parallel()
	url := testenv.Redis(t)
	s := storetest.Open(t, url)
	due := s.Now().Add(time.Second)
	schedule(t, s, "kind", 100, due)

	var done atomic.Int32
	var seen sync.Map
	count := handler("kind", func(ctx context.Context, subject string) error {
		if err := s.Ping(ctx); err != nil || s.Now().Before(due) {
			t.Errorf("%s ran early (%v)", subject, err)
		}
		if _, twice := seen.LoadOrStore(subject, true); twice {
			t.Errorf("%s ran twice", subject)
		}
		done.Add(1)
		return nil
	})
	run(t, storetest.Open(t, url), count)
	run(t, storetest.Open(t, url), count)
	testenv.Eventually(t, "every job", func() bool { return done.Load() >= 100 })
}

func TestAJobIsRetriedAfterAnErrorAndAPanic(t *testing.T) {
	testenv.SkipIfShort(t, "seconds of back-off")
	t.Parallel()
	s := storetest.Open(t, testenv.Redis(t))
	var attempts atomic.Int32
	run(t, s, handler("kind", func(context.Context, string) error {
		switch attempts.Add(1) {
		case 1:
			return errors.New("failed")
		case 2:
			panic("broken")
		}
		return nil
	}))
	schedule(t, s, "kind", 1, time.Time{})
	testenv.Eventually(t, "the third attempt", func() bool { return attempts.Load() == 3 })
}

func TestAStuckKindDelaysNoOtherAndShutdownWaitsForIt(t *testing.T) {
	t.Parallel()
	s := storetest.Open(t, testenv.Redis(t))
	var stuck, drained, quick atomic.Int32
	release := make(chan struct{})
	stop := run(t, s,
		handler("stuck", func(ctx context.Context, _ string) error {
			stuck.Add(1)
			<-release
			if ctx.Err() == nil {
				drained.Add(1)
			}
			return nil
		}),
		handler("quick", func(context.Context, string) error { quick.Add(1); return nil }))
	schedule(t, s, "stuck", 20, time.Time{})
	testenv.Eventually(t, "every worker to be stuck", func() bool { return stuck.Load() == 3 })
	schedule(t, s, "quick", 20, time.Time{})
	testenv.Eventually(t, "the quick jobs", func() bool { return quick.Load() == 20 })

	time.AfterFunc(100*time.Millisecond, func() { close(release) })
	stop()
	if drained.Load() != stuck.Load() {
		t.Errorf("%d of %d running jobs finished", drained.Load(), stuck.Load())
	}
}

// What it did late may have undone the work of the replica that took over.
func TestAJobThatOutlastsItsLeaseKnowsAndIsRepeatedOnceRedisIsBack(t *testing.T) {
	testenv.SkipIfShort(t, "a lease to run out")
	t.Parallel()
	url := testenv.RealRedis(t)
	s, redis := storetest.Open(t, url), storetest.Client(t, url)
	must := func(command ...any) {
		if err := redis.Do(t.Context(), command...).Err(); err != nil {
			t.Fatal(err)
		}
	}
	var attempts atomic.Int32
	started, proceed := make(chan context.Context, 1), make(chan struct{})
	run(t, s, handler("kind", func(ctx context.Context, _ string) error {
		if attempts.Add(1) == 1 {
			started <- ctx
			<-proceed
		}
		return nil
	}))
	schedule(t, s, "kind", 1, time.Time{})
	job := <-started
	testenv.Eventually(t, "the lease to be held", func() bool { return jobs.Held(job) })

	must("ACL", "SETUSER", "default", "-@scripting")
	must("FLUSHALL") // as if another replica had finished the job
	testenv.Eventually(t, "the lease to be in doubt", func() bool { return !jobs.Held(job) })
	close(proceed)
	time.Sleep(500 * time.Millisecond)
	must("ACL", "SETUSER", "default", "+@scripting")
	testenv.Eventually(t, "the repeat", func() bool { return attempts.Load() >= 2 })
}
