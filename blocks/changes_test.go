package blocks_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks"
)

// deciding draws a request on each screen where one click or one submission could approve it, Review aside.
func deciding(t tester, r *request.Request) []screen {
	t.Helper()
	mate := *r
	return []screen{
		card(t, r), message(t, blocks.Show(r, nil)), view(t, blocks.Home(blocks.Inbox{Rows: rowsOf(r)})),
		message(t, blocks.BatchCard(batchOf(&mate, newRequest(longComment)), posted, nil)), view(t, blocks.EditModal(r)),
	}
}

func mustOfferOnlyReview(t tester, r *request.Request) {
	t.Helper()
	for _, s := range deciding(t, r) {
		equal(t, s.approves(t), false)
	}
	equal(t, blocks.EditModal(r).Submit.Text, "Save and review")
	equal(t, blocks.Fits(r), false)
}

func TestEveryChangedLeafIsListedByItsPath(t *testing.T) {
	for _, c := range []struct{ before, after, want string }{
		{
			`{"invoice":{"terms":30,"payee":"Acme","iban":"XX11"}}`, `{"invoice":{"terms":60,"payee":"Acme","iban":"XX99"}}`,
			"invoice.terms: 30 → 60\ninvoice.iban: XX11 → XX99",
		},
		{`{"a":{"b":1,"c":2}}`, `{"a":{"c":2,"d":{"e":3,"f":[]}}}`, "a.d.e: ⟦not set⟧ → 3\na.d.f: ⟦not set⟧ → []\na.b: 1 → ⟦removed⟧"},
		{`{"to":["a","b","c"]}`, `{"to":["x","a","b"]}`, "to[0]: ⟦not set⟧ → x\nto[2]: c → ⟦removed⟧"},
		{`{"items":[{"n":1},{"n":2,"sku":"A"}]}`, `{"items":[{"n":1},{"n":5,"sku":"A"}]}`, "items[1].n: 2 → 5"},
		{`{"a":{"b":1}}`, `{"a":[1]}`, `a: {"b":1} → [1]`},
		{`{"a":{"b.c":1,"b":{"c":1}}}`, `{"a":{"b.c":"1","b":{"c":1}}}`, `a."b.c": 1 → "1"`},
		{`{"n":[9007199254740993]}`, `{"n":[9007199254740992]}`, "n[0]: 9007199254740993 → 9007199254740992"},
		{`{"user":{"pin":{"hush":1},"n":1}}`, `{"user":{"pin":{"hush":2},"n":1}}`, "user.pin: ⟦redacted⟧ → ⟦redacted⟧"},
	} {
		r := newRequest(c.before, editedTo(c.after), redacting("user.pin"))
		for _, s := range append(deciding(t, r), view(t, blocks.RejectModal(r))) {
			s.text += "\n" // on a batch's card, the edits come last
			s.shows(t, "Edited by Bo Example\n"+c.want+"\n")
			equal(t, strings.Count(s.text, "→"), strings.Count(c.want, "→"))
			s.hides(t, "hush")
		}
		equal(t, card(t, r).approves(t), true)
		review := view(t, blocks.ReviewModal(r, 0))
		for line := range strings.SplitSeq(c.want, "\n") {
			path, _, _ := strings.Cut(line, ": ")
			review.shows(t, "Before the edit, "+path, "After the edit, "+path)
		}
		review.hides(t, "hush")
	}
}

func TestChangesThatDoNotFitAreLeftToReview(t *testing.T) {
	var was []string
	for i := range 60 {
		was = append(was, fmt.Sprintf(`"guard%d"`, i))
	}
	emptied := newRequest(`{"keep":[`+strings.Join(was, ",")+`,"x"]}`, editedTo(`{"keep":["x"]}`))
	mustOfferOnlyReview(t, emptied)
	card(t, emptied).shows(t, "changes not listed")
	var all string
	for _, page := range reviewPages(t, emptied) {
		all += page.text
	}
	equal(t, strings.Count(all, "guard"), 60)

	shortened := newRequest(`{"note":"`+strings.Repeat("word ", 200)+`end"}`, editedTo(`{"note":"word"}`))
	mustOfferOnlyReview(t, shortened)
	view(t, blocks.ReviewModal(shortened, 0)).shows(t, "word end")
}

func TestMetaIsShownMaskedWhereverTheCallIs(t *testing.T) {
	withMeta := func(meta string) *request.Request {
		return newRequest(refund, redacting("pin"), func(r *request.Request) { r.Meta = json.RawMessage(meta) })
	}
	r := withMeta(`{"account":"production","pin":"hush-hush","token":"xoxb-1-FAKE"}`)
	r.Reason = "The PIN is hush-hush."
	for _, s := range append(deciding(t, r), view(t, blocks.ReviewModal(r, 0))) {
		s.shows(t, "Also sent to the tool", "account: production")
		s.hides(t, "hush", "xoxb")
	}
	equal(t, card(t, r).approves(t), true)
	edit, _ := blocks.ReadEdit(r, nil)
	equal(t, string(edit.Args), refund)
	equal(t, edit.Complete, true)
	equal(t, inputTypes(view(t, blocks.EditModal(r))), inputTypes(view(t, blocks.EditModal(newRequest(refund)))))

	long := withMeta(`{"pad":"` + strings.Repeat("x", 4000) + `","account":"production"}`)
	mustOfferOnlyReview(t, long)
	view(t, blocks.ReviewModal(long, 0)).shows(t, "account: production")
	card(t, newRequest(refund)).hides(t, "Also sent")
}

func TestAScriptOnStandardInputIsInABox(t *testing.T) {
	s := card(t, newRequest(`{"command":"sh","cwd":"/srv","stdin":"touch x"}`))
	equal(t, strings.Count(string(s.blocks), "rich_text_preformatted"), 2)
}
