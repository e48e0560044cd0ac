package recovery

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/agent"
	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/record/database/connect"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

// If this fails after a change, the change breaks somebody's upgrade. Mend the code, never the set.
func TestWhatEarlierReleasesStoredAndPostedStillWorks(t *testing.T) {
	t.Parallel()
	if _, err := os.Stat(fmt.Sprint("testdata/format-", store.Format)); err != nil {
		t.Errorf("today's format has no fixtures; see Fixtures in CONTRIBUTING.md: %v", err)
	}
	eachSet(t, useFixtures)
}

func eachSet(t *testing.T, test func(t *testing.T, dir string)) {
	sets, _ := filepath.Glob("testdata/format-*") // fails only for a bad pattern
	for _, dir := range sets {
		t.Run(filepath.Base(dir), func(t *testing.T) {
			t.Parallel()
			test(t, dir)
		})
	}
}

// oldWorld is a world that was loaded from a set.
type oldWorld struct {
	world
	ids      map[string]string
	messages []slacksim.Message
}

// loadFixtures prepares a world with a set's Redis and database, and returns their dumps.
func loadFixtures(t *testing.T, dir string) (w world, dump []dumpedKey) {
	config, err := os.ReadFile(filepath.Join(dir, "gatepost.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	file, err := os.ReadFile(filepath.Join(dir, databaseFile))
	named := !errors.Is(err, fs.ErrNotExist)
	w = prepareForFixtures(t, string(config), named)
	dump = readLines[dumpedKey](w, filepath.Join(dir, "redis.jsonl"))
	w.loadRedis(dump)
	if named {
		w.Check(errors.Join(err, os.WriteFile(filepath.Join(w.Dir, namedDatabase), file, 0o600)))
		db, err := connect.Open(t.Context(), "sqlite:"+filepath.Join(w.Dir, namedDatabase), true) // brings its tables up to date, as serve does
		w.Check(err)
		w.Check(db.Close())
		dump = append(dump, readLines[dumpedKey](w, filepath.Join(dir, "archive.jsonl"))...)
	}
	return w, dump
}

func useFixtures(t *testing.T, dir string) {
	w, dump := loadFixtures(t, dir)
	old := oldWorld{w, readLines[map[string]string](w, filepath.Join(dir, "ids.json"))[0], readLines[slacksim.Message](w, filepath.Join(dir, "messages.jsonl"))}
	for _, message := range old.messages {
		w.Check(w.Sim.Seed(message))
	}
	old.openEveryRecord(dump)
	if old.hasFormat2() {
		old.openFormat2()
	}
	head := old.verifyExport(dir)
	w.operate("audit", "verify", "--head", head)

	w.Use(w.AddReplica())
	old.repeatAsks()
	old.clickCards()
	old.submitModals(readLines[dumpedModal](w, filepath.Join(dir, "modals.jsonl")))
	if old.hasFormat2() {
		old.useFormat2()
	}
	old.continueRuns()
	old.letTimePass()
	w.operate("audit", "verify", "--head", head) // the new rows and checkpoints extend the old chains
}

// verifyExport checks the file that an auditor was given, with the key and the head that they noted. It returns that head.
func (w oldWorld) verifyExport(dir string) (head string) {
	type verdict struct {
		Rows, Purged int
		Head         string
		PublicKey    string `json:"public_key"`
	}
	var then, now verdict
	noted, err := os.ReadFile(filepath.Join(dir, "verdict.json"))
	w.Check(err)
	w.Check(json.Unmarshal(noted, &then))
	file, err := filepath.Abs(filepath.Join(dir, "audit.jsonl"))
	w.Check(err)
	w.Check(json.Unmarshal([]byte(w.operate("audit", "verify", file, "--json", "--public-key", then.PublicKey, "--head", then.Head)), &now))
	equal(w.T, "the verdict on the old export", now, then)
	return then.Head
}

func (w oldWorld) openEveryRecord(dump []dumpedKey) {
	ctx, db := w.Context(), w.openRecord()
	gate := approvals.NewService(db, nil, nil)
	host := agent.NewHost(db, gate, nil, nil, slog.Default())
	statuses := map[string]request.Status{}
	for _, line := range dump {
		id := line.sealedIn()
		if id == "" {
			continue
		}
		if plain := w.unseal(db, line); !jsonarg.Equal(plain, line.Plain) {
			w.T.Errorf("%s of %s opens to %s", line.Field, id, plain)
		}
		switch {
		case line.Field == "head" && store.IsKind(id, "req"):
			r, err := gate.GetStored(ctx, id)
			w.Check(err)
			w.keepsEveryField(id, line.Plain, r)
			_, err = gate.Events(ctx, r)
			w.Check(err)
			statuses[id] = r.Status
		case line.Field == ".call":
			r, err := gate.GetStored(ctx, id)
			w.Check(err)
			w.keepsEveryField(id, line.Plain, r.Call)
		case line.Field == "head" && store.IsKind(id, "run") && id != w.ids["purged run"]:
			_, err := host.Get(ctx, id)
			w.Check(err)
			_, err = host.Events(ctx, id)
			w.Check(err)
		}
	}
	for status := range strings.FieldsSeq("pending approved running released unknown succeeded failed rejected responded expired lapsed cancelled") {
		equal(w.T, "a stored status", string(statuses[w.ids[status]]), status)
	}
	equal(w.T, "the request that is to expire", statuses[w.ids["expiring"]], request.Pending)
}

// keepsEveryField fails if writing back what was read would lose or change anything. It may add.
func (w oldWorld) keepsEveryField(id string, stored json.RawMessage, read any) {
	var before, after any
	rewritten, err := json.Marshal(read)
	w.Check(err)
	w.Check(json.Unmarshal(stored, &before))
	w.Check(json.Unmarshal(rewritten, &after))
	if !within(before, after) {
		w.T.Errorf("%s was stored as\n%s\nand would be written back as\n%s", id, stored, rewritten)
	}
}

func within(before, after any) bool {
	switch before := before.(type) {
	case map[string]any:
		object, _ := after.(map[string]any)
		for name, value := range before {
			if !within(value, object[name]) {
				return false
			}
		}
		return true
	case []any:
		list, _ := after.([]any)
		for i := range before {
			if len(list) != len(before) || !within(before[i], list[i]) {
				return false
			}
		}
		return true
	default:
		return before == after || after == nil && reflect.ValueOf(before).IsZero()
	}
}

func (w oldWorld) repeatAsks() {
	equal(w.T, "the request of an old key", w.askAgain(keyedAsk, "Idempotency-Key", "fixture"), w.ids["pending"])
	if id, ok := w.ids["archived"]; ok {
		equal(w.T, "the request of an archived key", w.askAgain(purgedAsk, "Idempotency-Key", "archived"), id)
	}
	equal(w.T, "the request that a call rejoins", w.askAgain(rejoinedAsk), w.ids["rejoined"])
	equal(w.T, "the request of a purged key", w.askAgain(purgedAsk, "Idempotency-Key", "purged"), "")
	equal(w.T, "a purged run", w.as(stack.HelperKey).Send(http.MethodGet, "/v1/runs/"+w.ids["purged run"], "").Status, http.StatusNotFound)
	equal(w.T, "an old output", string(w.Get(w.ids["succeeded"]).Result.Output), `{"refunded":40}`)
	equal(w.T, "the result of an old claim", w.Report(w.ids["released"], "worker", true).Status, http.StatusOK)
	other := w.as(stack.OtherKey)
	w.Contains(other.Claim(other.Ask("get_order", `{}`).ID, "worker").Body, `"frozen"`)
}

// posted returns the message, as the earlier release left it, whose buttons name an id.
func (w oldWorld) posted(id string) slacksim.Message {
	w.T.Helper()
	for _, message := range w.messages {
		for _, button := range message.Buttons() {
			if strings.Contains(button.Value, id) {
				return message
			}
		}
	}
	w.T.Fatalf("no old button names %s", id)
	return slacksim.Message{}
}

func (w oldWorld) click(person *slacksim.Person, id, label string) {
	w.T.Helper()
	w.Check(person.Click(w.posted(id), label))
}

func (w oldWorld) clickCards() {
	w.click(w.Cy, w.ids["pending"], "Approve")
	w.Told(w.Cy, "not an approver")
	w.click(w.Ana, w.ids["pending"], "Approve")
	w.Contains(w.finish(w.ids["pending"], "worker", true), `{"order":9007199254740993}`)
	w.Message("C0APPROVALS", slacksim.Is(w.posted(w.ids["pending"])), stack.Closed)

	w.click(w.Ben, w.ids["half approved"], "Approve")
	w.Contains(w.finish(w.ids["half approved"], "worker", true), `{"amount":40,"account":"XX00 1234"}`)
	w.finish(w.ids["approved"], "worker", true)
	w.click(w.Ana, w.ids["in batch"], "Approve all")
	w.finish(w.ids["in batch"], "worker", true)
	w.click(w.Ana, w.ids["unknown"], "Run it again")
	equal(w.T, "the status of a retry", w.Get(w.ids["unknown"]).Status, "approved")
	w.click(w.Ana, w.ids["choice"], "Large")
	equal(w.T, "the choice", w.Get(w.ids["choice"]).Decision.Message, "Large")
	w.click(w.Ana, w.ids["undo"], "Undo")
	w.Await(w.ids["undo"], "succeeded")
}

func (w oldWorld) submitModals(modals []dumpedModal) {
	for _, modal := range modals {
		view := modal.View
		view.CallbackID, view.PrivateMetadata = modal.CallbackID, modal.PrivateMetadata
		w.Ana.Reopen(view)
		var typed []string
		switch inputs := view.Inputs(); modal.Role {
		case "Edit":
			typed = []string{"amount", "40"}
		case "Reject", "Respond":
			typed = []string{inputs[len(inputs)-1].Label, "Because."}
		}
		equal(w.T, "objections to "+modal.Role, len(w.Submit(w.Ana, typed...)), 0)
	}
	w.Contains(w.finish(w.ids["Edit"], "worker", true), `{"amount":40,"token":"xapp-1-FAKEFAKEFAKE"}`)
	for role, status := range map[string]string{"Review": "approved", "Reject": "rejected", "Respond": "responded"} {
		equal(w.T, "the status after "+role, w.Get(w.ids[role]).Status, status)
	}
}

func (w oldWorld) continueRuns() {
	before := w.ran.Load()
	for _, role := range []string{"paused run", "waiting run"} {
		w.click(w.Ana, w.callOf(w.ids[role]), "Approve")
	}
	equal(w.T, "the waiting run's answer", w.awaitRun(w.ids["waiting run"], "succeeded").Output, "Heard: done")
	w.awaitRun(w.ids["paused run"], "paused")
	w.click(w.Cy, w.ids["paused run"], "Resume")
	equal(w.T, "the paused run's answer", w.awaitRun(w.ids["paused run"], "succeeded").Output, "Heard: done")
	equal(w.T, "the tool's runs", w.ran.Load()-before, 2)

	thread := w.Message("C0GENERAL", slacksim.Says(w.ids["finished run"]))
	_, err := w.Cy.Reply(thread, "Still there?")
	w.Check(err)
	w.Message("C0GENERAL", slacksim.InThread(thread), slacksim.Says("Heard:"), slacksim.Says("Still there?"))
}

// letTimePass waits on the card first, since reading a request would apply its deadline without the old job.
func (w oldWorld) letTimePass() {
	w.Message("C0APPROVALS", slacksim.Is(w.posted(w.ids["expiring"])), stack.Closed, slacksim.Says("Expired"))
	equal(w.T, "decided rows", len(w.Events(w.ids["expiring"], "decided")), 1)
	w.Await(w.ids["lapsing"], "lapsed")
	w.Await(w.ids["running"], "unknown")
	equal(w.T, "a call after the grant's end", w.Ask("tag", `{}`).Status, "pending")
}
