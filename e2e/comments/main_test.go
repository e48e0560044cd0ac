// Package comments tests the questions that approvers ask under a card, and their answers.
package comments

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

func TestMain(m *testing.M) { stack.Main(m) }

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// commentsAt reads a request at a path, and gives its comments as lines of "by (question): text".
func commentsAt(s *stack.Stack, path string) string {
	s.T.Helper()
	var r struct {
		Comments []struct{ By, Text, Question string }
	}
	s.Call(http.MethodGet, "/v1/requests/"+path, "", &r)
	var lines []string
	for _, c := range r.Comments {
		lines = append(lines, strings.Replace(fmt.Sprintf("%s (%s): %s", c.By, c.Question, c.Text), " ()", "", 1))
	}
	return strings.Join(lines, "\n")
}

func say(s *stack.Stack, person *slacksim.Person, under slacksim.Message, text string) {
	s.T.Helper()
	_, err := person.Reply(under, text)
	s.Check(err)
}

func reply(s *stack.Stack, id, text string) stack.Reply {
	body, _ := json.Marshal(map[string]string{"text": text})
	return s.Send(http.MethodPost, "/v1/requests/"+id+"/comments", string(body))
}

// inThread picks the app's messages in the thread of a message, that say a text.
func inThread(of slacksim.Message, text string) slacksim.Filter {
	return func(m slacksim.Message) bool {
		return m.User == slacksim.BotUserID && m.ThreadTS != "" && (m.ThreadTS == of.TS || m.ThreadTS == of.ThreadTS) && slacksim.Says(text)(m)
	}
}
