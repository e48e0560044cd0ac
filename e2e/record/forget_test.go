package record

import (
	"net/http"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

func TestWhateverRedisForgetsNoCallRunsTwiceNoDecisionIsUndoneAndNoFreezeLifts(t *testing.T) {
	t.Parallel()
	for name, forget := range map[string]func(*installation){
		"killed":  (*installation).rollBack,
		"flushed": (*installation).flush,
		"killed with the service": func(i *installation) {
			i.Replicas[0].Kill()
			i.rollBack()
			i.Replicas[0].Start()
		},
		"flushed while the service is down": func(i *installation) {
			i.Replicas[0].Kill()
			i.flush()
			i.Replicas[0].Start()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			onEachDatabase(t, func(t *testing.T, i *installation) {
				ran, rejected, approved := i.ask("ran", "refund"), i.ask("rejected", "refund"), i.ask("approved", "refund")
				i.Click(i.Ana, ran.ID, "Approve")
				i.Await(ran.ID, "approved")
				i.Card(rejected.ID)
				i.Card(approved.ID)
				i.snapshot()

				i.decode(i.claim(ran.ID, "first"))
				i.Answer(i.Ana, rejected.ID, "Reject", "No.")
				i.Await(rejected.ID, "rejected")
				i.Click(i.Ben, approved.ID, "Approve")
				i.Await(approved.ID, "approved")
				allowed := i.ask("allowed", "note")
				i.finish(allowed.ID)
				i.Slash(i.Cy, "/gatepost freeze billing")
				forget(i)

				expect(t, http.StatusConflict, i.claim(ran.ID, "second").Status)
				expect(t, "rejected", i.get(rejected.ID).Status)
				again := i.ask("allowed", "note")
				expect(t, []string{allowed.ID, "succeeded"}, []string{again.ID, again.Status})
				expect(t, []string{"U0BEN"}, i.get(approved.ID).Decision.By)
				i.Contains(i.claim(approved.ID, "first").Body, "frozen")
				i.Contains(i.claim(i.ask("read", "look").ID, "first").Body, "frozen")

				// The service goes on: the first claimant reports, and the approval that was never used still holds.
				expect(t, "succeeded", i.decode(i.answer(func() stack.Reply { return i.Report(ran.ID, "first", true) })).Status)
				i.verifies()
				i.Slash(i.Cy, "/gatepost unfreeze billing")
				i.finish(approved.ID)
				i.Card(approved.ID, stack.Closed)
				expect(t, 1, len(i.Events(rejected.ID, "decided")))
			})
		})
	}
}

func TestTheRecordVerifiesAfterRedisForgetsThatItTookARequestBack(t *testing.T) {
	t.Parallel()
	i := start(t, "sqlite:"+t.TempDir()+"/record.db")
	r := i.ask("key", "note")
	i.finish(r.ID)
	i.Eventually("the request to move", func() bool { return !i.inRedis(r.ID) })
	i.snapshot()
	i.decode(i.Send(http.MethodPost, "/v1/requests/"+r.ID+"/waiting", `{"waiting": false}`))
	i.Slash(i.Cy, "/gatepost freeze billing") // which takes every journal to the database
	i.rollBack()
	expect(t, "succeeded", i.get(r.ID).Status)
	i.verifies()
}

func TestWhatAnUnnamedFilePutsBackCannotRunIfOtherHostsHaveServed(t *testing.T) {
	t.Parallel()
	i := prepare(t, "", config)
	first, second := i.serveOn(i.newHost()), i.newHost()
	i.awaitFilled("sqlite:"+fileOf(first), "file")
	r := i.ask("key", "refund")
	i.Click(i.Ana, r.ID, "Approve")
	i.Await(r.ID, "approved")
	first.Stop()

	// Only the second host's file learns of the claim, and that host then goes for good.
	i.serveOn(second)
	i.finish(r.ID)
	second.Stop()
	i.serveOn(first)
	i.awaitSetting("sqlite:"+fileOf(first), "shared", "yes")
	i.flush()

	expect(t, http.StatusConflict, i.claim(r.ID, "second").Status)
	expect(t, "unknown", i.get(r.ID).Status)
}
