package recovery

import (
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

var fixtureName = flag.String("fixtures", "", "write a new set of fixtures under this name, such as format-2")

// fixtureConfig makes a set behave alike at any age. What must stay usable is
// held for ever, and what must end has ended within half a minute.
const fixtureConfig = `defaults: {channel: C0APPROVALS, approvers: [U0ANA, U0BEN], on_timeout: hold, lease: 1h}
admins: [U0DOT]
retention: {decided: 36500d, allowed: 36500d, transcripts: 36500d}
digest: {cron: "0 9 29 2 *"}
report: {cron: "0 9 29 2 *"}
budgets: {credits: {limit: 1, window: 365d}}
rules:
  - {name: lookups, tools: get_order, risk: read_only}
  - {name: wires, tools: wire, quorum: 2, redact: [account], notify: dm, risk: high_stakes}
  - {name: tags, tools: tag, grant_for: 30s}
  - {name: instant, tools: instant, timeout: 1s, on_timeout: reject}
  - {name: hasty, tools: hasty, valid_for: 1s}
  - {name: silent, tools: silent, lease: 1s}
  - {name: fleeting, tools: fleeting, timeout: 30s, on_timeout: reject, valid_for: 30s, lease: 30s}
  - {name: credits, tools: credit, action: allow, within: [credits]}
  - name: parcels
    tools: reship
    preview: {server: shop, tool: get_parcel, read_only: true, args: {id: "{{args.parcel}}"}, title: The parcel}
  - name: labels
    tools: add_label
    risk: soft_write
    action: review
    undo: {server: shop, tool: remove_label, args: {order: "{{args.order}}"}}` + hosted +
	`    schedules: [{cron: "0 9 29 2 *", input: Say hello.}]
  billing:
    users: [U0DOT]
    webhook: {url: "${WEBHOOK_URL}", secret: "${WEBHOOK_SECRET}"}
`

// The asks that a later release must recognise as repeats.
const (
	keyedAsk    = `{"tool": "refund", "args": {"order": 9007199254740993}, "reason": "It came broken.", "requester": "U0CY"}`
	rejoinedAsk = `{"tool": "refund", "args": {"order": 2}, "rejoin": true}`
	purgedAsk   = `{"tool": "get_order", "args": {}}`
)

func prepareForFixtures(t *testing.T, config string, named bool) world {
	webhook := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(webhook.Close)
	url := ""
	if named {
		url = "sqlite:" + namedDatabase
	}
	return prepare(t, config, fixtureEnv, "GATEPOST_DATABASE_URL="+url, "WEBHOOK_URL="+webhook.URL, "WEBHOOK_SECRET=whsec_"+strings.Repeat("A", 44))
}

// askAgain returns the id of the request that an ask makes or finds, or "" if it is refused.
func (w world) askAgain(body string, headerPairs ...string) (id string) {
	w.T.Helper()
	var r struct{ ID string }
	w.Check(json.Unmarshal([]byte(w.Send(http.MethodPost, "/v1/requests", body, headerPairs...).Body), &r))
	return r.ID
}

func TestWriteFixtures(t *testing.T) {
	if *fixtureName == "" {
		return // not a skip, which would read as a missing program
	}
	dir := filepath.Join("testdata", *fixtureName)
	if _, err := os.Stat(dir); err == nil {
		t.Fatalf("%s exists, and a set is never rewritten; choose another name", dir)
	}
	if format := fmt.Sprint("format-", store.Format); *fixtureName != format && !strings.HasPrefix(*fixtureName, format+"-") {
		t.Fatalf("this release writes %s; use that name, or add a suffix after a hyphen", format)
	}
	w := prepareForFixtures(t, strings.Replace(fixtureConfig, "allowed: 36500d, transcripts: 36500d", "allowed: 1s, transcripts: 1s", 1), true)
	w.Use(w.AddReplica())
	purgedRun := w.stagePurged()
	w.Reload(fixtureConfig)
	ids := map[string]string{}
	w.stageEnded(ids)
	ids["purged run"], ids["archived"] = purgedRun, w.askAgain(purgedAsk, "Idempotency-Key", "archived")
	w.finish(ids["archived"], "worker", true)
	modals := w.stageOpen(ids)
	w.stageRuns(ids)
	w.stageFormat2(ids)
	w.Slash(w.Dot, "/gatepost freeze other")
	w.Eventually("a checkpoint", func() bool { return len(w.redis.Keys(w.Context(), "*:audit:checkpoints").Val()) > 0 })
	for _, role := range []string{"archived", "succeeded", "rejected", "finished run"} {
		w.Eventually("the move of "+role, func() bool { return len(w.redis.Keys(w.Context(), "*:r:"+ids[role]).Val()) == 0 })
	}
	w.stageFleeting(ids)
	w.Replicas[0].Stop()

	// A set is for ever, so it takes its place only when it is whole and has passed.
	draft := t.TempDir()
	w.Check(os.WriteFile(filepath.Join(draft, "gatepost.yaml"), []byte(fixtureConfig), 0o644))
	w.operate("audit", "export", "--output", filepath.Join(draft, "audit.jsonl"))
	w.Check(os.WriteFile(filepath.Join(draft, "verdict.json"), []byte(w.operate("audit", "verify", "--json")), 0o644))
	writeLines(w, filepath.Join(draft, "ids.json"), []map[string]string{ids})
	writeLines(w, filepath.Join(draft, "redis.jsonl"), w.dumpRedis())
	writeLines(w, filepath.Join(draft, "archive.jsonl"), w.dumpArchive())
	w.operate("database", "backup", filepath.Join(draft, databaseFile))
	writeLines(w, filepath.Join(draft, "modals.jsonl"), modals)
	writeLines(w, filepath.Join(draft, "messages.jsonl"), append(w.Sim.Messages("C0APPROVALS"), w.Sim.Messages("C0GENERAL")...))
	if !t.Failed() && t.Run("draft", func(t *testing.T) { useFixtures(t, draft) }) {
		w.Check(os.CopyFS(dir, os.DirFS(draft)))
	}
}

// stagePurged leaves what remains of a request and of a run once retention has passed.
func (w world) stagePurged() (runID string) {
	id := w.askAgain(purgedAsk, "Idempotency-Key", "purged")
	w.finish(id, "worker", true)
	runID = w.startRun(`call refund {}`, "waiting").ID
	helper := w.as(stack.HelperKey)
	helper.Call(http.MethodPost, "/v1/runs/"+runID+"/stop", "", new(any))
	w.Eventually("the purge", func() bool {
		return w.Send(http.MethodGet, "/v1/requests/"+id, "").Status != http.StatusOK &&
			helper.Send(http.MethodGet, "/v1/runs/"+runID, "").Status != http.StatusOK
	})
	return runID
}

// stageEnded makes a request in each status that is final, under that status's name.
func (w world) stageEnded(ids map[string]string) {
	ids["expired"], ids["lapsed"], ids["cancelled"] = w.Ask("instant", `{}`).ID, w.Ask("hasty", `{}`).ID, w.Ask("refund", `{}`).ID
	w.Click(w.Ana, ids["lapsed"], "Approve")
	w.Call(http.MethodPost, "/v1/requests/"+ids["cancelled"]+"/cancel", "", new(any))
	ids["succeeded"] = w.Ask("refund", `{"amount": 50}`).ID
	w.Edit(w.Ana, ids["succeeded"], "amount", "40")
	w.Claim(ids["succeeded"], "worker")
	w.Call(http.MethodPost, "/v1/requests/"+ids["succeeded"]+"/result", `{"claimant": "worker", "ok": true, "output": {"refunded": 40}}`, new(any))
	ids["failed"] = w.Ask("get_order", `{}`).ID
	w.finish(ids["failed"], "worker", false)
	ids["rejected"], ids["responded"] = w.Ask("refund", `{}`).ID, w.Ask("ask_human", `{"question": "Which colour?"}`).ID
	w.Click(w.Cy, ids["rejected"], "Approve") // refused, and audited
	w.Answer(w.Ana, ids["rejected"], "Reject", "Not this one.")
	w.Answer(w.Ana, ids["responded"], "Respond", "Blue.")
	for status, id := range ids {
		w.Await(id, status)
	}
}

// stageOpen makes what people can still act on, and returns the modals that they have open.
func (w world) stageOpen(ids map[string]string) (modals []dumpedModal) {
	ids["pending"], ids["rejoined"] = w.askAgain(keyedAsk, "Idempotency-Key", "fixture"), w.askAgain(rejoinedAsk)
	ids["half approved"] = w.Ask("wire", `{"amount": 50, "account": "XX00 1234"}`).ID
	w.Edit(w.Ana, ids["half approved"], "amount", "40")
	w.Card(ids["half approved"], slacksim.Says("1 of 2"))
	ids["released"], ids["unknown"] = w.approved("refund", `{}`), w.approved("silent", `{}`)
	w.release(ids["released"], "worker")
	w.Claim(ids["unknown"], "worker")
	w.Card(ids["unknown"], slacksim.HasButton("It ran"))
	ids["choice"] = w.Ask("ask_human", `{"question": "Which size?", "choices": ["Small", "Large"]}`).ID
	ids["reviewed"] = w.Ask("add_label", `{"order": 7}`).ID
	w.finish(ids["reviewed"], "worker", true)
	w.Eventually("the undo", func() bool {
		ids["undo"] = w.List("status=pending")[0].ID
		return w.Get(ids["undo"]).Tool == "remove_label"
	})

	// An approval in a batch does not start to lapse while the others are pending.
	batch := w.batch(3)
	ids["approved"], ids["in batch"] = batch[0], batch[1]
	w.pressFor(w.Card(batch[0]), batch[0], "Approve")
	w.Card(batch[0], slacksim.Says("Approved"))

	for label, ask := range map[string][2]string{
		"Edit": {"refund", `{"amount": 50, "token": "xapp-1-FAKEFAKEFAKE"}`}, "Reject": {"refund", `{}`},
		"Respond": {"ask_human", `{"question": "Why?"}`}, "Review": {"refund", `{"memo": "` + strings.Repeat("Long. ", 1100) + `"}`},
	} {
		ids[label] = w.Ask(ask[0], ask[1]).ID
		view := w.Open(w.Ana, ids[label], label)
		modals = append(modals, dumpedModal{View: view, Role: label, CallbackID: view.CallbackID, PrivateMetadata: view.PrivateMetadata})
		w.Check(w.Ana.CloseModal())
	}
	for _, role := range []string{"pending", "rejoined", "choice", "undo"} {
		w.Card(ids[role])
	}
	return modals
}

func (w world) stageRuns(ids map[string]string) {
	helper := w.as(stack.HelperKey)
	ids["finished run"] = w.startRun("Hello.", "succeeded").ID
	for _, role := range []string{"waiting run", "paused run"} {
		ids[role] = w.startRun(`call refund {"order": 7}`, "waiting").ID
		helper.Card(w.callOf(ids[role]))
	}
	w.Check(w.Cy.Click(w.statusOf(ids["paused run"], "Pause"), "Pause"))
	w.awaitRun(ids["paused run"], "paused")
	w.statusOf(ids["paused run"], "Resume")
}

// stageFleeting comes last, since what it makes must not end before the dump.
func (w world) stageFleeting(ids map[string]string) {
	w.Click(w.Ana, w.Ask("tag", `{}`).ID, "Allow similar for 30 seconds")
	ids["granted"] = w.Ask("tag", `{}`).ID
	w.finish(ids["granted"], "worker", true)
	ids["expiring"], ids["lapsing"], ids["running"] = w.Ask("fleeting", `{}`).ID, w.approved("fleeting", `{}`), w.approved("fleeting", `{}`)
	w.Claim(ids["running"], "worker")
	w.Card(ids["expiring"])
}
