// Package requests tests reserved tools, preconditions, undos and origins through the real binary.
package requests

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

func TestMain(m *testing.M) { stack.Main(m) }

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// details are the fields of a request that only these tests read.
type details struct {
	Undoes     string
	UndoID     string `json:"undo_id"`
	PolicyHash string `json:"policy_hash"`
	Origin     struct {
		Model            string
		InstructionsHash string `json:"instructions_hash"`
		Chain            []string
	}
}

func detailsOf(s *stack.Stack, id string) (d details) {
	s.T.Helper()
	s.Call(http.MethodGet, "/v1/requests/"+id, "", &d)
	return d
}

func labels(m slacksim.Message) string {
	var all []string
	for _, button := range m.Buttons() {
		all = append(all, button.Label)
	}
	return strings.Join(all, ", ")
}

// run claims a request as its agent, and reports that it succeeded with an output.
func run(s *stack.Stack, id, output string) {
	s.T.Helper()
	var ignored any
	s.Call(http.MethodPost, "/v1/requests/"+id+"/claim", `{"claimant": "worker"}`, &ignored)
	s.Call(http.MethodPost, "/v1/requests/"+id+"/result", fmt.Sprintf(`{"claimant": "worker", "ok": true, "output": %s}`, output), &ignored)
}

// pending waits for the agent's newest request for a tool that waits for a person.
func pending(s *stack.Stack, tool string) (found stack.Request) {
	s.T.Helper()
	s.Eventually("a request for "+tool, func() bool {
		for _, found = range s.List("status=pending") {
			if found.Tool == tool {
				return true
			}
		}
		return false
	})
	return found
}
