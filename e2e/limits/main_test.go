// Package limits tests the real binary at its limits: of size, of memory, of
// connections, of time at shutdown, and of what it may write to a log.
package limits

import (
	"bufio"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

func TestMain(m *testing.M) { stack.Main(m) }

const (
	kib = 1 << 10
	mib = 1 << 20
)

// lookups lets get_* run at once. Further rules may be appended.
const lookups = stack.Defaults + `
rules:
  - {tools: ["get_*"], risk: read_only}
`

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// replica is a `gatepost serve` whose process can be limited and measured.
type replica struct {
	*stack.Stack
	process *os.Process
	log     stack.Output
	exit    chan int
}

// serve starts a replica, under the limit that these arguments of ulimit set, if any.
func serve(t *testing.T, ulimit string, options stack.Options) *replica {
	t.Helper()
	r := &replica{Stack: stack.Prepare(t, options), exit: make(chan int, 1)}
	address, command := testenv.FreeAddr(t), r.Command("serve")
	if ulimit != "" {
		limited := exec.Command(testenv.Program(t, "sh"), "-c", "ulimit "+ulimit+` && exec "$0" serve`, command.Path)
		limited.Dir, limited.Env, command = command.Dir, command.Env, limited
	}
	command.Env, command.Stderr = append(command.Env, "GATEPOST_LISTEN="+address), &r.log
	r.Check(command.Start())
	r.process = command.Process
	go func() {
		_ = command.Wait()
		r.exit <- command.ProcessState.ExitCode()
		close(r.exit)
	}()
	t.Cleanup(func() {
		_ = r.process.Kill()
		<-r.exit
		r.CheckNoCrash(r.log.String())
		r.Lacks(r.log.String(), "too many open files", "out of memory")
		if log := r.log.String(); t.Failed() {
			t.Logf("the log ends:\n%s", log[max(len(log)-4*kib, 0):])
		}
	})
	r.Eventually("the replica to serve", func() bool { return strings.Contains(r.log.String(), "serving") || len(r.exit) > 0 })
	r.Use(&stack.Replica{URL: "http://" + address})
	return r
}

// serveCapped starts a replica to which Linux refuses more than 768 MiB of data.
func serveCapped(t *testing.T, options stack.Options) *replica {
	t.Helper()
	options.Env = append(options.Env, "GOMAXPROCS=2") // each thread's stack counts against the cap
	return serve(t, fmt.Sprint("-d ", 768*mib/kib), options)
}

// as returns the installation as another agent uses it.
func as(s *stack.Stack, key string) *stack.Stack {
	other := *s
	other.Key = key
	return &other
}

func post(s *stack.Stack, path, body string) stack.Reply {
	return s.Send(http.MethodPost, path, body, "Idempotency-Key", rand.Text())
}

// cycle takes a call through its card, a click, a claim and a result.
func cycle(s *stack.Stack) {
	s.T.Helper()
	id := s.Ask("refund", `{"cents": 40}`).ID
	s.Click(s.Ana, id, "Approve")
	equal(s.T, "the claim's answer", s.Claim(id, "worker").Status, http.StatusOK)
	equal(s.T, "the result's answer", s.Report(id, "worker", true).Status, http.StatusOK)
}

// figure finds the number that follows a name at the start of a line.
func figure(t testing.TB, text, name string) int {
	t.Helper()
	found := regexp.MustCompile(`(?m)^` + name + `\s+(\S+)`).FindStringSubmatch(text)
	if found == nil {
		t.Fatalf("there is no %s in:\n%.500s", name, text)
	}
	number, _ := strconv.ParseFloat(found[1], 64)
	return int(number)
}

func (r *replica) metric(name string) int {
	r.T.Helper()
	return figure(r.T, r.Send(http.MethodGet, "/metrics", "").Body, name)
}

// peakBelow checks the most memory that the process has ever held, where the system tells.
func (r *replica) peakBelow(limit int, after string) {
	r.T.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", r.process.Pid))
	if err != nil {
		return
	}
	peak := figure(r.T, string(status), "VmHWM:") * kib
	if r.T.Logf("the peak after %s: %d MiB", after, peak/mib); peak > limit {
		r.T.Errorf("that is over %d MiB", limit/mib)
	}
}

// wire is a connection on which a test writes HTTP itself, at its own pace.
type wire struct{ net.Conn }

func dial(s *stack.Stack, text string) wire {
	s.T.Helper()
	conn, err := net.Dial("tcp", strings.TrimPrefix(s.URL, "http://"))
	s.Check(err)
	s.T.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(testenv.WaitLimit))
	_, _ = io.WriteString(conn, text) // the answer, or its absence, tells
	return wire{conn}
}

// head starts a request that has the agent's key, and a Slack signature that is fresh but wrong.
func head(s *stack.Stack, route string, headers ...string) string {
	return strings.Join(append([]string{
		route + " HTTP/1.1", "Host: gatepost", "Authorization: Bearer " + s.Key, "Idempotency-Key: " + rand.Text(),
		"X-Slack-Signature: v0=" + strings.Repeat("0", 64), fmt.Sprint("X-Slack-Request-Timestamp: ", time.Now().Unix()),
	}, headers...), "\r\n") + "\r\n\r\n"
}

func length(bytes int) string { return fmt.Sprint("Content-Length: ", bytes) }

// reply reads an answer. Its Status is 0 if none came.
func (w wire) reply() stack.Reply {
	response, err := http.ReadResponse(bufio.NewReader(w), nil)
	if err != nil {
		return stack.Reply{Body: err.Error()}
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return stack.Reply{Status: response.StatusCode, Header: response.Header, Body: string(body)}
}

// object is a JSON object of exactly this many bytes.
func object(bytes int) string { return `{"a":"` + strings.Repeat("x", bytes-len(`{"a":""}`)) + `"}` }
