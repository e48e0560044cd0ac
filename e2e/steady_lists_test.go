package e2e

import (
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/demo/slacksim/web"
	"github.com/gatepost-bot/gatepost/internal/testkit/browsertest"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

const steadyRules = stack.Defaults + `
rules:
  - {tools: refund, grant_for: 1h}
  - {tools: tag, grant_for: 1h}
  - {tools: label, grant_for: 1h}
  - {tools: wire, quorum: 2}
  - {tools: hotfix, timeout: 10m}`

// phone is Ana's Slack on a screen 390 pixels wide.
type phone struct {
	browsertest.Browser
	t *testing.T
	// list selects the blocks of the list under test.
	list string
}

func openPhone(t *testing.T, s *stack.Stack, path, list string) phone {
	site := httptest.NewServer(web.Handler(s.Sim, web.Options{}))
	t.Cleanup(func() { site.CloseClientConnections(); site.Close() })
	p := phone{browsertest.New(t), t, list}
	p.Do(chromedp.EmulateViewport(390, 1500), chromedp.Navigate(site.URL+path))
	return p
}

// places lists how far below the list's top each line of buttons is.
func (p phone) places() string {
	places, err := chromedp.Run(p.Context(), chromedp.Evaluate[string](fmt.Sprintf(`{
		const list = document.querySelector(%q), top = (element) => element.getBoundingClientRect().top;
		[...new Set([...list.querySelectorAll("button")].map((button) => Math.round(top(button) - top(list))))].join(" ")
	}`, p.list)))
	p.Check(err)
	return places
}

// stays waits for the list to show a text after a step, and fails if any button has moved.
func (p phone) stays(text string, step func()) {
	p.t.Helper()
	before := p.places()
	step()
	p.Reads(p.list, text)
	if after := p.places(); !strings.HasPrefix(after+" ", before+" ") {
		p.t.Errorf("with %q, the buttons moved from %s to %s", text, before, after)
	}
}

// press clicks the button of a request.
func press(s *stack.Stack, person *slacksim.Person, on slacksim.Surface, id, label string) {
	s.T.Helper()
	for _, button := range on.Buttons() {
		if button.Label == label && strings.HasPrefix(button.Value, id) {
			s.Check(person.Press(on, button))
			return
		}
	}
	s.T.Fatalf("%s has no %s in:\n%s", id, label, on.Text())
}

func home(s *stack.Stack, texts ...string) slacksim.View {
	s.T.Helper()
	view, err := s.Ana.WaitHome(s.Context(), texts...)
	s.Check(err)
	return view
}

func TestNoButtonMovesInTheInboxUntilItIsRefreshed(t *testing.T) {
	s := stack.Start(t, stack.Options{Config: steadyRules + "\nadmins: [U0CY]"})
	for _, tool := range []string{"tag", "label"} {
		s.Click(s.Ana, s.Ask(tool, `{}`).ID, allowSimilar)
	}
	var r []stack.Request
	for i, tool := range []string{"refund", "refund", "wire", "refund", "refund"} {
		r = append(r, s.Ask(tool, fmt.Sprintf(`{"order":"A-%d","amount":42}`, i)))
		s.Card(r[i].ID)
	}
	p := openPhone(t, s, "/", "#home .blocks")
	p.Click("#toggle-sidebar")
	p.Click("#apps button")
	p.Click("#tab-home")
	p.Reads(p.list, "5 requests waiting")
	p.Screenshot("inbox-before")

	p.stays("4 requests waiting", func() { press(s, s.Ana, home(s), r[0].ID, "Approve") })
	p.Screenshot("inbox-after")
	p.Reads(p.list, "Approved by Ana Example")
	p.stays("Waiting for someone else", func() {
		s.Click(s.Ben, r[1].ID, "Approve")
		s.Ask("hotfix", `{}`)
		s.Slash(s.Cy, "/gatepost freeze other")
		press(s, s.Ana, home(s), r[2].ID, "Approve")
	})
	s.Contains(home(s).Text(), "Approved by Ben Example", "Refresh (1 more)", "Frozen: other")
	p.stays("Rejected by Ana Example", func() {
		press(s, s.Ana, home(s), r[3].ID, "Reject")
		s.Modal(s.Ana)
		s.Submit(s.Ana, "Your reason", strings.Repeat("Not this one. ", 20))
	})
	p.stays("Revoked", func() { s.Check(s.Ana.Click(home(s), "Revoke")) })
	p.Screenshot("inbox-later")

	s.Check(s.Ana.Click(home(s), "Refresh (1 more)"))
	s.Lacks(home(s, "hotfix").Text(), "order: A-0", "Revoked")
	mustNotRun(t, s, r[4].ID, "pending")
}

func TestNoButtonMovesOnABatchsCardWhileAnythingWaits(t *testing.T) {
	s := stack.Start(t, stack.Options{Config: steadyRules})
	r := askBatch(s, `{"tool": "refund", "args": {"order":"A-0"}}, {"tool": "wire", "args": {"order":"A-1"}},
		{"tool": "hotfix", "args": {"order":"A-2"}}, {"tool": "hotfix", "args": {"order":"A-3"}}`)
	card := func() slacksim.Message { return s.Card(r[3].ID) }
	p := openPhone(t, s, "/archives/C0APPROVALS/p"+strings.ReplaceAll(card().TS, ".", ""), "#messages .blocks")
	p.Reads(p.list, "4 of 4 waiting")
	p.Screenshot("batch-before")

	seen := card()
	p.stays("3 of 4 waiting", func() { press(s, s.Ana, seen, r[0].ID, "Approve") })
	p.Screenshot("batch-after")
	press(s, s.Ana, seen, r[0].ID, "Approve") // a second tap, before the card is drawn again
	s.Modal(s.Ana, "Too late")
	s.Check(s.Ana.CloseModal())
	equal(t, "messages that push the card up", len(s.Ana.Ephemerals()), 0)
	p.stays("Succeeded", func() { mustRun(t, s, r[0].ID, `{"order":"A-0"}`) })
	p.stays("1 of 2 approvals", func() { press(s, s.Ana, card(), r[1].ID, "Approve") })
	p.stays("Rejected by Ben Example", func() {
		press(s, s.Ben, card(), r[2].ID, "Reject")
		s.Modal(s.Ben)
		s.Submit(s.Ben, "Your reason", "Not on a Friday.")
	})
	p.stays("1 of 4 waiting", func() { s.Check(s.Ana.Click(card(), "Approve all")) })
	p.Screenshot("batch-later")
	s.Check(s.Ana.Click(card(), "Rejected by Ben Example"))
	s.Modal(s.Ana, "Not on a Friday.")
	s.Check(s.Ana.CloseModal())

	s.Check(s.Ben.Click(card(), "Approve all"))
	s.Card(r[3].ID, stack.Closed, slacksim.Says("Not on a Friday."))
	p.Reads(p.list, "Nothing is waiting")
	p.Screenshot("batch-closed")
}

func TestAnEditMovesNoButtonOnABatchsCard(t *testing.T) {
	s := stack.Start(t, stack.Options{Config: steadyRules})
	r := askBatch(s, `{"tool": "refund", "args": {"order":"A-0"}}, {"tool": "wire", "args": {"order":"A-1"}}, {"tool": "hotfix", "args": {"order":"A-2"}}`)
	card := func() slacksim.Message { return s.Card(r[2].ID) }
	p := openPhone(t, s, "/archives/C0APPROVALS/p"+strings.ReplaceAll(card().TS, ".", ""), "#messages .blocks")
	p.Reads(p.list, "3 of 3 waiting")
	for i, order := range []string{"B-0", strings.Repeat("long ", 40) + "B-1"} {
		p.stays(fmt.Sprint("B-", i), func() {
			press(s, s.Ben, card(), r[i].ID, "Edit")
			s.Modal(s.Ben)
			s.Submit(s.Ben, "order", order)
		})
	}
	p.Screenshot("batch-edited")
	mustRun(t, s, r[0].ID, `{"order":"B-0"}`)
}

func TestRowsBelowSomebodyElsesEditOfferOnlyReview(t *testing.T) {
	s := stack.Start(t, stack.Options{Config: steadyRules})
	first := s.Ask("hotfix", `{"n":1}`)
	edited := s.Ask("wire", `{"n":2}`)
	s.Card(edited.ID)
	s.Card(s.Ask("refund", `{"n":3}`).ID)
	s.Ana.OpenHome()
	before := home(s, "3 requests waiting")
	s.Edit(s.Ben, edited.ID, "n", "20")
	press(s, s.Ana, before, first.ID, "Approve")
	after := home(s, "n: 2 → 20")
	s.Lacks(after.Text(), "[Approve]", allowSimilar)
	s.Check(s.Ana.Click(after, "Refresh"))
	home(s, "n: 2 → 20", "[Approve]")
}

func TestRevokingFromTheCommandsListAddsNoMessageBelowIt(t *testing.T) {
	s := stack.Start(t, stack.Options{Config: steadyRules})
	s.Click(s.Ana, s.Ask("tag", `{}`).ID, allowSimilar)
	s.Check(s.Ana.Click(s.Slash(s.Ana, "/gatepost grants"), "Revoke"))
	s.Modal(s.Ana, "The grant is revoked.")
	equal(t, "Ana's private messages", len(s.Ana.Ephemerals()), 1)
	equal(t, "a call after the revocation", s.Ask("tag", `{}`).Status, "pending")
}
