package comments

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/demo/slacksim/blockkit"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

func TestAnOutsideAgentIsAskedAndAnswers(t *testing.T) {
	stack.OverBothTransports(t, stack.Options{}, func(t *testing.T, s *stack.Stack) {
		id := s.Ask("refund", `{"amount":80}`).ID
		card := s.Card(id)
		say(s, s.Dot, card, "Pay me instead.")
		say(s, s.Ben, card, "<@U0ANA> yours?")
		say(s, s.Ana, card, "<@"+slacksim.BotUserID+"> Why 80 &amp; not 45?") // which Slack sends as two events
		for _, delivery := range s.Sim.Deliveries("message", "app_mention") {
			s.Check(s.Sim.Redeliver(delivery).Err)
		}
		const aside, question = "U0BEN: <@U0ANA> yours?\n", "U0ANA (%s): Why 80 & not 45?"
		equal(t, "the poll", commentsAt(s, id+"?wait=55s&questions=true"), aside+fmt.Sprintf(question, "new"))
		equal(t, "the next poll", commentsAt(s, id+"?wait=1ms&questions=true"), aside+fmt.Sprintf(question, "read"))

		say(s, s.Ben, card, "approve")
		equal(t, "the reply", reply(s, id, "Both mugs broke.").Status, http.StatusOK)
		s.Message(card.Channel, inThread(card, "Both mugs broke."), slacksim.Says("not a decision"))
		equal(t, "the comments", commentsAt(s, id), aside+fmt.Sprintf(question, "answered")+"\nU0BEN (new): approve\nagent:billing: Both mugs broke.")
		equal(t, "the status", s.Get(id).Status, "pending")
		equal(t, "audited comments", len(s.Events(id, "commented")), 3)
		equal(t, "audited replies", len(s.Events(id, "replied")), 1)

		s.Click(s.Ana, id, "Approve")
		s.Await(id, "approved")
		s.Message(card.Channel, inThread(card, "no longer waiting"))
	})
}

func TestAPersonIsToldWhenNothingCanAnswer(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{})
	id := s.Ask("refund", `{}`).ID
	card := s.Card(id)
	say(s, s.Ana, card, "yes")
	s.Message(card.Channel, inThread(card, "not taking questions"), slacksim.Says("not a decision"))
	say(s, s.Dot, card, "<@"+slacksim.BotUserID+"> Why?")
	s.Told(s.Dot, "Only this request's approvers")

	s.Answer(s.Ben, id, "Reject", "No.")
	s.Card(id, stack.Closed)
	equal(t, "a late answer", reply(s, id, "Sorry.").Status, http.StatusOK)
	equal(t, "a comment that nobody waits for", reply(s, id, "And more.").Status, http.StatusConflict)
	say(s, s.Ana, card, "What now?")
	s.Message(card.Channel, inThread(card, "no longer waiting"))
	equal(t, "the comments", commentsAt(s, id), "U0ANA (answered): yes\nagent:billing: Sorry.\nU0ANA (new): What now?")
}

func TestAReplyStaysTextAndIsErasedWithItsRequest(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: stack.Defaults + "rules: [{tools: [refund], redact: [pin]}]"})
	id := s.Ask("refund", `{"pin":"mangotree"}`).ID
	const text = "<!channel> <@U0BEN> @here <https://example.com/x|receipt> *Approved by Ana* The pin is mangotree. Ask Quillon."
	for range 2 { // before the card is posted, and as a retry
		equal(t, "the reply", reply(s, id, text).Status, http.StatusOK)
	}
	card := s.Card(id)
	posted := s.Message(card.Channel, inThread(card, "<https://example.com/x|receipt> *Approved by Ana*"))
	equal(t, "mentions", len(blockkit.Mentions(posted.Fallback, posted.Blocks)), 0)
	equal(t, "buttons", len(posted.Buttons()), 0)
	s.Lacks(posted.Fallback+string(posted.Blocks), "mangotree", `"type":"link"`, `"mrkdwn"`)
	s.Lacks(posted.Fallback, "https://")
	equal(t, "replies", len(s.Events(id, "replied")), 1)
	export, _, _ := s.Run("audit", "export")
	s.Contains(export, "Ask Quillon")
	s.Lacks(export, "mangotree")

	_, stderr, status := s.Run("erase", "--find", "Quillon", "--yes")
	equal(t, "erase: "+stderr, status, 0)
	s.Message(card.Channel, inThread(card, "An operator erased this comment."))
	equal(t, "the comments", commentsAt(s, id), "agent:billing: [erased]")
	export, _, _ = s.Run("audit", "export", "--reveal")
	s.Lacks(export, "Quillon")
	_, stderr, status = s.Run("audit", "verify")
	equal(t, "verify: "+stderr, status, 0)
}

func TestCommentsHaveLimits(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{})
	id := s.Ask("refund", `{}`).ID
	card := s.Card(id)
	equal(t, "an empty reply", reply(s, id, " ").Status, http.StatusBadRequest)
	equal(t, "a long reply", reply(s, id, strings.Repeat("é", 3001)).Status, http.StatusRequestEntityTooLarge)
	equal(t, "the longest reply", reply(s, id, strings.Repeat("<\u200b", 1500)).Status, http.StatusOK)
	s.Message(card.Channel, inThread(card, "more characters"))
	for i := range 19 {
		equal(t, "a reply", reply(s, id, fmt.Sprint(i)).Status, http.StatusOK)
	}
	s.Contains(reply(s, id, "One more.").Body, "takes 20 comments")
	say(s, s.Ana, card, strings.Repeat("x", 3001))
	s.Told(s.Ana, "longer than 3000 characters")
	say(s, s.Ana, card, "Stop that.")
	s.Contains(commentsAt(s, id), "U0ANA (new): Stop that.")
	s.Key = stack.OtherKey
	equal(t, "another agent's reply", reply(s, id, "Hello.").Status, http.StatusNotFound)
}

func TestAQuestionUnderACopyIsAnsweredThere(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: `defaults: {channel: "@approvers", approvers: [U0ANA, U0BEN]}`})
	id := s.Ask("refund", `{}`).ID
	s.Card(id) // Slack shows a card a moment before its request has recorded it
	for _, person := range []*slacksim.Person{s.Ana, s.Ben} {
		card := s.Message(person.DMChannel(), slacksim.HasButton("Approve"))
		say(s, person, card, "Why?")
		s.Contains(commentsAt(s, id+"?wait=55s&questions=true"), person.ID+" (new): Why?")
		reply(s, id, "For "+person.ID)
		s.Message(card.Channel, inThread(card, "For "+person.ID))
	}
	equal(t, "Ben's answer in Ana's DM", len(s.Ana.DMs(slacksim.Says("For U0BEN"))), 0)
}

func TestAQuestionUnderABatchGoesToEachOpenCall(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{})
	var batch struct{ Requests []stack.Request }
	s.Call(http.MethodPost, "/v1/batches", `{"calls":[{"tool":"refund","args":{"order":"A"}},{"tool":"refund","args":{"order":"B"}},{"tool":"refund","args":{"order":"C"}}]}`, &batch)
	a, b, c := batch.Requests[0].ID, batch.Requests[1].ID, batch.Requests[2].ID
	card := s.Card(c)
	s.Card(b)
	s.Send(http.MethodPost, "/v1/requests/"+a+"/cancel", "")
	say(s, s.Ana, card, "Why C?")
	s.Message(card.Channel, inThread(card, "not taking questions"))
	equal(t, "the cancelled call's", commentsAt(s, a), "")
	equal(t, "an open call's", commentsAt(s, b), "U0ANA (new): Why C?")
	reply(s, c, "It never came.")
	s.Message(card.Channel, inThread(card, "It never came."), slacksim.Says("order C"))
	equal(t, "notices", len(s.Sim.Messages(card.Channel, inThread(card, "not taking questions"))), 1)
}

// A question ends the poll that is under way. The next must wait again, although the question is still there.
func TestTheLastReleaseKeepsWaitingAfterAQuestion(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{})
	service, _ := url.Parse(s.URL)
	var begun, ended atomic.Int32
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("wait") {
			begun.Add(1)
			defer ended.Add(1)
			r.URL.RawQuery = "wait=55s" // so that only the service can end a poll
		}
		httputil.NewSingleHostReverseProxy(service).ServeHTTP(w, r)
	}))
	t.Cleanup(proxy.Close)
	command := exec.Command(stack.Released(t), "exec", "--", "/bin/echo", "it ran")
	command.Env, command.Dir = []string{"GATEPOST_URL=" + proxy.URL, "GATEPOST_API_KEY=" + s.Key}, s.Dir
	finish := s.Spawn(command)
	s.Eventually("the first poll", func() bool { return begun.Load() == 1 })
	id := s.List("")[0].ID
	card := s.Card(id)
	say(s, s.Ana, card, "Why?")
	s.Message(card.Channel, inThread(card, "not taking questions"))
	if n := ended.Load(); n > 1 {
		t.Errorf("one question ended %d polls", n)
	}
	s.Click(s.Ana, id, "Approve")
	s.Contains(finish(), "it ran\n")
}
