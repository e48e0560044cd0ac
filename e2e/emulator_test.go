package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/demo/slacksim/blockkit"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

const emulatorSeed = `
slack:
  team: {name: Example, domain: example}
  strict_scopes: true
  users: [{name: app, email: app@example.com}, {name: ana, real_name: Ana Example, email: ana@example.com}, {name: dot, email: dot@example.com}]
  channels: [{name: approvals}]
  tokens:
    - token: xoxb-test
      user: app
      scopes: [chat:write, channels:read, channels:history, channels:join, groups:read, im:write, users:read, users:read.email]
`

// emulator is Vercel's emulation of Slack's Web API, which shares nothing with
// our stand-in. It sends no clicks, so the test signs its own.
type emulator struct {
	t   *testing.T
	url string

	mu       sync.Mutex
	answered map[string]bool // the methods that accepted a call from Gatepost
}

func startEmulator(t *testing.T) *emulator {
	addr, seed := testenv.FreeAddr(t), filepath.Join(t.TempDir(), "seed.yaml")
	_, port, _ := net.SplitHostPort(addr)
	process := exec.Command(testenv.Node24(t), testenv.NodeBin(t, "emulate"), "start", "--service", "slack",
		"--host", "127.0.0.1", "--port", port, "--base-url", "http://"+addr, "--seed", seed)
	process.Env = append(os.Environ(), "DO_NOT_TRACK=1")
	if err := os.WriteFile(seed, []byte(emulatorSeed), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := process.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = process.Process.Kill(); _ = process.Wait() })
	e := &emulator{t: t, url: "http://" + addr, answered: map[string]bool{}}
	testenv.Eventually(t, "the emulator", func() bool { return e.call("auth.test").OK })
	return e
}

type emulated struct {
	OK        bool
	Error     string
	TeamID    string `json:"team_id"`
	TriggerID string `json:"trigger_id"`
	User      json.RawMessage
	Channels  []struct{ ID, Name string }
	Messages  []struct{ Blocks json.RawMessage }
}

func (e *emulator) relay(method, contentType, body string) (reply stack.Reply, answer emulated) {
	// The emulator reads the token only from this header, where Slack also takes it from the form.
	reply = (&stack.Stack{Key: "xoxb-test"}).Send(http.MethodPost, e.url+"/api/"+method, body, "Content-Type", contentType)
	_ = json.Unmarshal([]byte(reply.Body), &answer)
	return reply, answer
}

func (e *emulator) call(method string, fields ...string) emulated {
	_, answer := e.relay(method, "application/x-www-form-urlencoded", strings.Join(fields, "&"))
	return answer
}

func (e *emulator) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	method := strings.TrimPrefix(r.URL.Path, "/")
	body, _ := io.ReadAll(r.Body)
	reply, answer := e.relay(method, r.Header.Get("Content-Type"), string(body))
	if !answer.OK {
		e.t.Errorf("%s: %d %s", method, reply.Status, reply.Body)
	}
	e.mu.Lock()
	e.answered[method] = answer.OK
	e.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(w, reply.Body)
}

func (e *emulator) awaitCalls(methods ...string) {
	testenv.Eventually(e.t, fmt.Sprint(methods), func() bool {
		e.mu.Lock()
		defer e.mu.Unlock()
		return !slices.ContainsFunc(methods, func(method string) bool { return !e.answered[method] })
	})
}

func (e *emulator) userID(email string) string {
	var user struct{ ID string }
	_ = json.Unmarshal(e.call("users.lookupByEmail", "email="+email).User, &user)
	return user.ID
}

func TestAnIndependentEmulatorAcceptsOurWebAPICalls(t *testing.T) {
	t.Parallel()
	e := startEmulator(t)
	front := httptest.NewServer(e)
	t.Cleanup(front.Close)
	channels := e.call("conversations.list").Channels
	channel := channels[slices.IndexFunc(channels, func(c struct{ ID, Name string }) bool { return c.Name == "approvals" })].ID
	team, ana, dot := e.call("auth.test").TeamID, e.userID("ana@example.com"), e.userID("dot@example.com")
	s := stack.Start(t, stack.Options{
		Config: `defaults: {channel: ` + channel + `, approvers: [ana@example.com], remind: [1s]}`,
		Env:    []string{"GATEPOST_SLACK_API_URL=" + front.URL, "GATEPOST_SLACK_BOT_TOKEN=xoxb-test"},
	})
	deliver := func(route, body string) {
		now := strconv.FormatInt(time.Now().Unix(), 10)
		reply := s.Send(http.MethodPost, "/slack/"+route, body,
			"X-Slack-Request-Timestamp", now, "X-Slack-Signature", slacksim.Sign(s.Sim.SigningSecret(), now, body))
		equal(t, "the acknowledgement", reply.Status, http.StatusOK)
	}
	card := func() slacksim.Message {
		messages := e.call("conversations.history", "channel="+channel).Messages
		return slacksim.Message{Blocks: messages[0].Blocks}
	}
	click := func(user string, button blockkit.Button) {
		deliver("interactions", "payload="+url.QueryEscape(fmt.Sprintf(
			`{"type": "block_actions", "team": {"id": %q}, "user": {"id": %q}, "trigger_id": %q, "container": {"channel_id": %q}, "actions": [{"action_id": %q, "value": %q}]}`,
			team, user, e.call("views.generateTriggerId", "user_id="+user).TriggerID, channel, button.ActionID, button.Value)))
	}

	r := s.Ask("refund", `{"amount":80}`, `"requester": "dot@example.com"`)
	s.Eventually("the card", func() bool { return s.Get(r.ID).Permalink != "" })
	approve, _ := card().Button("Approve")
	edit, _ := card().Button("Edit")
	click(dot, approve)
	click(ana, edit)
	deliver("events", fmt.Sprintf(`{"type": "event_callback", "team_id": %q, "event": {"type": "app_home_opened", "tab": "home", "user": %q}}`, team, ana))
	s.Eventually("the reminder", func() bool { return len(s.Events(r.ID, "reminded")) == 1 })
	e.awaitCalls("users.info", "users.lookupByEmail", "chat.postMessage", "chat.postEphemeral", "views.open", "views.publish")
	click(ana, approve)
	mustRun(t, s, r.ID, `{"amount":80}`)
	s.Eventually("the card to close", func() bool { return strings.Contains(card().Text(), "Succeeded") })
}
