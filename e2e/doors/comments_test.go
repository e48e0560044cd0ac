package doors

import (
	"context"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
	gatepost "github.com/gatepost-bot/gatepost/sdk/go"
)

func TestTheHookPassesOnAQuestionAndItsAnswer(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{})
	try := func(command, wait string) *process {
		return startHook(s, toolUse(command, "/a", "p1"), "claude-code --wait "+wait)
	}
	waiting := try("make", "10m")
	id := pending(s).ID
	s.Question(s.Ana, id, "Which target?")
	s.Contains(waiting.verdict(), "deny: ", "pending", `U0ANA: "Which target?"`, "gatepost reply "+id)
	s.Contains(try("make", "0s").verdict(), "Which target?")

	s.Contains(try("gatepost reply "+id+` "The default; it's $5."`, "0s").verdict(), "deny: ", "has posted your answer")
	s.Message("C0APPROVALS", slacksim.Says("The default; it's $5."))
	s.Lacks(try("make", "0s").verdict(), "Which target?")
	equal(t, "requests", len(s.List("")), 1)
	s.Contains(try("gatepost reply "+id+" 'x' && make", "0s").verdict(), "deny: ", "pending")
	equal(t, "requests, with one for a command that does more", len(s.List("")), 2)
}

func TestExecPrintsAQuestionAndHowToAnswerIt(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{})
	p := start(s, gatepostExec(s, "--", "true"))
	id := pending(s).ID
	s.Question(s.Ana, id, "Why\nnow?")
	s.Message("C0APPROVALS", slacksim.Says("not taking questions"))
	s.Eventually("the question", func() bool { return strings.Contains(p.stderr.String(), "gatepost reply "+id) })
	s.Contains(p.stderr.String(), "U0ANA asks under the card: Why⟦newline⟧now?")
	replying := gatepostExec(s, id, "It is due.")
	replying.Args[1] = "reply"
	equal(t, "the status of reply", start(s, replying).status(), 0)
	s.Message("C0APPROVALS", slacksim.Says("It is due."))
	s.Click(s.Ana, id, "Approve")
	equal(t, "the status", p.status(), 0)
}

func TestAWebhookHearsAQuestion(t *testing.T) {
	t.Parallel()
	endpoint := newReceiver(t, nil)
	s := stack.Start(t, stack.Options{Config: stack.Defaults + "agents:\n" + endpoint.of("billing")})
	id := s.Ask("refund", `{}`).ID
	s.Question(s.Ana, id, "Why?")
	equal(t, "the event", endpoint.nth(s, 1).Type, "request.commented")
	s.Contains(string(endpoint.nth(s, 1).Data), `"text":"Why?"`, `"status":"pending"`)
	s.Click(s.Ana, id, "Approve")
	equal(t, "the next event", endpoint.nth(s, 2).Type, "request.decided")
}

func TestTheGoSDKAnswersEachQuestionOnce(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{})
	client, err := gatepost.New(gatepost.Options{URL: s.URL, APIKey: s.Key})
	s.Check(err)
	var heard []string
	call := gatepost.Call{Tool: "refund", OnQuestion: func(_ context.Context, r *gatepost.Request, question gatepost.Comment) string {
		heard = append(heard, question.Text)
		return r.Tool + " answers " + question.Text
	}}
	done := make(chan error, 1)
	go func() {
		_, err := gatepost.Do(t.Context(), client, call, struct{}{}, func(context.Context, struct{}) (int, error) { return 0, nil })
		done <- err
	}()
	id := pending(s).ID
	for _, question := range []string{"Why?", "Sure?"} {
		s.Question(s.Ana, id, question)
		s.Message("C0APPROVALS", slacksim.Says("refund answers "+question))
	}
	s.Click(s.Ana, id, "Approve")
	s.Check(<-done)
	equal(t, "the questions", strings.Join(heard, " "), "Why? Sure?")
}
