package requests

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

// reviewed is a config that ends within the rule for add_label.
func reviewed(sh *shop) string {
	return stack.Defaults + sh.config + `admins: [U0DOT]
rules:
  - {tools: remove_label, action: deny}
  - name: labels
    tools: add_label
    risk: soft_write
    action: review
    notify: none
    redact: [customer.pin]
    undo: {server: shop, tool: remove_label, args: {id: "{{result.id}}", why: "Undo on {{args.order}}", code: "{{args.customer.pin}}"}}
`
}

const (
	labelArgs = `{"order": "A-1", "customer": {"pin": "pin-4711"}}`
	labelled  = `{"id": 9007199254740993}`
	undoArgs  = `{"id":9007199254740993,"why":"Undo on A-1","code":"pin-4711"}`
)

// label runs a reviewed call as an outside agent, and returns the id of its undo.
func label(s *stack.Stack, output string) string {
	s.T.Helper()
	r := s.Ask("add_label", labelArgs, `"server": "shop"`)
	run(s, r.ID, output)
	return undoOf(s, r.ID)
}

func undoOf(s *stack.Stack, id string) (undo string) {
	s.T.Helper()
	s.Eventually("the undo of "+id, func() bool {
		undo = detailsOf(s, id).UndoID
		return undo != ""
	})
	return undo
}

// mustBeLoud waits for a ping of the approvers in the card's thread, and for an error in the log.
func mustBeLoud(t *testing.T, s *stack.Stack, id, says string) {
	t.Helper()
	ping := s.Message("C0APPROVALS", slacksim.InThread(s.Card(id)), slacksim.Says(says))
	equal(t, "who is pinged", strings.Join(slices.Sorted(slices.Values(ping.Mentions())), " "), "U0ANA U0BEN")
	s.Eventually("an error in the log", func() bool {
		return strings.Contains(s.Replicas[len(s.Replicas)-1].Log(), `level=ERROR msg="an undo did not succeed, so its call may still stand" request=`+id)
	})
}

func TestAReviewedCallIsUndoneOnceOrKept(t *testing.T) {
	t.Parallel()
	sh := newShop(t)
	s := stack.Start(t, stack.Options{Config: reviewed(sh)})
	s.AddReplica()

	failed := s.Ask("add_label", labelArgs, `"claimant": "worker"`)
	equal(t, "a reviewed call at birth", failed.Status, "running")
	s.Report(failed.ID, "worker", false)

	kept := label(s, labelled)
	s.Click(s.Ben, kept, "Keep")
	s.Await(kept, "rejected")
	s.Card(kept, stack.Closed, slacksim.Says("Kept by"))

	undo := label(s, labelled)
	card := s.Card(undo)
	equal(t, "the buttons", labels(card), "Keep, Undo")
	s.Contains(card.Text(), "Done by billing", "Ran: add_label", "Undo: remove_label", "id: 9007199254740993", "Undo on A-1", "⟦redacted⟧")
	s.Lacks(card.Text()+card.Fallback, "pin-4711")
	equal(t, "the agent's cancellation", s.Send(http.MethodPost, "/v1/requests/"+undo+"/cancel", "").Status, http.StatusForbidden)
	s.Click(s.Cy, undo, "Undo")
	s.Told(s.Cy, "not an approver")

	s.Check(s.Ana.Click(card, "Undo"))
	s.Check(s.Ben.Click(card, "Undo"))
	s.Await(undo, "succeeded")
	s.Card(undo, stack.Closed, slacksim.Says("Undone"))
	if calls := sh.called("remove_label"); !slices.Equal(calls, []shopCall{{"remove_label", undoArgs, undo}}) {
		t.Errorf("the shop got %v", calls)
	}
	equal(t, "who claimed it", s.Events(undo, "claimed")[0].Actor, "gatepost")
	equal(t, "the link back", undoOf(s, detailsOf(s, undo).Undoes), undo)
	equal(t, "the undo of a failed call", detailsOf(s, failed.ID).UndoID, "")
	s.Lacks(s.Replicas[0].Log()+s.Replicas[1].Log(), "pin-4711", "level=ERROR")
}

func TestAnUndoReadsAResultInMCPsEnvelope(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: reviewed(newShop(t))})
	for _, output := range []string{
		fmt.Sprintf(`{"content": [{"type": "text", "text": %q}]}`, labelled),
		`{"content": [], "structuredContent": ` + labelled + `}`,
	} {
		equal(t, output, string(s.Get(label(s, output)).Args), undoArgs)
	}
}

func TestSilenceKeeps(t *testing.T) {
	t.Parallel()
	sh := newShop(t)
	s := stack.Start(t, stack.Options{Config: reviewed(sh) + "    timeout: 1s\n"})
	s.Await(label(s, labelled), "expired")
	equal(t, "undos", len(sh.called("remove_label")), 0)
}

func TestAReleasedCallIsReviewedWithoutAResult(t *testing.T) {
	t.Parallel()
	sh := newShop(t)
	s := stack.Start(t, stack.Options{Config: strings.Replace(reviewed(sh), "{{result.id}}", "{{args.order}}", 1) + "    lease: 1s\n"})
	r := s.Ask("add_label", labelArgs)
	s.Send(http.MethodPost, "/v1/requests/"+r.ID+"/claim", `{"claimant": "hook", "release": true}`)
	s.Card(undoOf(s, r.ID), slacksim.HasButton("Undo"))
}

func TestAnUndoThatFailsOrCannotBeBuiltIsLoud(t *testing.T) {
	t.Parallel()
	sh := newShop(t)
	s := stack.Start(t, stack.Options{Config: reviewed(sh)})

	unbuilt := label(s, `{"label": 7}`)
	equal(t, "the status", s.Get(unbuilt).Status, "cancelled")
	s.Card(unbuilt, stack.Closed, slacksim.Says("{{result.id}} is missing"))
	mustBeLoud(t, s, unbuilt, "Not undone")

	sh.fails("remove_label", "The label is locked.")
	undo := label(s, labelled)
	s.Click(s.Ana, undo, "Undo")
	s.Await(undo, "failed")
	s.Card(undo, slacksim.Says("The label is locked."))
	mustBeLoud(t, s, undo, "Not undone")
	equal(t, "undos", len(sh.called("remove_label")), 1)
}

func TestAnUndoWhoseServerStaysDownLapsesLoudly(t *testing.T) {
	t.Parallel()
	sh := newShop(t)
	s := stack.Start(t, stack.Options{Config: reviewed(sh)})
	undo := label(s, labelled)
	sh.down.Store(true)
	s.Reload(reviewed(sh) + "    valid_for: 1s\n")
	s.Click(s.Ana, undo, "Undo")
	s.Await(undo, "lapsed")
	mustBeLoud(t, s, undo, "Not undone")
}

func TestAFreezeHoldsAnUndoAcrossAKill(t *testing.T) {
	t.Parallel()
	sh := newShop(t)
	s := stack.Start(t, stack.Options{Config: reviewed(sh)})
	r := s.Ask("add_label", labelArgs)
	run(s, r.ID, labelled)
	s.Replicas[0].Restart() // around the making of the undo
	undo := undoOf(s, r.ID)

	s.Slash(s.Dot, "/gatepost freeze billing")
	s.Click(s.Ana, undo, "Undo")
	s.Card(undo, slacksim.Says("To be undone"))
	for _, reply := range []stack.Reply{s.Claim(undo, "thief"), s.Report(undo, "thief", true)} {
		equal(t, "the agent's own attempt", reply.Status, http.StatusForbidden)
	}
	s.Replicas[0].Restart() // between the decision and the run
	equal(t, "the status", s.Get(undo).Status, "approved")
	equal(t, "undos while frozen", len(sh.called("remove_label")), 0)

	s.Slash(s.Dot, "/gatepost unfreeze billing")
	s.Await(undo, "succeeded")
	equal(t, "undos", len(sh.called("remove_label")), 1)
	equal(t, "requests", len(s.List("")), 2)
}

func TestAKillDuringAnUndoNeverRepeatsIt(t *testing.T) {
	t.Parallel()
	sh := newShop(t)
	s := stack.Start(t, stack.Options{Config: reviewed(sh)})
	undo := label(s, labelled)
	s.Reload(reviewed(sh) + "    lease: 2s\n")
	sh.stalled.Store(true)
	s.Click(s.Ana, undo, "Undo")
	s.Eventually("the undo to reach the shop", func() bool { return len(sh.called("remove_label")) > 0 })
	s.Replicas[0].Kill()
	sh.stalled.Store(false)
	s.Use(s.AddReplica())

	s.Await(undo, "unknown")
	mustBeLoud(t, s, undo, "Did the undo run?")
	s.Click(s.Ben, undo, "It ran")
	s.Card(undo, stack.Closed, slacksim.Says("Undone"))
	equal(t, "undos", len(sh.called("remove_label")), 1)
}
