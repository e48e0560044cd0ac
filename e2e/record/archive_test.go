package record

import (
	"fmt"
	"net/http"
	"sync"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

func TestAFinishedRequestLeavesRedisAndNobodyCanTell(t *testing.T) {
	t.Parallel()
	onEachNamed(t, func(t *testing.T, i *installation) {
		done, open := i.ask("done", "refund"), i.ask("open", "refund")
		i.Click(i.Ana, done.ID, "Approve")
		i.Await(done.ID, "approved")
		i.finish(done.ID)
		before, events := i.get(done.ID), i.Events(done.ID, "")
		i.Eventually("the request to move", func() bool { return !i.inRedis(done.ID) })
		expect(t, true, i.inRedis(open.ID))
		expect(t, 1, len(i.redis.Keys(t.Context(), "*:name:*").Val())) // only the open request's key stays

		expect(t, before, i.get(done.ID))
		expect(t, before, i.ask("done", "refund"))
		expect(t, events, i.Events(done.ID, ""))
		expect(t, 2, len(i.List("")))
		expect(t, []stack.Request{before}, i.List("status=succeeded"))
		expect(t, http.StatusConflict, i.claim(done.ID, "second").Status)
		expect(t, http.StatusUnprocessableEntity, i.send("done", "other").Status)
		stdout, _, _ := i.Run("audit", "export")
		i.Contains(stdout, done.ID)
		i.verifies()

		// A commit takes it back, and it leaves again.
		i.decode(i.Send(http.MethodPost, "/v1/requests/"+done.ID+"/waiting", `{"waiting": false}`))
		expect(t, true, i.inRedis(done.ID))
		i.Eventually("the request to move again", func() bool { return !i.inRedis(done.ID) })
		expect(t, 2, len(i.List("")))
		i.verifies()

		i.flush()
		expect(t, before, i.ask("done", "refund"))
	})
}

func TestAnAskThatRacesTheMoveFindsItsRequest(t *testing.T) {
	t.Parallel()
	onEachNamed(t, func(t *testing.T, i *installation) {
		var askers sync.WaitGroup
		for n := range 8 {
			key := fmt.Sprint("key ", n)
			first := i.ask(key, "note")
			i.finish(first.ID)
			askers.Go(func() {
				for moved := false; !moved; {
					moved = !i.inRedis(first.ID)
					if reply := i.send(key, "note"); reply.Status != http.StatusOK {
						t.Errorf("a repeat got %d %s", reply.Status, reply.Body)
						return
					}
				}
			})
		}
		askers.Wait()
	})
}

func TestRetentionPurgesTheArchiveAndTheKeyStaysRefused(t *testing.T) {
	t.Parallel()
	onEachNamed(t, func(t *testing.T, i *installation) {
		r := i.ask("key", "note")
		i.finish(r.ID)
		i.Eventually("the request to move", func() bool { return !i.inRedis(r.ID) })
		i.Reload(config + "retention: {allowed: 1s}\n")
		i.Eventually("its purge", func() bool { return i.Send(http.MethodGet, "/v1/requests/"+r.ID, "").Status == http.StatusNotFound })
		expect(t, 0, len(i.List("")))
		expect(t, 0, len(i.redis.Keys(t.Context(), "*:name:*").Val()))
		i.Contains(i.send("key", "note").Body, "purged")
		i.verifies()
	})
}
