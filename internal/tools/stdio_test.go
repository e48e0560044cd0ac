package tools_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
	"github.com/gatepost-bot/gatepost/internal/tools"
)

// TestMain lets the test binary play a server, or a Gatepost that has one.
func TestMain(m *testing.M) {
	switch os.Getenv("ROLE") {
	case "server":
		serveStdio()
	case "noisy":
		serveNoisily()
	case "stubborn":
		serveStdio()
		time.Sleep(5 * time.Minute)
	case "broken":
		fmt.Fprintln(os.Stderr, "cannot log in with", os.Getenv("TOKEN"), "or", strings.TrimPrefix(os.Args[1], "--key="))
	case "gatepost":
		pool := tools.NewPool(func() map[string]config.Server { return map[string]config.Server{"it": self("stubborn")} }, slog.Default())
		if conn, err := pool.Connect(context.Background(), "it"); err == nil {
			fmt.Print(conn.Call(context.Background(), "pid", json.RawMessage(`{}`), "k").Text)
		}
	default:
		m.Run()
	}
}

func serveStdio() {
	server := mirror(reflectArgs)
	anything := json.RawMessage(`{"type":"object"}`)
	server.AddTool(&mcp.Tool{Name: "pid", InputSchema: anything}, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: strconv.Itoa(os.Getpid())}}}, nil
	})
	server.AddTool(&mcp.Tool{Name: "quit", InputSchema: anything}, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		panic(string(r.Params.Arguments))
	})
	_ = server.Run(context.Background(), &mcp.StdioTransport{})
}

func self(role string) config.Server {
	return config.Server{Command: []string{os.Args[0]}, Env: map[string]string{"ROLE": role}}
}

func awaitExit(t *testing.T, pid string) {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("needs /proc")
	}
	if _, err := strconv.Atoi(pid); err != nil {
		t.Fatalf("%q is no process id", pid)
	}
	testenv.Eventually(t, "the server to exit", func() bool {
		stat, err := os.ReadFile("/proc/" + pid + "/stat")
		return err != nil || strings.Contains(string(stat), ") Z ")
	})
}

func TestNumbersKeepTheirDigitsOverStdio(t *testing.T) { checkDigits(t, poolOf(t, self("server"))) }

func TestAServerThatDiesMidCallLeavesItUnknownAndIsRestarted(t *testing.T) {
	pool := poolOf(t, self("server"))
	if got := call(t, pool, "quit", `{"a":"private"}`); got.Outcome != tools.Unknown || strings.Contains(got.Text, "private") {
		t.Errorf("got %+v", got)
	}
	checkDigits(t, pool)
}

func TestAServerThatWillNotStartSaysWhyWithoutItsSecrets(t *testing.T) {
	server := self("broken")
	server.Env["TOKEN"], server.Command = "env-secret", append(server.Command, "--key=flag-secret")
	_, err := poolOf(t, server).Connect(t.Context(), "it")
	if err == nil || !strings.Contains(err.Error(), "cannot log in with [hidden] or [hidden]") {
		t.Errorf("got %v", err)
	}
	_, err = poolOf(t, config.Server{Command: []string{"no-such-program"}}).Connect(t.Context(), "it")
	if err == nil || !strings.Contains(err.Error(), "no-such-program") {
		t.Errorf("got %v", err)
	}
}

func TestThePoolFollowsTheConfig(t *testing.T) {
	servers := map[string]config.Server{"it": self("server")}
	pool := tools.NewPool(func() map[string]config.Server { return servers }, slog.New(slog.DiscardHandler))
	defer pool.Close()
	old := connect(t, pool)
	first := call(t, pool, "pid", `{}`).Text
	if again := call(t, pool, "pid", `{}`).Text; again != first {
		t.Errorf("an unchanged server was restarted: %s, then %s", first, again)
	}

	changed := self("server")
	changed.Env["NEW"] = "1"
	servers = map[string]config.Server{"it": changed}
	if second := call(t, pool, "pid", `{}`).Text; second == first {
		t.Error("a changed server was not restarted")
	}
	if got := old.Call(t.Context(), "pid", json.RawMessage(`{}`), "k"); got.Outcome != tools.NotRun {
		t.Errorf("a retired connection gave %+v", got)
	}
	servers = nil
	if _, err := pool.Connect(t.Context(), "it"); err == nil {
		t.Error("a removed server still connects")
	}
	awaitExit(t, first)
}

func TestCloseEndsAServerThatIgnoresTheEndOfItsInput(t *testing.T) {
	if testing.Short() {
		t.Skip("waits until the server is signalled")
	}
	pool := poolOf(t, self("stubborn"))
	pid := call(t, pool, "pid", `{}`).Text
	pool.Close()
	if _, err := pool.Connect(t.Context(), "it"); err == nil {
		t.Error("a closed pool still connects")
	}
	awaitExit(t, pid)
}

func TestAServerDiesWithGatepost(t *testing.T) {
	gatepost := exec.Command(os.Args[0])
	gatepost.Env = []string{"ROLE=gatepost"}
	pid, err := gatepost.Output()
	if err != nil {
		t.Fatal(err)
	}
	awaitExit(t, string(pid))
}

func TestARealServerInheritsNoSecrets(t *testing.T) {
	t.Setenv("GATEPOST_SLACK_BOT_TOKEN", "xoxb-FAKE")
	t.Setenv("OPENAI_API_KEY", "sk-FAKE")
	pool := poolOf(t, config.Server{Command: []string{testenv.NodeBin(t, "mcp-server-everything")}, Env: map[string]string{"OWN": "yes"}})
	got := call(t, pool, "get-env", `{}`)
	var env map[string]string
	if err := json.Unmarshal([]byte(got.Text), &env); err != nil || env["OWN"] != "yes" || env["PATH"] == "" || strings.Contains(got.Text, "FAKE") {
		t.Errorf("got %+v (%v)", got, err)
	}
	if got := call(t, pool, "get-tiny-image", `{}`); !strings.Contains(got.Text, "[An image (image/png), left out]") {
		t.Errorf("got %+v", got)
	}
}

func TestARealServersErrorIsAFailure(t *testing.T) {
	dir := t.TempDir()
	pool := poolOf(t, config.Server{Command: []string{testenv.NodeBin(t, "mcp-server-filesystem"), dir}})
	got := call(t, pool, "read_text_file", fmt.Sprintf(`{"path":%q}`, filepath.Join(dir, "missing")))
	if got.Outcome != tools.Failed || !strings.Contains(got.Text, "ENOENT") {
		t.Errorf("got %+v", got)
	}
}
