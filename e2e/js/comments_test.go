package js

import (
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
)

func TestAQuestionIsAnsweredAndAFailingHandlerEndsNoWait(t *testing.T) {
	s := service(t)
	finish := start(s, agent(t, "answering"))
	id := asked(s).ID
	s.Question(s.Ana, id, "Why?")
	s.Message("C0APPROVALS", slacksim.Says("refund answers U0ANA"))
	s.Question(s.Ana, id, "Sure?")
	s.Eventually("the question to be read", func() bool {
		return strings.Contains(s.Send("GET", "/v1/requests/"+id, "").Body, `"question":"read"`)
	})
	s.Click(s.Ana, id, "Approve")
	output := finish()
	s.Contains(output, "heard Why?", "heard Sure?", "was not answered: no model", "refunded 80")
}
