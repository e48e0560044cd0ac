package agent_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gatepost-bot/gatepost/agent"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
	"github.com/gatepost-bot/gatepost/internal/tools"
)

// shopLogin gives a token while it has not run out.
type shopLogin struct{ ranOut atomic.Bool }

func (l *shopLogin) Token(context.Context, string, config.Server, string) (string, error) {
	if l.ranOut.Load() {
		return "", &tools.Failure{Unsent: true, NeedsLogin: true, Text: "Gatepost is not logged in to the server."}
	}
	return "FAKE-token", nil
}

func TestAnApprovedCallWaitsLongerForALoginThanForAServer(t *testing.T) {
	testenv.SkipIfShort(t, "a wait of a second or more")
	w, login := newIdleWorld(t, calling(call("refund", 1)), `"SHOP_URL"`, `"SHOP_URL", oauth: true`), &shopLogin{}
	w.pool.Tokens = login
	w.schedule(w.replica)
	id := w.say("1.000", "Go")
	w.await(id, agent.Waiting)

	// With this limit, the second try would give up on a server that is merely down.
	w.reload("max_time: 10m", "max_time: 1s")
	login.ranOut.Store(true)
	w.approve(id)
	testenv.Eventually(t, "a third try", func() bool { return strings.Count(w.logged(), "not logged in") >= 3 })
	w.awaitRequest(id, request.Approved)
	w.wantCalls()

	w.reload("max_time: 1s", "max_time: 10m")
	login.ranOut.Store(false)
	wantIn(t, w.await(id, agent.Succeeded).Output, "did refund")
	w.wantCalls(`refund {"id":1}`)
}
