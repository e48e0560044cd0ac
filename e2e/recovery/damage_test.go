package recovery

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
	"github.com/gatepost-bot/gatepost/internal/testkit/storetest"
)

// The bytes of a sealed value that name its key, and that belong to its ciphertext.
const fingerprintByte, ciphertextByte = 1, 40

// spoil flips a byte in the head of each record whose id matches a pattern.
func (w world) spoil(pattern string, at int) {
	w.T.Helper()
	keys := w.redis.Keys(w.Context(), "gatepost:*:r:"+pattern).Val()
	if len(keys) == 0 {
		w.T.Fatalf("no record is like %s", pattern)
	}
	for _, key := range keys {
		head, err := w.redis.HGet(w.Context(), key, "head").Bytes()
		w.Check(err)
		head[at] ^= 0xff
		w.Check(w.redis.HSet(w.Context(), key, "head", head).Err())
	}
}

func TestAnUnreadableRecordSpoilsOnlyItself(t *testing.T) {
	t.Parallel()
	const config = `
defaults: {channel: C0APPROVALS, approvers: [U0ANA, U0BEN]}
rules: [{tools: tag, grant_for: 1h}]` + hosted
	w := start(t, config)
	sound, damaged, locked := w.Ask("sound", `{}`).ID, w.Ask("refund", `{}`).ID, w.Ask("refund", `{}`).ID
	decided, batch, headless := w.approved("refund", `{}`), w.batch(3), w.batch(2)
	w.Click(w.Ana, w.Ask("tag", `{}`).ID, "Allow similar for 1 hour")
	var orphan struct {
		BatchID string `json:"batch_id"`
	}
	w.Call(http.MethodGet, "/v1/requests/"+headless[0], "", &orphan)
	waiting := w.startRun(`call refund {}`, "waiting").ID
	call, card := w.callOf(waiting), w.Card(damaged)
	for _, id := range append(batch, headless[1], sound, locked) {
		w.Card(id)
	}
	w.as(stack.HelperKey).Card(call)
	pause := w.statusOf(waiting, "Pause")

	w.Replicas[0].Stop()
	for _, pattern := range []string{damaged, decided, batch[0], orphan.BatchID, call, "grant_*", "policy_*", "cron_*"} {
		w.spoil(pattern, ciphertextByte)
	}
	w.spoil(locked, fingerprintByte)
	// The damaged request's timer comes due, and a new rule makes the service go through all that is open.
	var timers string
	for _, key := range w.redis.Keys(w.Context(), "gatepost:*:jobs:timer").Val() {
		if w.redis.ZScore(w.Context(), key, damaged).Err() == nil {
			timers = key
			w.Check(w.redis.Do(w.Context(), "ZADD", key, 1, damaged).Err())
		}
	}
	w.WriteConfig(strings.Replace(config, "rules: [", "rules: [{name: later rule, tools: sound}, ", 1) + `digest: {cron: "* * * * *", channel: C0FINANCE}`)
	w.Check(store.Update(w.Context(), storetest.Open(t, w.RedisURL), store.DerivedID("digest", 0), func(head *map[string]time.Time) []store.Job {
		*head = map[string]time.Time{"served": time.Unix(1, 0)} // so that a digest is due at once
		return nil
	}))
	w.Replicas[0].Start()
	w.Eventually("the new rule", func() bool { return w.Get(sound).Rule == "later rule" })
	w.Eventually("the job to be dropped", func() bool { return w.redis.ZScore(w.Context(), timers, damaged).Err() != nil })

	w.Contains(w.Send(http.MethodGet, "/v1/requests/"+damaged, "").Body, `"unreadable"`, damaged, "damaged")
	w.Contains(w.Claim(locked, "worker").Body, `"unreadable"`, "add that key")
	w.Check(w.Ana.Click(card, "Approve"))
	w.Told(w.Ana, "damaged")

	equal(t, "pending requests that the API lists", len(w.List("status=pending")), 5)
	stdout, stderr, status := w.Run("requests", "list")
	equal(t, "the status of a listing", status, 0)
	w.Contains(stdout, sound)
	w.Contains(stderr, damaged, locked, "5 records could not be read")
	w.Contains(w.refused("requests", "show", damaged), "damaged")
	w.Contains(w.Slash(w.Ana, "/gatepost pending").Text(), "sound")
	w.Message("C0FINANCE", slacksim.Says("sound"))
	w.Ana.OpenHome()
	_, err := w.Ana.WaitHome(w.Context(), "sound")
	w.Check(err)
	equal(t, "a call under the damaged grant", w.Ask("tag", `{}`).Status, "pending")

	// A batch goes on without its first request, and without its own record.
	for _, ids := range [][]string{batch[1:], headless} {
		shared := w.Card(ids[0])
		for _, id := range ids {
			w.pressFor(shared, id, "Approve")
		}
		for _, id := range ids {
			w.finish(id, "worker", true)
		}
		w.Card(ids[0], stack.Closed)
	}

	w.Check(w.Cy.Click(pause, "Pause")) // any step finds the damage
	w.Contains(w.awaitRun(waiting, "stopped").Error, call, "damaged")
	w.Message("C0GENERAL", slacksim.Says("cannot go on"))

	w.Contains(w.refused("keys", "reseal"), locked, "Keep the other keys")
	w.Contains(w.refused("restore"), locked, "add it and run this again")
	equal(t, "a sound request after the restore", w.Get(sound).Status, "unknown")
}
