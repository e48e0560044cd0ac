package agent_test

import (
	"errors"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/gatepost-bot/gatepost/agent"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

func TestARepeatedCommandWaitsForRedisReplicas(t *testing.T) {
	testenv.Program(t, "redis-server")
	w, ctx := newIdleWorld(t, calling()), t.Context()
	w.redis += "?max_retries=-1"
	w.replica = w.addReplica()
	start, by := agent.Start{Agent: "clerk", Key: "once", Input: "Look it up"}, agent.Commander{Agent: "clerk"}
	id := started(w.host.Start(ctx, start)).ID
	must(w.host.Stop(ctx, id, by))
	server := redis.NewClient(must(redis.ParseURL(w.redis)))
	defer server.Close()
	check(server.ConfigSet(ctx, "min-replicas-to-write", "1").Err())

	if _, _, err := w.host.Start(ctx, start); !errors.Is(err, store.ErrUnavailable) {
		t.Errorf("starting again gives %v", err)
	}
	if _, err := w.host.Stop(ctx, id, by); !errors.Is(err, store.ErrUnavailable) {
		t.Errorf("stopping again gives %v", err)
	}
}
