package replicas_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
	"github.com/gatepost-bot/gatepost/internal/testkit/storetest"
)

const (
	lax = stack.Defaults + `admins: [U0ANA]
rules: [{tools: lookup, risk: read_only}, {tools: drop, action: allow}]
`
	strict = stack.Defaults + `admins: [U0DOT]
rules:
  - {tools: lookup, risk: read_only}
  - {tools: drop, action: deny}
  - {tools: refund, approvers: [U0CY, U0DOT], quorum: 2}
`
)

// two starts two replicas on the lax config, and uses the second.
func two(t *testing.T) (s *stack.Stack, loader, other *stack.Replica) {
	s = stack.Prepare(t, stack.Options{Config: lax})
	loader, other = s.AddReplica(), s.AddReplica()
	s.Use(other)
	return s, loader, other
}

func TestAReplicaThatMissedSIGHUPJudgesByTheConfigInForce(t *testing.T) {
	t.Parallel()
	s, loader, other := two(t)
	id := s.Ask("refund", `{}`).ID
	card := s.Card(id)
	s.WriteConfig(strict)
	loader.Reload()

	s.Check(s.Ana.Click(card, "Approve"))
	want(s, "after a removed approver's click", s.Get(id).Status, "pending")
	want(s, "the claim", s.Claim(id, "one").Status, http.StatusConflict)
	s.Contains(s.Slash(s.Ana, "/gatepost freeze").Text(), "Only an admin")
	judgesDrop(s, "rejected", other)

	s.Use(loader)
	s.Click(s.Cy, id, "Approve")
	s.Click(s.Dot, id, "Approve")
	s.Await(id, "approved")
	s.Use(other)
	want(s, "the claim of a good approval", s.Claim(id, "two").Status, http.StatusOK)
	want(s, "audited loads", loads(s), 2)
}

func TestARollingDeployAndItsRollbackRefuseNoCall(t *testing.T) {
	t.Parallel()
	s, first, second := two(t)
	write(s, "new.yaml", strict)

	// As behind a load balancer, a replica leaves the rotation before it stops.
	var rotation sync.Mutex
	var answered atomic.Int64
	serving := []*stack.Replica{first, second}
	ctx, stop := context.WithCancel(t.Context())
	var traffic sync.WaitGroup
	defer traffic.Wait()
	defer stop()
	traffic.Go(func() {
		for ctx.Err() == nil {
			rotation.Lock()
			for _, r := range serving {
				want(s, "an ask", ask(s, r, "lookup").Status, http.StatusCreated)
				want(s, "readiness", s.Send(http.MethodGet, r.URL+"/readyz", "").Status, http.StatusOK)
			}
			rotation.Unlock()
			answered.Add(1)
		}
	})
	replaceOldest := func(file, drop string) {
		before := answered.Load()
		fresh, oldest := s.AddReplica("GATEPOST_CONFIG="+file), serving[0]
		judgesDrop(s, drop, oldest, serving[1], fresh)
		s.Eventually("more traffic", func() bool { return answered.Load() > before })
		rotation.Lock()
		serving = []*stack.Replica{serving[1], fresh}
		rotation.Unlock()
		want(s, "the exit status", oldest.Stop(), 0)
	}
	replaceOldest("new.yaml", "rejected")
	replaceOldest("new.yaml", "rejected")
	replaceOldest("gatepost.yaml", "approved")
	replaceOldest("gatepost.yaml", "approved")
	want(s, "audited loads", loads(s), 3)
}

func TestReplicasThatLoadAtOnceAgree(t *testing.T) {
	t.Parallel()
	s := stack.Prepare(t, stack.Options{Config: lax})
	write(s, "other.yaml", strict)
	first, second := s.AddReplica(), s.AddReplica("GATEPOST_CONFIG=other.yaml")
	for round := 1; round <= 3; round++ {
		first.Signal(syscall.SIGHUP)
		second.Reload()
		s.Eventually("both reloads", func() bool { return strings.Count(first.Log(), "reloaded the config") == round })
		s.Use(first)
		judgesDrop(s, s.Ask("drop", `{}`).Status, first, second)
	}
}

func TestVariablesOfRulesAreSharedAndSecretsAreNot(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: lax, Env: []string{"DENIED=other"}})
	old := s.Replicas[0]
	write(s, "new.yaml", stack.Defaults+fmt.Sprintf(`
servers: {shop: {headers: {X-Token: "${SHOP_TOKEN:-none}"}, endpoints: {get_order: {url: %q}}}}
agents: {billing: {servers: [shop]}}
rules:
  - {tools: get_order, risk: read_only}
  - {tools: "${DENIED}", action: deny}
  - {tools: refund, precondition: {server: shop, tool: get_order, condition: 'result.status == "paid"'}}
`, shop(t, "shop-token").URL))
	fresh := s.AddReplica("GATEPOST_CONFIG=new.yaml", "DENIED=drop", "SHOP_TOKEN=shop-token")
	judgesDrop(s, "rejected", old)

	id := s.Ask("refund", `{}`).ID
	s.Click(s.Ana, id, "Approve")
	s.Await(id, "approved")
	want(s, "a claim where the secret is missing", s.Claim(id, "one").Status, http.StatusServiceUnavailable)
	want(s, "/mcp there", s.Send(http.MethodPost, "/mcp", initialize).Status, http.StatusServiceUnavailable)
	want(s, "readiness there", s.Send(http.MethodGet, "/readyz", "").Status, http.StatusOK)
	s.Contains(old.Log(), "SHOP_TOKEN")
	s.Use(fresh)
	want(s, "a claim where it is set", s.Claim(id, "one").Status, http.StatusOK)
}

func TestAReplicaThatCannotReadTheConfigChangesNothing(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: lax})
	replica, id := s.Replicas[0], s.Ask("refund", `{}`).ID
	s.Card(id)

	// A later release stores a config with a key that this one does not know.
	db := storetest.Open(t, s.RedisURL)
	s.Check(store.Update(t.Context(), db, store.DerivedID("config", 0), func(record *map[string]any) []store.Job {
		*record = map[string]any{"id": "later", "since": db.Now().UnixMilli() + 2, "source": map[string]any{"text": []byte(lax + "novelty: true")}}
		return nil
	}))
	s.Eventually("the replica to notice", func() bool { return s.Send(http.MethodGet, "/readyz", "").Status == http.StatusServiceUnavailable })
	want(s, "an ask", ask(s, replica, "drop").Status, http.StatusServiceUnavailable)
	want(s, "/mcp", s.Send(http.MethodPost, "/mcp", initialize).Status, http.StatusServiceUnavailable)
	s.Click(s.Ana, id, "Approve")
	s.Told(s.Ana, "nothing has changed")
	s.Contains(s.Slash(s.Ana, "/gatepost unfreeze").Text(), "nothing has changed")
	_, _, status := s.Run("requests", "cancel", id)
	want(s, "an operator's cancel", status, 1)
	want(s, "the request", s.Get(id).Status, "pending")

	replica.Reload()
	s.Click(s.Ana, id, "Approve")
	s.Await(id, "approved")
}

func TestAnEmptiedRedisGetsTheConfigBack(t *testing.T) {
	t.Parallel()
	s, loader, other := two(t)
	s.WriteConfig(strict)
	loader.Reload()
	judgesDrop(s, "rejected", other)
	loader.Kill()
	s.Check(storetest.Client(t, s.RedisURL).FlushAll(t.Context()).Err())
	judgesDrop(s, "rejected", other)
}

func TestAnOperatorsStaleFileChangesNoRule(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: strict})
	id := s.Ask("refund", `{}`).ID
	s.WriteConfig(lax)
	_, errs, status := s.Run("requests", "cancel", id)
	want(s, errs, status, 0)
	want(s, "the request", s.Get(id).Status, "cancelled")
	judgesDrop(s, "rejected", s.Replicas[0])
	want(s, "audited loads", loads(s), 1)
}
