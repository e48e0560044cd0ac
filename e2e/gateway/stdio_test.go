package gateway_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

func TestAnApprovalDoesNotCarryOverToAnotherWrappedServer(t *testing.T) {
	t.Parallel()
	staging := newWorld(t, true)
	production := &world{Stack: staging.Stack, shop: t.TempDir(), stdio: true}
	staging.connect(hasty).call(refund)
	staging.Click(staging.Ana, staging.request(1), "Approve")
	staging.Await(staging.request(1), "approved")
	production.Contains(production.connect(hasty).call(refund), "pending")
	production.want(2, 0)
}

func TestAnApprovalHoldsInANewTerminalButNotUnderOtherCredentials(t *testing.T) {
	t.Parallel()
	w := newWorld(t, true)
	// In each launch, # stands for its number.
	launch := func(n, settings string) string {
		w.env = strings.Fields(settings + strings.ReplaceAll(" CLAUDE_CODE_SESSION_ID=# CLAUDE_CODE_MESSAGING_TOKEN=# VSCODE_PID=# "+
			"TERM_SESSION_ID=# TMUX_PANE=# SSH_AUTH_SOCK=/tmp/# SHLVL=# OLDPWD=/# PATH=/bin:/tmp/fnm/#", "#", n))
		return w.connect(hasty).call(refund)
	}
	w.Contains(launch("1", "STRIPE_KEY=test STAGE=test"), "pending")
	w.Click(w.Ana, w.request(1), "Approve")
	w.Await(w.request(1), "approved")
	for _, settings := range []string{
		"STRIPE_KEY=live STAGE=test", "STRIPE_KEY=test STAGE=live", "STRIPE_KEY=test",
		"STRIPE_KEY=test STAGE=test AWS_PROFILE=live", "STRIPE_KEY=test STAGE=test CURSOR_API_KEY=live",
	} {
		w.Contains(launch("1", settings), "pending")
	}
	w.want(6, 0)
	w.Contains(launch("2", "STAGE=test STRIPE_KEY=test"), "Done.")
	w.want(6, 1)
}

func TestAToolOfANamelessServerIsNeverAReservedOne(t *testing.T) {
	t.Parallel()
	w := newWorld(t, true)
	w.Check(os.WriteFile(filepath.Join(w.shop, "name"), nil, 0o600))
	w.Contains(w.connect(hasty).call(`{"name":"review_output","arguments":{"output":"x"}}`), "pending")
	w.Contains(w.Send("GET", "/v1/requests/"+w.request(1), "").Body, `"server":"unnamed"`)
}

func TestAWrongKeyIsNamedAndRunsNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, true)
	w.Key = "a-wrong-secret"
	w.Contains(w.connect(hasty).call(`{"name":"get_order"}`), "has not run", "API key is not known")
	w.Lacks(w.read("wire"), "tools/call")
}

func TestTheCommandSaysWhatIsWrong(t *testing.T) {
	t.Parallel()
	const key = "GATEPOST_API_KEY=secret"
	for want, c := range map[string]struct{ env, args []string }{
		"after --":                {[]string{key}, nil},
		"API_KEY is not set":      {[]string{}, []string{"--", self()}},
		"on one line":             {[]string{key + "\nmore"}, []string{"--", self()}},
		"no password or query":    {[]string{key, "GATEPOST_URL=http://127.0.0.1:1/?a"}, []string{"--", self()}},
		"not a web address":       {[]string{key, "GATEPOST_URL=localhost:8080"}, []string{"--", self()}},
		"cannot be negative":      {[]string{key}, []string{"--wait=-1s", "--", self()}},
		"cannot start the server": {[]string{key}, []string{"--", "./no-such-server"}},
		"exited with status 2":    {[]string{key}, []string{"--", self(), "-no-such-flag"}},
	} {
		command := exec.Command(stack.Binary(t), append([]string{"mcp"}, c.args...)...)
		command.Dir, command.Env = t.TempDir(), c.env
		if _, err := command.StdinPipe(); err != nil {
			t.Fatal(err)
		}
		if output, err := command.CombinedOutput(); err == nil || !strings.Contains(string(output), want) {
			t.Errorf("want a failure that says %q, got %v: %s", want, err, output)
		}
	}
}

func TestMessagesCanBePipedIn(t *testing.T) {
	t.Parallel()
	command := exec.Command(stack.Binary(t), "mcp", self(), "shop", t.TempDir())
	command.Dir, command.Env = t.TempDir(), []string{"GATEPOST_API_KEY=secret"}
	command.Stdin = strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"initialize","params":` + hello + "}\r\n\r\n" +
		`{"jsonrpc":"2.0","id":2,"method":"tools/list"}`)
	if output, err := command.Output(); err != nil || !strings.Contains(string(output), firstTools) || strings.Count(string(output), "\n") != 2 {
		t.Errorf("want two answers and a clean exit, got %v: %s", err, output)
	}
}
