package export_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/audit/export"
	"github.com/gatepost-bot/gatepost/internal/record/audit/verify"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/testkit/audittest"
	"github.com/gatepost-bot/gatepost/internal/testkit/gatetest"
)

// Each has a character that no hash, salt or time has.
const (
	firstPIN  = "48.21#"
	editedPIN = "73.05#"
	token     = "xoxb-1-FAKEFAKEFAKE"
)

// withSecrets makes a finished call that repeats its PINs and a token wherever it can.
func withSecrets(w *audittest.Fixture) string {
	call := gatetest.Call("unlock", `{"card":"gold","pin":"`+firstPIN+`"}`)
	call.Reason, call.Context = "The PIN is "+firstPIN, json.RawMessage(`{"said":"`+firstPIN+`"}`)
	call.Meta = json.RawMessage(`{"auth":"` + token + `"}`)
	call.Schema = json.RawMessage(`{"type":"object","properties":{"pin":{"default":"` + firstPIN + `"}}}`)
	call.Origin.Read = []string{"Use " + editedPIN, `{"pin":"other#"}`}
	call.Hosted, call.RunID = true, store.NewID("run", 0)
	id := w.Ask("", call)
	w.Must(w.Gate.Edit(w.T.Context(), audittest.Click(audittest.Ana, id, "Not "+firstPIN), json.RawMessage(`{"card":"gold","pin":"`+editedPIN+`"}`), true))
	e := approvals.Execution{RequestID: id, Agent: "billing", Claimant: "worker", Hosted: true}
	w.Must(w.Gate.Claim(w.T.Context(), e, false))
	w.Must(w.Gate.Report(w.T.Context(), e, true, json.RawMessage(`{"took":"`+editedPIN+`"}`)))
	return id
}

func linesOf(w *audittest.Fixture, text string) (lines []*export.Line) {
	for each := range strings.Lines(text) {
		line := &export.Line{}
		w.Check(json.Unmarshal([]byte(each), line))
		lines = append(lines, line)
	}
	return lines
}

// rowsOf returns a request's rows with their contents, as the API reads them.
func rowsOf(w *audittest.Fixture, id string) []audit.Row {
	rows, err := w.Gate.Events(w.T.Context(), w.Must(w.Gate.GetForAgent(w.T.Context(), "billing", id)))
	w.Check(err)
	return rows
}

func maskedExports(w *audittest.Fixture, id string) []string {
	return []string{w.Export(export.Options{}), w.Export(export.Options{CSV: true}), w.Export(export.Options{Filter: export.Filter{Request: id}})}
}

func lacks(t *testing.T, text string, secrets ...string) {
	t.Helper()
	for _, secret := range secrets {
		if secret != "" && strings.Contains(text, secret) {
			t.Errorf("%q is in:\n%s", secret, text)
		}
	}
}

func TestAnExportHasNoMaskedValueNorAWayToGuessOne(t *testing.T) {
	w := newWorld(t)
	id := withSecrets(w)
	revealed := w.Export(export.Options{Reveal: true})
	secrets := []string{firstPIN, editedPIN, token, "other#"}
	for _, secret := range secrets {
		if !strings.Contains(revealed, secret) {
			t.Errorf("--reveal lacks %q", secret)
		}
	}
	for _, row := range rowsOf(w, id) {
		secrets = append(secrets, row.Digest)
	}
	for _, line := range linesOf(w, revealed) {
		for _, salt := range line.Salts {
			secrets = append(secrets, salt)
		}
		lacks(t, string(line.Row), secrets...)
	}
	for _, text := range maskedExports(w, id) {
		if lacks(t, text, secrets...); !strings.Contains(text, "gold") || !strings.Contains(text, "Not ⟦redacted⟧") {
			t.Errorf("more than the secrets is gone from:\n%s", text)
		}
	}
	report, err := verify.File(t.Context(), strings.NewReader(revealed), verify.Options{})
	if w.Check(err); report.Faults+report.Withheld > 0 {
		t.Errorf("the revealed export gives %+v", report)
	}
	if got := sheet(w, export.Filter{})[1]["withheld"]; got != "digest, changes, message" {
		t.Errorf("the edit withholds %q", got)
	}
}

func TestOnlyWhatIsMaskedIsWithheld(t *testing.T) {
	w := newWorld(t)
	w.Edited()
	w.Ask("", gatetest.Call("refund", "{\"to\":\"⟦secret⟧ a\u200bb\"}")) // a card spells these out, and hides nothing
	if report := w.Intact(); report.Withheld != 0 {
		t.Errorf("%d rows are withheld", report.Withheld)
	}
	id := w.Ask("", gatetest.Call("unlock", `{"pin":"`+firstPIN+`"}`))
	w.Must(w.Gate.Reject(t.Context(), audittest.Click(audittest.Ana, id, "Too late")))
	if report := w.Intact(); report.Withheld != 1 {
		t.Errorf("%d rows are withheld, want the call's alone", report.Withheld)
	}
}

// resigned changes an export as only someone with the signing key can.
func resigned(w *audittest.Fixture, text, old, replacement string) verify.Report {
	key, err := w.Store.SigningKey(w.T.Context())
	w.Check(err)
	lines := strings.SplitAfter(strings.ReplaceAll(text, old, replacement), "\n")
	signed, p := lines[0], store.Partition(0)
	for i, line := range lines[1:] {
		if !strings.HasPrefix(line, `{"kind":"trailer"`) {
			signed += line
			continue
		}
		sum := sha256.Sum256([]byte(signed))
		digest := base64.RawURLEncoding.EncodeToString(sum[:])
		trailer, err := json.Marshal(export.Line{Kind: export.KindTrailer, Partition: &p, Digest: digest, Signature: ed25519.Sign(key, export.TrailerStatement(p, digest))})
		w.Check(err)
		lines[i+1], signed, p = string(trailer)+"\n", lines[0], p+1
	}
	report, err := verify.File(w.T.Context(), strings.NewReader(strings.Join(lines, "")), verify.Options{})
	w.Check(err)
	return report
}

func TestMaskedTextNeverPassesAsChecked(t *testing.T) {
	w := newWorld(t)
	withSecrets(w)
	text := w.Export(export.Options{})
	report, err := verify.File(t.Context(), strings.NewReader(strings.Replace(text, "gold", "lead", 1)), verify.Options{})
	if w.Check(err); report.Faults == 0 {
		t.Error("masked text was changed without the key, and passes")
	}
	if report := resigned(w, text, "gold", "lead"); report.Faults > 0 || report.Withheld != 5 {
		t.Errorf("with the key, the masked rows count as %+v", report)
	}
	if report := resigned(w, text, `"withheld":`, `"other":`); report.Faults != 5 {
		t.Errorf("masked rows that do not say so give %+v", report)
	}
}

// storeAsOlderRelease stores a copy of a request whose rows hold their contents themselves.
func storeAsOlderRelease(w *audittest.Fixture, id string) (copyID string, salts []string) {
	outlines, err := w.Store.Outlines(w.T.Context(), id)
	w.Check(err)
	record, err := w.Store.Load(w.T.Context(), id, slices.DeleteFunc(outlines[0].PartNames, func(name string) bool { return strings.HasPrefix(name, "content:") })...)
	w.Check(err)
	var head map[string]any
	w.Check(record.Decode(&head))
	r := w.Must(w.Gate.GetForAgent(w.T.Context(), "billing", id))
	commit, tip := store.Commit{ID: store.NewID("req", 3), Head: head, Parts: record.Parts, Index: map[string]time.Time{audit.Index: r.CreatedAt}}, ""
	for _, row := range rowsOf(w, id) {
		row.Subject, row.Prev, row.Commitments, row.Salt = commit.ID, tip, nil, rand.Text()
		stored, err := jsonarg.Marshal(row)
		w.Check(err)
		tip, commit.Parts[audit.RowPart(row.Seq)], salts = audit.Hash(stored), stored, append(salts, row.Salt)
		commit.Log = append(commit.Log, fmt.Sprint(commit.ID, " ", row.Seq, " ", tip))
	}
	head["id"], head["ledger"].(map[string]any)["tip"] = commit.ID, tip
	w.Check(w.Store.Commit(w.T.Context(), commit))
	return commit.ID, salts
}

func TestAnOlderRowWithMaskedContentIsItsHashAlone(t *testing.T) {
	w := newWorld(t)
	storeAsOlderRelease(w, w.Edited())
	if report := w.Intact(); report.Withheld != 0 {
		t.Errorf("%d older rows with nothing masked are withheld", report.Withheld)
	}
	id, salts := storeAsOlderRelease(w, withSecrets(w))
	secrets := append([]string{firstPIN, editedPIN, token}, salts...)
	for _, row := range rowsOf(w, id) {
		secrets = append(secrets, row.Digest)
	}
	for _, text := range maskedExports(w, id) {
		lacks(t, text, secrets...)
	}
	text := w.Export(export.Options{Filter: export.Filter{Request: id, Tool: "unlock", Person: "U0ANA"}})
	var kinds []string
	for _, line := range linesOf(w, text)[1:] {
		kinds = append(kinds, line.Kind)
	}
	if got := strings.Join(kinds, " "); got != "withheld withheld withheld withheld withheld" {
		t.Errorf("the lines are: %s", got)
	}
	if report := w.Intact(); report.Withheld != 10 {
		t.Errorf("%d rows are withheld, want 5 of each request with secrets", report.Withheld)
	}
	hash := linesOf(w, text)[1].Hash
	if report := resigned(w, w.Export(export.Options{}), `"hash":"`+hash, `"hash":"x`); report.Faults != 1 {
		t.Errorf("another hash gives %+v", report)
	}
}

func TestWithoutItsCallOrItsRuleARequestIsNotExportedInClear(t *testing.T) {
	for _, field := range []string{".call", ".args:2", "head"} {
		t.Run(field, func(t *testing.T) {
			w := newWorld(t)
			id := withSecrets(w)
			w.Check(w.Redis.HSet(t.Context(), w.Key(id, "r:"+id), field, "junk").Err())
			var out strings.Builder
			summary, err := export.Write(t.Context(), w.Store, &out, export.Options{})
			if w.Check(err); summary.Unreadable == 0 {
				t.Errorf("got %+v", summary)
			}
			lacks(t, out.String(), firstPIN, editedPIN, token)
		})
	}
}
