package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

func longMigration() string {
	var sql strings.Builder
	for i := range 400 {
		fmt.Fprintf(&sql, "UPDATE accounts SET plan = 'standard', reviewed = true WHERE id = %d;\\n", i)
	}
	return `{"sql":"` + sql.String() + `DROP TABLE accounts;"}`
}

// readToTheEnd presses Next until it is gone, and returns the last page.
func readToTheEnd(s *stack.Stack, person *slacksim.Person) slacksim.View {
	for page := 1; ; page++ {
		view := s.Modal(person, fmt.Sprintf("Page %d of", page))
		if _, more := view.Button("Next"); !more {
			return view
		}
		equal(s.T.(*testing.T), "an early page's submit button", view.SubmitLabel, "")
		s.Check(person.Click(view, "Next"))
	}
}

// asFirstRelease makes a page of Review as the first release drew it: with a submit button, and no word of which page it is.
func asFirstRelease(page slacksim.View, id string) slacksim.View {
	page.SubmitLabel, page.CallbackID, page.PrivateMetadata = "Approve", "gp1.submit_review", id+"/1/0/0"
	page.Blocks = json.RawMessage(strings.ReplaceAll(string(page.Blocks), `"page.`, `"other.`))
	return page
}

func TestOnlyTheLastPageOfReviewApproves(t *testing.T) {
	stack.OverBothTransports(t, stack.Options{}, func(t *testing.T, s *stack.Stack) {
		r := s.Ask("migrate", longMigration())
		first := s.Open(s.Ana, r.ID, "Review")
		s.Lacks(first.Text(), "DROP TABLE")
		claimsLast := first
		claimsLast.CallbackID, claimsLast.PrivateMetadata = "gp1.submit_review", r.ID+"/1/0/2"
		for _, early := range []slacksim.View{asFirstRelease(first, r.ID), claimsLast} {
			s.Ana.Reopen(early)
			_, err := s.Ana.SubmitView(early)
			s.Check(err)
			mustNotRun(t, s, r.ID, "pending")
		}

		s.Check(s.Ana.CloseModal())
		s.Click(s.Ana, r.ID, "Review")
		s.Contains(readToTheEnd(s, s.Ana).Text(), "DROP TABLE")
		s.Submit(s.Ana)
		equal(t, "the status after the last page", s.Get(r.ID).Status, "approved")
	})
}

func TestNoButtonSkipsWhatReviewShows(t *testing.T) {
	s := stack.Start(t, stack.Options{})
	r := s.Ask("migrate", longMigration())
	card := s.Card(r.ID)
	button, _ := card.Button("Review")
	for _, forged := range [][2]string{{"gp1.review", "/1/0/2"}, {"gp1.page", "/1/0/99"}, {"gp1.approve", "/1/0/0"}, {"gp1.grant", "/1/0/0"}} {
		button.ActionID, button.Value = forged[0], r.ID+forged[1]
		s.Check(s.Ana.Press(card, button))
		s.Contains(s.Modal(s.Ana).Text(), "Page 1 of")
		s.Check(s.Ana.CloseModal())
	}
	button.ActionID, button.Value = "gp1.approve_all", r.ID+"/1"
	s.Check(s.Ana.Press(card, button))
	s.Told(s.Ana, "Press Review")
	mustNotRun(t, s, r.ID, "pending")

	first := s.Open(s.Ana, r.ID, "Review")
	next, _ := first.Button("Next")
	next.Value = r.ID + "/1/0/2"
	s.Check(s.Ana.Press(first, next))
	s.Eventually("the page to be drawn", func() bool { return s.Modal(s.Ana).Hash != first.Hash })
	s.Contains(s.Modal(s.Ana).Text(), "Page 1 of")
}

func TestAFormApprovesOnlyWhatItShowedThoughThePolicyChanges(t *testing.T) {
	rule := func(keys string) string { return stack.Defaults + "rules: [{name: all, tools: '*', " + keys + "}]" }
	s := stack.Start(t, stack.Options{Config: rule("editable: [n]")})
	r := s.Ask("run", `{"n":1,"script":"`+strings.Repeat(`ls\n`, 150)+`rm -r data"}`)
	s.Lacks(s.Open(s.Ana, r.ID, "Edit").Text(), "rm -r")
	s.Reload(rule("editable: [n, script]"))
	s.Submit(s.Ana, "n", "2")
	mustNotRun(t, s, r.ID, "pending")

	// Masking the first argument moves unread lines onto the page that was just left.
	long := s.Ask("migrate", `{"blob":"`+strings.Repeat("b ", 5000)+`",`+longMigration()[1:])
	first := s.Open(s.Ben, long.ID, "Review")
	s.Reload(rule("redact: [blob]"))
	s.Check(s.Ben.Click(first, "Next"))
	s.Modal(s.Ben, "Page 1 of", "⟦redacted⟧")
}

func TestTheSecondApproverSeesEveryChange(t *testing.T) {
	s := stack.Start(t, stack.Options{Config: stack.Defaults + `rules: [{tools: pay, quorum: 2}]`})
	r := s.Ask("pay", fmt.Sprintf(`{"invoice":{"terms":30,"memo":%q,"iban":"XX11 1111"}}`, strings.Repeat("For the works. ", 20)))
	s.Edit(s.Ana, r.ID, "invoice › terms", "60", "invoice › iban", "XX99 9999")
	changes := []string{"invoice.terms: 30 → 60", "invoice.iban: XX11 1111 → XX99 9999"}
	s.Contains(s.Card(r.ID, slacksim.Says("Edited by")).Text(), changes...)
	s.Contains(s.Open(s.Ben, r.ID, "Edit").Text(), changes...)
	s.Submit(s.Ben)
	s.Contains(s.Card(r.ID, stack.Closed).Text(), changes...)
}
