package gateway_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

const allowAll = stack.Defaults + `rules: [{name: all, tools: ["*"], action: allow, risk: soft_write}]` + "\n"

// nodeAgent is a run of testdata/agent.mjs.
type nodeAgent struct {
	*stack.Stack
	process   *exec.Cmd
	seen, log stack.Output
}

// startNodeAgent plays a scene against a URL or a command.
func startNodeAgent(s *stack.Stack, scene, file string, target ...string) *nodeAgent {
	a := &nodeAgent{Stack: s}
	script, packages := filepath.Join(testenv.Root(), "e2e/gateway/testdata/agent.mjs"), filepath.Join(testenv.Root(), "internal/testkit/testenv/package.json")
	a.process = exec.CommandContext(s.T.Context(), "node", slices.Concat([]string{script, packages, scene}, target)...)
	a.process.Env = []string{"PATH=" + os.Getenv("PATH"), "GATEPOST_URL=" + s.URL, "GATEPOST_API_KEY=" + s.Key, "FILE=" + file}
	a.process.Dir, a.process.Stdout, a.process.Stderr, a.process.WaitDelay = s.Dir, &a.seen, &a.log, time.Second
	s.Check(a.process.Start())
	return a
}

func (a *nodeAgent) finish() string {
	a.T.Helper()
	defer time.AfterFunc(2*time.Minute, func() { _ = a.process.Process.Kill() }).Stop()
	if err := a.process.Wait(); err != nil {
		a.T.Fatalf("the agent failed: %v\n%s%s", err, a.seen.String(), a.log.String())
	}
	return a.seen.String()
}

// Both forms run at once, because the test lasts for as long as the default wait.
func TestTheTypeScriptClientOutwaitsItsDefaultTimeout(t *testing.T) {
	t.Parallel()
	server, dir := testenv.NodeBin(t, "mcp-server-filesystem"), t.TempDir()
	s := stack.Start(t, stack.Options{Config: stack.Defaults + fmt.Sprintf(`
rules: [{name: reads, tools: ["read_*"], risk: read_only}]
servers: {files: {command: [%q, %q]}}
agents: {billing: {servers: [files]}}`, server, dir)})
	agents := []*nodeAgent{
		startNodeAgent(s, "write", filepath.Join(dir, "stdio.txt"), stack.Binary(t), "mcp", "--", server, dir),
		startNodeAgent(s, "write", filepath.Join(dir, "http.txt"), s.URL+"/mcp"),
	}
	s.Eventually("both to ask", func() bool { return len(s.List("")) == 2 })
	for _, a := range agents {
		s.Eventually("the answer that it is pending", func() bool { return strings.Contains(a.seen.String(), "pending") })
	}
	if written, _ := os.ReadDir(dir); len(written) > 0 {
		t.Fatalf("written without approval: %v", written)
	}
	for _, r := range s.List("") {
		s.Edit(s.Ana, r.ID, "content", "final")
	}
	for _, a := range agents {
		s.Contains(a.finish(), "A person edited", "The call succeeded", "Successfully wrote", `read: {"content":[{"type":"text","text":"final"}]`)
	}
	if requests := len(s.List("")); requests != 4 {
		t.Errorf("%d requests, want one write and one read for each form", requests)
	}
}

func TestTheEverythingServerLooksTheSameThroughTheGateway(t *testing.T) {
	t.Parallel()
	server := testenv.NodeBin(t, "mcp-server-everything")
	s := stack.Start(t, stack.Options{Config: allowAll + fmt.Sprintf("servers: {all: {command: [%q]}}\nagents: {billing: {servers: [all]}}", server)})
	direct := startNodeAgent(s, "tour", "", server).finish()
	s.Contains(direct, "Lyon", "A scripted thought.", `progress: {"progress":1,"total":2}`, "resources/list_changed")
	for form, target := range map[string][]string{"stdio": {stack.Binary(t), "mcp", "--", server}, "http": {s.URL + "/mcp"}} {
		if gated := startNodeAgent(s, "tour", "", target...).finish(); gated != direct {
			t.Errorf("over %s the agent saw:\n%s\nbut directly:\n%s", form, gated, direct)
		}
	}
	if requests := len(s.List("")); requests != 10 {
		t.Errorf("%d requests, want one for each of five calls in each form", requests)
	}
}
