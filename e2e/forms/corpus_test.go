// Package forms tests the Edit form with the real binary.
package forms

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/corpustest"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

func TestMain(m *testing.M) { stack.Main(m) }

func claimedArgs(s *stack.Stack, id string) string {
	s.T.Helper()
	var claim struct{ Args json.RawMessage }
	s.Call(http.MethodPost, "/v1/requests/"+id+"/claim", `{"claimant":"a","release":true}`, &claim)
	return string(claim.Args)
}

func TestRealToolsPassThroughCardFormAndClaim(t *testing.T) {
	tools := corpustest.Tools(t)
	s := stack.Start(t, stack.Options{Config: `defaults: {channel: C0APPROVALS, approvers: [U0ANA], notify: none}`})
	for _, tool := range tools {
		id := s.Ask(tool.Name, string(tool.All), fmt.Sprintf(`"schema": %s`, tool.Schema)).ID
		s.Check(s.Ana.Click(s.Message("C0APPROVALS", func(m slacksim.Message) bool { return bytes.Contains(m.Blocks, []byte(id)) }), "Edit"))
		s.Modal(s.Ana)
		if problems := s.Submit(s.Ana); len(problems) > 0 {
			t.Fatalf("%s: %v", tool.Name, problems)
		}
		if got := claimedArgs(s, id); got != string(tool.All) {
			t.Errorf("%s was asked with %s, and claimed with %s", tool.Name, tool.All, got)
		}
	}
}
