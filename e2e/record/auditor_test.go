package record

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

const auditorConfig = config + `  - {name: cards, tools: [charge], risk: soft_write, action: allow, redact: [holder]}
  - {name: wages, tools: [pay], approvers: [U0BEN]}
`

func startAudited(t *testing.T, url string) *installation {
	i := prepare(t, url, auditorConfig)
	i.Use(i.AddReplica())
	return i
}

func (i *installation) succeeds(args ...string) string {
	i.T.Helper()
	stdout, stderr, status := i.Run(args...)
	if status != 0 {
		i.T.Fatalf("%v: %d\n%s%s", args, status, stdout, stderr)
	}
	return stdout
}

var anyID = regexp.MustCompile(`\b(req|run|grant)_[a-z0-9]{20}`)

func idsIn(text string) []string {
	return slices.Compact(slices.Sorted(slices.Values(anyID.FindAllString(text, -1))))
}

func sorted(ids ...string) []string { return slices.Sorted(slices.Values(ids)) }

func asJSON(v any) string {
	text, _ := json.Marshal(v)
	return string(text)
}

func TestFindsAndExportsOnlyWhatACardShows(t *testing.T) {
	t.Parallel()
	i := startAudited(t, sqliteURL(t))
	note := i.Ask("note", `{"customer": {"name": "M\u00dcLLER"}, "amount": -12.50, "memo": "=1+1", "iban": 12345678901234567890}`)
	i.finish(note.ID)
	charge := i.Ask("charge", `{"holder": {"name": "Müller"}}`, `"reason": "For Müller."`)
	wage := i.Ask("pay", `{"to": "Mu\u0308ller"}`)
	i.Eventually("the archive", func() bool { return !i.inRedis(note.ID) })

	expect(t, sorted(note.ID, wage.ID), idsIn(i.succeeds("requests", "list", "--find", "müller")))
	expect(t, []string{note.ID}, idsIn(i.succeeds("requests", "list", "--find", "-12.5", "--json")))
	expect(t, "[]\n", i.succeeds("requests", "list", "--find", "redacted", "--json"))
	expect(t, sorted(note.ID, wage.ID), idsIn(asJSON(i.Slash(i.Ben, "/gatepost find “müller”"))))
	expect(t, []string{note.ID}, idsIn(asJSON(i.Slash(i.Ana, "/gatepost find müller"))))
	i.Contains(asJSON(i.Slash(i.Dot, "/gatepost find müller")), "Found 0 requests", "Looked back to the oldest")

	file := i.succeeds("requests", "export", "--columns", "args.customer.name,args.amount,args.memo,args.iban,args.holder.name")
	rows, err := csv.NewReader(strings.NewReader(strings.TrimPrefix(file, "\uFEFF"))).ReadAll()
	i.Check(err)
	expect(t, 4, len(rows))
	added := len(rows[0]) - 5
	expect(t, []string{"MÜLLER", "-12.50", "'=1+1", "'12345678901234567890", ""}, rows[1][added:])
	expect(t, []string{charge.ID, "'⟦redacted⟧"}, []string{rows[2][0], rows[2][added+4]})
	i.Lacks(strings.Join(rows[2], ","), "Müller")

	// A long search goes on from where its answer says.
	var want, got []string
	for range 25 {
		want = append(want, i.Ask("note", `{"order": "A-77"}`).ID)
	}
	for option := []string{""}; option != nil; {
		answer := asJSON(i.Slash(i.Ana, "/gatepost find a-77 "+option[0]))
		got, option = append(got, idsIn(answer)...), regexp.MustCompile("`before:\\S+`").FindStringSubmatch(answer)
	}
	expect(t, sorted(want...), sorted(got...))
}

// sealedCall is a request's call as Redis holds it.
func (i *installation) sealedCall(id string) []byte {
	keys, err := i.redis.Keys(i.T.Context(), "*:r:"+id).Result()
	i.Check(err)
	sealed, err := i.redis.HGet(i.T.Context(), keys[0], ".call").Bytes()
	i.Check(err)
	return sealed
}

func (i *installation) awaitGoneFromSlack(text string, channels ...string) {
	i.T.Helper()
	for _, channel := range channels {
		i.Eventually(text+" to go from "+channel, func() bool { return len(i.Sim.Messages(channel, slacksim.FromApp, slacksim.Says(text))) == 0 })
	}
}

func (i *installation) erase(text string) (listed []string) {
	i.T.Helper()
	return idsIn(i.succeeds("erase", "--find", text, "--yes"))
}

func TestAnErasureLeavesNothingAndOutlastsARollback(t *testing.T) {
	t.Parallel()
	onEachDatabase(t, func(t *testing.T, i *installation) {
		const name = "Lovelace"
		ask := func() stack.Reply {
			return i.Send(http.MethodPost, "/v1/requests", `{"tool": "note", "args": {"password": "x-Lovelace-1"}}`, "Idempotency-Key", "k")
		}
		masked := i.decode(ask())
		i.finish(masked.ID)
		pending := i.Ask("refund", `{"to": "Lovelace"}`)
		question := i.Ask("ask_human", `{"question": "Who?"}`, `"context": {"about": "LOVELACE"}`)
		edited := i.Ask("refund", `{"to": "nobody"}`)
		i.Edit(i.Ana, edited.ID, "to", name)
		rejected := i.Ask("refund", `{"order": 1}`, `"requester": "U0DOT"`)
		i.Answer(i.Ana, rejected.ID, "Reject", "Lovelace has been paid.")
		i.Message("U0DOT", slacksim.Says(name))
		output := i.Ask("look", `{}`)
		i.decode(i.claim(output.ID, "c"))
		i.decode(i.Send(http.MethodPost, "/v1/requests/"+output.ID+"/result", `{"claimant": "c", "ok": true, "output": "{\"n\": \"\\u004covelace\"}"}`))
		allowed := i.Ask("look", `{}`, `"requester": "lovelace@example.com"`, `"run_id": "for-lovelace"`)
		released := i.Ask("note", `{"to": "Lovelace"}`)
		release := func() stack.Reply {
			return i.Send(http.MethodPost, "/v1/requests/"+released.ID+"/claim", `{"claimant": "c", "release": true}`)
		}
		i.decode(release())
		other := i.Ask("refund", `{"to": "Babbage"}`)
		i.Card(pending.ID)
		i.Card(question.ID)
		i.Card(other.ID)
		all := sorted(masked.ID, pending.ID, question.ID, edited.ID, rejected.ID, output.ID, allowed.ID, released.ID)

		expect(t, all, idsIn(i.succeeds("erase", "--find", name)))
		expect(t, "pending", i.get(pending.ID).Status)
		i.snapshot()
		expect(t, all, i.erase(name))

		isErased := func() {
			t.Helper()
			i.verifies()
			expect(t, "", i.succeeds("erase", "--find", name))
			record := i.succeeds("audit", "export", "--reveal") + i.succeeds("requests", "list", "--json") + i.succeeds("requests", "export")
			i.Lacks(strings.ToLower(record), "ovelace")
			i.Contains(record, "Babbage")
			for _, id := range []string{pending.ID, allowed.ID} {
				expect(t, "cancelled", i.get(id).Status)
				expect(t, http.StatusConflict, i.claim(id, "c").Status)
				expect(t, 1, len(i.Events(id, "erased")))
			}
			expect(t, http.StatusConflict, i.answer(release).Status)
			i.Contains(i.answer(ask).Body, "key_reused", "erased")
		}
		isErased()
		i.Card(pending.ID, stack.Closed, slacksim.Says("erased"))
		i.awaitGoneFromSlack(name, "C0APPROVALS", i.Dot.DMChannel())
		i.rollBack()
		i.get(pending.ID)
		isErased()
		i.decode(i.Send(http.MethodPost, "/v1/requests/"+released.ID+"/result", `{"claimant": "c", "ok": true, "output": "Lovelace"}`))
		expect(t, "", i.succeeds("erase", "--find", name))
	})
}

func TestAnErasureClearsSQLitesFilesAndWaitsForARunningCall(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "record.db")
	i := startAudited(t, "sqlite:"+path)
	var sealed [][]byte
	var last string
	for n := range 30 {
		who := []string{"Lovelace", "Babbage", "Babbage"}[n%3]
		last = i.Ask("note", fmt.Sprintf(`{"to": %q, "text": %q}`, who, strings.Repeat("x", n*n*10))).ID
		if who == "Lovelace" {
			sealed = append(sealed, i.sealedCall(last))
		}
		i.finish(last)
	}
	i.Eventually("the archive", func() bool { return !i.inRedis(last) })
	inFiles := func() (count int) {
		file, err := os.ReadFile(path)
		i.Check(err)
		log, _ := os.ReadFile(path + "-wal")
		for _, call := range sealed {
			for piece := range slices.Chunk(call[len(call)%24+24:], 24) { // its start is the same for all
				count += bytes.Count(file, piece) + bytes.Count(log, piece)
			}
		}
		return count
	}
	if inFiles() == 0 {
		t.Fatal("the files never had the calls")
	}
	running := i.Ask("note", `{"to": "Lovelace"}`)
	i.decode(i.claim(running.ID, "first"))

	_, stderr, status := i.Run("erase", "--find", "Lovelace", "--yes")
	expect(t, 1, status)
	i.Contains(stderr, "Erased the contents of 10 records", "a call is running: "+running.ID)
	expect(t, 0, inFiles())
	i.finish(running.ID)
	expect(t, []string{running.ID}, i.erase("Lovelace"))
	i.Contains(i.succeeds("erase", "--find", "Babb"), "only inside a longer word")
	expect(t, "", i.succeeds("erase", "--find", "Babb", "--whole-words"))
}

func TestAnErasedCallStillCountsAgainstItsBudget(t *testing.T) {
	t.Parallel()
	i := startWithBudgets(t, sqliteURL(t))
	var first stack.Request
	i.Eventually("the budget", func() bool {
		first = i.Ask("coupon", `{"customer": "Lovelace"}`)
		return first.Status == "approved"
	})
	i.finish(first.ID)
	i.erase("Lovelace")
	expect(t, "rejected", i.Ask("coupon", `{"customer": "Lovelace"}`).Status)
}

func TestAnErasureStopsARunAndBlanksItsReplies(t *testing.T) {
	t.Parallel()
	h := hostOnSQLite(t)
	ended := h.tell("do look:Lovelace")
	h.hears(ended, "receipt Lovelace")
	h.tell("do clerk:refund:Lovelace")
	h.cardFor("Lovelace")
	other := h.tell("do refund:Babbage")
	h.cardFor("Babbage")

	expect(t, 5, len(h.erase("lovelace"))) // three runs, and two requests
	expect(t, "", h.succeeds("erase", "--find", "lovelace"))
	h.awaitGoneFromSlack("Lovelace", "C0APPROVALS", "C0GENERAL")
	h.hears(ended, "erased this run")
	h.approve("Babbage")
	h.hears(other, "receipt Babbage")
	h.expectRan("look:Lovelace", "refund:Babbage")
	h.verifies()
}
