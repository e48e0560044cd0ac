package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/demo/modelsim"
	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/demo/slacksim/blockkit"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

// scribe is a hosted agent on the real filesystem server. Its model writes
// what follows "write" to a file, and repeats whatever else it hears.
type scribe struct {
	options stack.Options
	file    string
}

func newScribe(t *testing.T, timeout string) scribe {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	file := filepath.Join(dir, "notes.txt")
	model := httptest.NewServer(modelsim.New(func(r modelsim.Request) modelsim.Turn {
		if _, content, ok := strings.Cut(r.Last().Content, "write "); ok && r.Last().Role == "user" {
			args := fmt.Sprintf(`{"path": %q, "content": %q}`, file, content)
			return modelsim.Turn{Text: "I will save that.", Calls: []modelsim.Call{{Name: "write_file", Args: args}}}
		}
		return modelsim.Turn{Text: "Heard: " + r.Last().Content}
	}))
	t.Cleanup(model.Close)
	return scribe{file: file, options: stack.Options{Config: stack.Defaults + fmt.Sprintf(`
rules: [{tools: write_file, risk: soft_write, timeout: %s}]
servers: {files: {command: [%q, %q]}}
agents:
  helper: {model: {provider: openai, name: scripted, base_url: %q}, servers: [files], users: [cy@example.com]}
`, timeout, testenv.NodeBin(t, "mcp-server-filesystem"), dir, model.URL)}}
}

func (sc scribe) start(t *testing.T, socket bool) *stack.Stack {
	sc.options.Socket = socket
	s := stack.Start(t, sc.options)
	s.Key = stack.HelperKey
	return s
}

func (sc scribe) written() string {
	content, _ := os.ReadFile(sc.file)
	return string(content)
}

func pending(s *stack.Stack) stack.Request {
	s.Eventually("the agent to ask", func() bool { return len(s.List("status=pending")) > 0 })
	return s.List("status=pending")[0]
}

func TestTheMainJob(t *testing.T) {
	t.Parallel()
	for _, socket := range []bool{false, true} {
		t.Run(fmt.Sprint("socket=", socket), func(t *testing.T) {
			t.Parallel()
			sc := newScribe(t, "1h")
			s := sc.start(t, socket)
			mention, err := s.Cy.Mention("#general", "write a draft")
			s.Check(err)
			r := pending(s)
			s.Contains(s.Card(r.ID).Text(), "helper", "write_file", "a draft", "I will save that.")
			link := s.Message("#general", slacksim.InThread(mention), slacksim.Says("write_file"))
			s.Contains(strings.Join(linksOf(link), " "), s.Get(r.ID).Permalink)
			equal(t, "the file before the decision", sc.written(), "")
			if reply := s.Claim(r.ID, "agent"); reply.Status == http.StatusOK {
				t.Error("an API key claimed the host's request")
			}

			s.Replicas[0].Restart()
			s.Edit(s.Ana, r.ID, "content", "the final text")
			s.Contains(s.Message("#general", slacksim.InThread(mention), slacksim.Says("Heard:")).Text(), "edit", "the final text")
			equal(t, "the file", sc.written(), "the final text")
			equal(t, "runs", len(s.Events(r.ID, "claimed")), 1)
			equal(t, "decided rows", len(s.Events(r.ID, "decided")), 1)
			equal(t, "requests", len(s.List("")), 1)
			s.Card(r.ID, stack.Closed, slacksim.Says("Succeeded"))

			_, err = s.Cy.Reply(mention, "thanks &amp; bye")
			s.Check(err)
			s.Message("#general", slacksim.InThread(mention), slacksim.Says("Heard: thanks & bye"))
			s.Lacks(s.Replicas[0].Log(), "draft", "final text")
		})
	}
}

func TestARejectionNeverCallsTheToolAndTypingIsNoDecision(t *testing.T) {
	t.Parallel()
	sc := newScribe(t, "1h")
	s := sc.start(t, false)
	dm, err := s.Cy.DM("write a draft")
	s.Check(err)
	r := pending(s)
	s.Card(r.ID)
	_, err = s.Cy.Reply(dm, "yes, approve")
	s.Check(err)
	s.Message(s.Cy.ID, slacksim.InThread(dm), slacksim.FromApp, slacksim.Says("decision"))
	equal(t, "status", s.Get(r.ID).Status, "pending")

	s.Answer(s.Ben, r.ID, "Reject", "Not today.")
	s.Message(s.Cy.ID, slacksim.InThread(dm), slacksim.Says("Heard:"))
	equal(t, "the file", sc.written(), "")
}

func TestATimeoutNeverResumesTheCallOfARunFromTheAPI(t *testing.T) {
	t.Parallel()
	sc := newScribe(t, "1s")
	s := sc.start(t, false)
	var run struct{ ID, Status, Output string }
	s.Call(http.MethodPost, "/v1/runs", `{"input": "write a draft", "channel": "#general"}`, &run)
	s.Eventually("the run to end", func() bool {
		s.Call(http.MethodGet, "/v1/runs/"+run.ID, "", &run)
		return run.Status == "succeeded"
	})
	s.Contains(strings.ToLower(run.Output), "nobody")
	root := s.Message("#general", slacksim.TopLevel)
	s.Message("#general", slacksim.InThread(root), slacksim.Says("Heard:"))
	equal(t, "status", s.List("")[0].Status, "expired")
	equal(t, "the file", sc.written(), "")
}

func TestOnlyAnAgentsUsersCanTalkToItAndARepeatedEventIsHeardOnce(t *testing.T) {
	t.Parallel()
	s := newScribe(t, "1h").start(t, false)
	mention, err := s.Cy.Mention("#general", "hello")
	s.Check(err)
	s.Message("#general", slacksim.InThread(mention), slacksim.Says("Heard: hello"))
	s.Check(s.Sim.Redeliver(s.Sim.Deliveries("app_mention")[0]).Err)

	_, err = s.Dot.Mention("#general", "write a draft")
	s.Check(err)
	s.Told(s.Dot, "not among the users")
	_, err = s.Dot.Reply(mention, "<@"+slacksim.BotUserID+"> write a draft")
	s.Check(err)
	s.Told(s.Dot, `not among the users of the agent "helper"`)

	_, err = s.Cy.Reply(mention, "that is all")
	s.Check(err)
	s.Message("#general", slacksim.Says("Heard: that is all"))
	equal(t, "the status and the answers", len(s.Sim.Messages("#general", slacksim.FromApp)), 3)
	equal(t, "requests", len(s.List("")), 0)
}

// linksOf returns what a message links to. With parse=none, a bare address in its top-level text is no link.
func linksOf(m slacksim.Message) []string {
	text, _ := json.Marshal([]map[string]any{{"type": "mrkdwn", "text": m.Fallback, "verbatim": m.Parse == "none"}})
	return append(blockkit.Links("", text), blockkit.Links("", m.Blocks)...)
}
