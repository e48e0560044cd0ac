// Package doortest takes one refund through a door, which is any way in which an
// outside agent reaches the gate, and checks that every door behaves alike.
package doortest

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

// Door is an agent, as a program, that wants to refund 80 on the order A-1042.
//
// The program gets GATEPOST_URL, GATEPOST_API_KEY, LEDGER, CALL_ID and STATE_DIR.
// Its refund appends the line "A-1042 AMOUNT" to the file LEDGER. Programs with
// one CALL_ID are the same call, resumed twice, and share a STATE_DIR. It prints
// what its model was told, and ends when the call has ended or the service
// cannot be reached.
type Door struct {
	// Command returns a new process for each start. Its Env is added to the above.
	Command func(s *stack.Stack) *exec.Cmd
	// Config is appended to the service's gatepost.yaml, after defaults.
	Config func(ledger string) string
	// Edit names an input of the Edit form and the text that makes the amount 45.
	// It defaults to "amount" and "45".
	Edit func(s *stack.Stack, r stack.Request) (label, text string)
}

// Run checks approval, edit, rejection, expiry, an outage, and two processes that resume one approval.
func Run(t *testing.T, door Door) {
	t.Parallel()
	for name, run := range map[string]func(*trial){
		"approve": (*trial).approve, "edit": (*trial).edit, "reject": (*trial).reject,
		"expire": (*trial).expire, "service down": (*trial).serviceDown, "resumed twice": (*trial).resumedTwice,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			run(newTrial(t, door, name == "expire"))
		})
	}
}

// A trial is one case of Run, on an installation of its own.
type trial struct {
	*stack.Stack
	door        Door
	url, ledger string
}

func newTrial(t *testing.T, door Door, expiresSoon bool) *trial {
	ledger, config := filepath.Join(t.TempDir(), "ledger"), stack.Defaults
	if expiresSoon {
		config = strings.Replace(config, "}", ", timeout: 1s}", 1)
	}
	if door.Config != nil {
		config += door.Config(ledger)
	}
	s := stack.Start(t, stack.Options{Config: config})
	return &trial{Stack: s, door: door, url: s.URL, ledger: ledger}
}

// start starts the agent, and returns a function that waits for its end and gives its output.
func (s *trial) start() (finish func() string) {
	command := s.door.Command(s.Stack)
	command.Env = slices.Concat([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.Dir}, command.Env, []string{
		"GATEPOST_URL=" + s.url, "GATEPOST_API_KEY=" + s.Key, "LEDGER=" + s.ledger, "CALL_ID=call-1", "STATE_DIR=" + s.Dir,
		"DO_NOT_TRACK=1", "LANGSMITH_TRACING=false", "OPENAI_AGENTS_DISABLE_TRACING=1",
	})
	return s.Spawn(command)
}

// awaitRequest waits for the agent's request, and checks that nothing has run.
func (s *trial) awaitRequest() stack.Request {
	s.Eventually("the agent to ask", func() bool { return len(s.List("")) > 0 })
	s.wantLedger("")
	return s.List("")[0]
}

func (s *trial) wantLedger(want string) {
	s.T.Helper()
	if got, _ := os.ReadFile(s.ledger); string(got) != want {
		s.T.Errorf("the ledger reads %q, want %q", got, want)
	}
}

// wantOneRun checks that there was one request, which was claimed once and reported.
func (s *trial) wantOneRun(r stack.Request, line string) {
	s.T.Helper()
	s.Await(r.ID, "succeeded")
	s.wantLedger(line + "\n")
	if requests, claims := len(s.List("")), len(s.Events(r.ID, "claimed")); requests != 1 || claims != 1 {
		s.T.Errorf("%d requests and %d claims, want one of each", requests, claims)
	}
}

func (s *trial) approve() {
	finish := s.start()
	r := s.awaitRequest()
	s.Click(s.Ana, r.ID, "Approve")
	finish()
	s.wantOneRun(r, "A-1042 80")
}

func (s *trial) edit() {
	finish := s.start()
	r := s.awaitRequest()
	label, text := "amount", "45"
	if s.door.Edit != nil {
		label, text = s.door.Edit(s.Stack, r)
	}
	s.Edit(s.Ana, r.ID, label, text)
	s.Contains(finish(), "45")
	s.wantOneRun(r, "A-1042 45")
}

func (s *trial) reject() {
	finish := s.start()
	s.Answer(s.Ana, s.awaitRequest().ID, "Reject", "Outside the return window.")
	s.Contains(finish(), "Outside the return window.")
	s.wantLedger("")
}

func (s *trial) expire() {
	s.Contains(strings.ToLower(s.start()()), "expired")
	s.Await(s.awaitRequest().ID, "expired")
}

func (s *trial) serviceDown() {
	s.url = "http://" + testenv.FreeAddr(s.T)
	if output := s.start()(); !strings.Contains(output, "reach") {
		s.T.Errorf("the agent was not told that Gatepost cannot be reached:\n%s", output)
	}
	s.wantLedger("")
}

func (s *trial) resumedTwice() {
	first := s.start()
	r := s.awaitRequest()
	joined := s.watchNextAgent()
	second := s.start()
	s.Eventually("the second process to find the request", joined)
	s.Click(s.Ana, r.ID, "Approve")
	first()
	second()
	s.wantOneRun(r, "A-1042 80")
}

// watchNextAgent puts a relay before the service, and returns a function that
// reports whether an agent has made or read a request through it.
func (s *trial) watchNextAgent() (joined func() bool) {
	target, err := url.Parse(s.URL)
	s.Check(err)
	var seen atomic.Bool
	relay := httputil.NewSingleHostReverseProxy(target)
	relay.FlushInterval = -1
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		request.Body = io.NopCloser(bytes.NewReader(body))
		if request.URL.Query().Has("wait") || bytes.Contains(body, []byte(`"tools/call"`)) {
			time.AfterFunc(500*time.Millisecond, func() { seen.Store(true) }) // these answer only after the decision
		}
		relay.ServeHTTP(w, request)
		if strings.HasPrefix(request.URL.Path, "/v1/requests") {
			seen.Store(true)
		}
	}))
	s.T.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	s.url = server.URL
	return seen.Load
}
