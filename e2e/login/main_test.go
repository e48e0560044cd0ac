// Package login tests who is asking: personal keys, OIDC tokens and aliases.
package login

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

// TestMain lets the test binary also be a stdio server.
func TestMain(m *testing.M) {
	if os.Args[len(os.Args)-1] == "shop" {
		_ = shop().Run(context.Background(), &mcp.StdioTransport{})
		return
	}
	stack.Main(m)
}

func shop() *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "shop", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "refund"}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "Refunded."}}}, nil, nil
	})
	return server
}

// team lets Cy and Dot log in as billing, which also has an API key. Each decides their own agent's calls.
const team = stack.Defaults + `
admins: [U0BEN]
aliases: {OctoCat: cy@example.com}
rules:
  - {name: reads, tools: [look], risk: read_only}
  - {name: mine, tools: ["*"], approvers: [requester], grant_for: 1h}
agents:
  billing:
    users: [U0CY, dot@example.com]
`

func expect[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

// with returns the installation as the bearer of another key sees it.
func with(s *stack.Stack, key string) *stack.Stack {
	bearer := *s
	bearer.Key = key
	return &bearer
}

type pendingLogin struct{ Code, Secret string }

func begin(s *stack.Stack, agent string) (login pendingLogin) {
	s.T.Helper()
	with(s, "").Call(http.MethodPost, "/v1/login", fmt.Sprintf(`{"agent": %q, "machine": "laptop"}`, agent), &login)
	return login
}

// press clicks a button of a command's answer, and returns the private answer to that.
func press(s *stack.Stack, person *slacksim.Person, on slacksim.Message, label string) string {
	s.T.Helper()
	before := len(person.Ephemerals())
	s.Check(person.Click(on, label))
	s.Eventually("the answer to "+label, func() bool { return len(person.Ephemerals()) > before })
	return person.Ephemerals()[before].Text()
}

// logIn returns the installation as a person's new key sees it.
func logIn(s *stack.Stack, person *slacksim.Person) *stack.Stack {
	s.T.Helper()
	login := begin(s, "")
	s.Contains(press(s, person, s.Slash(person, "/gatepost login "+login.Code), "Confirm"), "You are logged in")
	return with(s, login.Secret)
}

// probe makes a harmless call, and waits out a 503 as the SDKs do.
func probe(s *stack.Stack) (reply stack.Reply) {
	s.T.Helper()
	s.Eventually("an answer", func() bool {
		reply = s.Send(http.MethodGet, "/v1/requests", "")
		return reply.Status != http.StatusServiceUnavailable
	})
	return reply
}

func works(s *stack.Stack) {
	s.T.Helper()
	if reply := probe(s); reply.Status != http.StatusOK {
		s.T.Fatalf("the credential is refused: %d %s", reply.Status, reply.Body)
	}
}

func refused(s *stack.Stack, why string) {
	s.T.Helper()
	reply := probe(s)
	if reply.Status != http.StatusUnauthorized {
		s.T.Fatalf("the credential got %d %s", reply.Status, reply.Body)
	}
	s.Contains(reply.Body, why)
}

type asker struct {
	Agent     string `json:"agent"`
	Requester string `json:"requester"`
	Verified  bool   `json:"requester_verified"`
}

func askerOf(s *stack.Stack, id string) (who asker) {
	s.T.Helper()
	s.Call(http.MethodGet, "/v1/requests/"+id, "", &who)
	return who
}

func awaitPending(s *stack.Stack) (r stack.Request) {
	s.T.Helper()
	s.Eventually("a pending request", func() bool {
		for _, r = range s.List("status=pending") {
			return true
		}
		return false
	})
	return r
}

// auditLog is the whole record, once it has been verified.
func auditLog(s *stack.Stack) string {
	s.T.Helper()
	if stdout, stderr, status := s.Run("audit", "verify"); status != 0 {
		s.T.Fatalf("audit verify: %d\n%s%s", status, stdout, stderr)
	}
	stdout, _, _ := s.Run("audit", "export", "--format", "csv")
	return stdout
}

// laptop is a user's machine, which has none of the service's settings.
type laptop struct {
	*stack.Stack
	home, project string
}

func newLaptop(s *stack.Stack) laptop { return laptop{s, s.T.TempDir(), s.T.TempDir()} }

func (l laptop) command(env []string, args ...string) *exec.Cmd {
	command := exec.Command(stack.Binary(l.T), args...)
	command.Dir, command.Env = l.project, append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + l.home}, env...)
	return command
}

func (l laptop) run(env []string, args ...string) (output string, status int) {
	command := l.command(env, args...)
	text, _ := command.CombinedOutput()
	return string(text), command.ProcessState.ExitCode()
}

func (l laptop) keyFile() string {
	return filepath.Join(l.home, ".config", "gatepost", "credentials.json")
}

// bearer is the installation as the laptop's stored key sees it.
func (l laptop) bearer() *stack.Stack {
	l.T.Helper()
	var file struct{ Keys []struct{ Secret string } }
	data, err := os.ReadFile(l.keyFile())
	l.Check(err)
	l.Check(json.Unmarshal(data, &file))
	return with(l.Stack, file.Keys[0].Secret)
}

var loginLine = regexp.MustCompile(`/gatepost login \S+\n`)

// login runs the command, types its line in Slack, and presses a button. It returns what Slack and the command said.
func (l laptop) login(person *slacksim.Person, button string, args ...string) (prompt, printed string) {
	l.T.Helper()
	var output stack.Output
	command := l.command(nil, append([]string{"login"}, args...)...)
	command.Stdout, command.Stderr = &output, &output
	l.Check(command.Start())
	l.T.Cleanup(func() { _ = command.Process.Kill() })
	l.Eventually("the code", func() bool { return loginLine.MatchString(output.String()) })
	line := loginLine.FindString(output.String())
	asked := l.Slash(person, line[:len(line)-1])
	press(l.Stack, person, asked, button)
	_ = command.Wait() // the caller reads what it printed
	return asked.Text(), output.String()
}
