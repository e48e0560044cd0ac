package store

import (
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

type jobBench struct {
	*testing.T
	*Store
	subject string
}

func newJobBench(t *testing.T) jobBench {
	return jobBench{t, open(t, testenv.Redis(t)), NewID("test", 7)}
}

func (b jobBench) schedule(job Job) {
	job.Kind, job.Subject = "kind", b.subject
	if err := b.Schedule(b.Context(), job); err != nil {
		b.Fatal(err)
	}
}

func (b jobBench) lease(length time.Duration, want int) Lease {
	b.Helper()
	leases := must(b.LeaseJobs(b.Context(), 7, "kind", 10, length))
	if len(leases) != want {
		b.Fatalf("leased %v, want %d", leases, want)
	}
	return append(leases, Lease{})[0]
}

func (b jobBench) due() (due time.Time) {
	if err := b.NextJobs(b.Context(), []string{"kind"}, func(_ string, _ Partition, at time.Time) { due = at }); err != nil {
		b.Fatal(err)
	}
	return due
}

func TestAJobScheduledDuringItsLeaseRunsAgainButNotAtOnce(t *testing.T) {
	b := newJobBench(t)
	b.schedule(Job{})
	first := b.lease(time.Hour, 1)
	b.schedule(Job{})
	b.lease(time.Hour, 0)
	must(b.FinishJob(t.Context(), first, time.Time{}, false))
	must(b.FinishJob(t.Context(), b.lease(time.Hour, 1), time.Time{}, false))
	if due := b.due(); !due.IsZero() || redisOf(b.Store).Exists(t.Context(), b.jobKeys(7, "kind")[:2]...).Val() != 0 {
		t.Errorf("the finished job left something behind, due at %v", due)
	}
}

func TestALostLeaseNeitherRenewsNorFinishesTheJob(t *testing.T) {
	b := newJobBench(t)
	b.schedule(Job{})
	lost := b.lease(0, 1)
	held := b.lease(time.Hour, 1)
	must(b.FinishJob(t.Context(), lost, time.Time{}, false))
	if must(b.RenewJob(t.Context(), lost, time.Hour)) || !must(b.RenewJob(t.Context(), held, time.Hour)) || b.due().IsZero() {
		t.Error("the old holder disturbed the new one")
	}
}

func TestFailuresAreCountedUntilASuccess(t *testing.T) {
	b := newJobBench(t)
	b.schedule(Job{})
	for i, want := range []int{0, 1, 2, 0} {
		lease := b.lease(time.Hour, 1)
		if lease.Failures != want {
			t.Errorf("attempt %d counts %d failures, want %d", i, lease.Failures, want)
		}
		must(b.FinishJob(t.Context(), lease, b.Now().Add(-time.Second), i < 2))
	}
}

func TestSchedulingMovesKeepsOrCancelsAJobToTheMillisecond(t *testing.T) {
	b := newJobBench(t)
	soon, later := b.Now().Add(time.Hour+time.Millisecond), b.Now().Add(2*time.Hour)
	for i, step := range []struct {
		job  Job
		want time.Time
	}{
		{Job{Due: later, KeepEarlier: true}, later},
		{Job{Due: soon, KeepEarlier: true}, soon},
		{Job{Due: later, KeepEarlier: true}, soon},
		{Job{Due: later}, later},
		{Job{Cancel: true}, time.Time{}},
	} {
		b.schedule(step.job)
		b.lease(time.Hour, 0)
		if due := b.due(); !due.Equal(step.want) {
			t.Errorf("step %d: due at %v, want %v", i, due, step.want)
		}
	}
}

func TestAFinderSkipsAQuietPartitionAndMissesNoJob(t *testing.T) {
	b := newJobBench(t)
	finder := b.NewJobFinder([]string{"other", "kind"})
	expectFound := func(what string, within time.Duration, want time.Time) {
		t.Helper()
		var got time.Time
		if err := finder.Find(t.Context(), within, func(_ string, _ Partition, due time.Time) { got = due }); err != nil || !got.Equal(want) {
			t.Fatalf("%s: found %v, want %v (%v)", what, got, want, err)
		}
	}
	expectFound("no job", 0, time.Time{})
	due := b.Now().Add(5 * time.Minute)
	b.schedule(Job{Due: due})
	expectFound("a job that had no wake-up", 0, due)
	expectFound("nothing new", 0, time.Time{})
	expectFound("a job that is about to be due", 6*time.Minute, due)

	b.sealer.format.Store(1)
	expectFound("before the upgrade", 6*time.Minute, due)
	due = due.Add(-time.Minute)
	must(redisOf(b.Store).ZAdd(t.Context(), b.jobsKey(7, "kind"), redis.Z{Member: b.subject, Score: float64(due.UnixMilli())}).Result())
	b.sealer.format.Store(Format)
	expectFound("the last job of an older release", 0, due)
}
