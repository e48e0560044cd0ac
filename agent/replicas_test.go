package agent_test

import (
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/gatepost-bot/gatepost/agent"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/demo/modelsim"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

// stepUntilDone advances a run without a scheduler, and so without its lease.
func (w *world) stepUntilDone(r *replica, id string) {
	for w.t.Context().Err() == nil {
		if run, err := r.host.Get(w.t.Context(), id); err != nil || run.Status == agent.Succeeded {
			return
		}
		_, err := r.host.Jobs()[0].Do(w.t.Context(), id)
		for _, approved := range r.requests(id, request.Approved) {
			_, failure := r.host.Jobs()[1].Do(w.t.Context(), approved.ID)
			err = errors.Join(err, failure)
		}
		if err != nil {
			w.t.Error(err)
			return
		}
	}
}

func TestReplicasThatAllThinkTheyHoldTheJobRunEachCallOnce(t *testing.T) {
	var asked atomic.Int32
	w := newIdleWorld(t, func(r modelsim.Request) modelsim.Turn {
		n := asked.Add(1)
		return calling(call("lookup", n), call("lookup", -n))(r)
	})
	release := w.model.Hold()
	id := w.say("1.000", "Go")
	var replicas sync.WaitGroup
	for _, r := range []*replica{w.replica, w.addReplica(), w.addReplica()} {
		replicas.Go(func() { w.stepUntilDone(r, id) })
	}
	testenv.Eventually(t, "all to ask the model", func() bool { return len(w.model.Requests()) == 3 })
	release()
	replicas.Wait()
	if run := w.await(id, agent.Succeeded); len(w.calls()) != 2 || len(w.requests(id, "")) != 2 || len(run.Replies) != 2 {
		t.Errorf("ran %q and replied %+v", w.calls(), run.Replies)
	}
}

func TestAResultOutlastsAShortOutageOfRedis(t *testing.T) {
	testenv.Program(t, "redis-server")
	w := newIdleWorld(t, calling(call("lookup", 1)))
	operator := redis.NewClient(must(redis.ParseURL(w.redis)))
	defer operator.Close()
	release := w.stallNextCall()
	id := w.say("1.000", "Go")
	var stepping sync.WaitGroup
	stepping.Go(func() { w.stepUntilDone(w.replica, id) })

	w.awaitRequest(id, request.Running)
	check(operator.ConfigSet(t.Context(), "min-replicas-to-write", "1").Err())
	release()
	testenv.Eventually(t, "a refused write", func() bool {
		return strings.Contains(operator.Info(t.Context(), "errorstats").Val(), "errorstat_NOREPLICAS")
	})
	check(operator.ConfigSet(t.Context(), "min-replicas-to-write", "0").Err())
	stepping.Wait()
	wantIn(t, w.await(id, agent.Succeeded).Output, "did lookup")
}
