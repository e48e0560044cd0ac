package gateway_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

const rules = stack.Defaults + `
admins: [U0DOT]
rules:
  - {name: lookups, tools: ["get_*"], risk: read_only}
  - {name: notes, tools: [note], action: allow, risk: soft_write, lease: 3s}
  - {name: slow notes, tools: [memo], action: allow, risk: soft_write, lease: 10m}
  - {name: never, tools: [burn], action: deny}
  - {name: hinted, tools: [peek], when: "annotations.readOnlyHint", risk: read_only}
  - {name: refunds, tools: [refund, void], servers: [shop], decisions: [approve, edit, reject, respond], lease: 3s}
`

const (
	hello      = `{"protocolVersion":"2025-11-25","capabilities":{"roots":{},"sampling":{}},"clientInfo":{"name":"test","version":"1"}}`
	refund     = `{"name":"refund","arguments":{"order":"A-1","amount":80}}`
	slowRefund = `{"name":"refund","arguments":{"order":"A-1","amount":80,"hold":true}}`
	// patient outlasts any test, and hasty does not wait.
	patient, hasty = "10m", "0s"
)

// world is an installation with the shop behind one form of the gateway.
type world struct {
	*stack.Stack
	shop  string
	stdio bool
	// env is added to the environment of each stdio gateway.
	env []string
}

func newWorld(t *testing.T, stdio bool) *world {
	w := &world{shop: t.TempDir(), stdio: stdio}
	w.Stack = stack.Start(t, stack.Options{Config: rules + fmt.Sprintf(
		"servers: {shop: {command: [%q, shop, %q], env: {SHOP_TOKEN: for-the-shop}}}\nagents: {billing: {servers: [shop]}, other: {servers: [shop]}}\n",
		self(), w.shop)})
	return w
}

func inBothForms(t *testing.T, test func(w *world)) {
	t.Parallel()
	for name, stdio := range map[string]bool{"stdio": true, "http": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newWorld(t, stdio))
		})
	}
}

// read returns one of the shop's files.
func (w *world) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(w.shop, name))
	return string(data)
}

func (w *world) runs() int { return strings.Count(w.read("ledger"), "\n") }

func (w *world) want(requests, runs int) {
	w.T.Helper()
	if got := len(w.List("")); got != requests || w.runs() != runs {
		w.T.Fatalf("%d requests and %d runs, want %d and %d", got, w.runs(), requests, runs)
	}
}

func (w *world) release() { w.Check(os.WriteFile(filepath.Join(w.shop, "release"), nil, 0o600)) }

// request waits for the nth request, and returns its id.
func (w *world) request(n int) string {
	w.T.Helper()
	w.Eventually("the request", func() bool { return len(w.List("")) >= n })
	all := w.List("")
	return all[len(all)-n].ID
}

func (w *world) awaitWaiting(id string, waiting bool) {
	w.T.Helper()
	w.Eventually(fmt.Sprint("waiting to be ", waiting), func() bool {
		return strings.Contains(w.Send("GET", "/v1/requests/"+id, "").Body, fmt.Sprint(`"stopped_waiting":`, !waiting))
	})
}

// client speaks MCP in raw lines.
type client struct {
	*world
	send func(line string)
	// vanish goes without a word, as a process that is killed does.
	vanish func()
	// kill ends the gateway with SIGKILL. At /mcp that is the service, which then starts again.
	kill    func()
	heard   stack.Output
	lastID  int
	session string
}

// connect opens a session whose calls wait this long.
func (w *world) connect(wait string) *client {
	w.T.Helper()
	c := &client{world: w}
	if w.stdio {
		c.overStdio(wait)
	} else {
		c.overHTTP(wait)
	}
	c.do("initialize", hello)
	c.send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	return c
}

func (c *client) overStdio(wait string) {
	gateway := c.Command("mcp", "--wait", wait, "--", self(), "shop", c.shop)
	gateway.Env = append(gateway.Env, "GATEPOST_URL="+c.URL, "GATEPOST_API_KEY="+c.Key, "SHOP_TOKEN=for-the-shop")
	gateway.Env = append(gateway.Env, c.env...)
	var log stack.Output
	gateway.Stdout, gateway.Stderr = &c.heard, &log
	input, err := gateway.StdinPipe()
	c.Check(err)
	c.Check(gateway.Start())
	c.T.Cleanup(func() {
		_ = gateway.Process.Kill()
		_ = gateway.Wait()
		c.CheckNoCrash(log.String())
		c.Lacks(log.String(), c.Key, "A-1")
	})
	c.send = func(line string) { _, _ = io.WriteString(input, line+"\n") }
	c.vanish = func() { _ = input.Close() }
	c.kill = func() { c.Check(gateway.Process.Kill()) }
}

func (c *client) overHTTP(wait string) {
	ctx, cancel := context.WithCancel(c.T.Context())
	exchange := func(method, body string) {
		request, err := http.NewRequestWithContext(ctx, method, c.URL+"/mcp?wait="+wait, strings.NewReader(body))
		c.Check(err)
		request.Header.Set("Accept", "application/json, text/event-stream")
		request.Header.Set("Mcp-Session-Id", c.session)
		response, err := bearer(c.Key).RoundTrip(request) //nolint:bodyclose // the goroutine closes it
		c.Check(err)
		if id := response.Header.Get("Mcp-Session-Id"); id != "" {
			c.session = id
		}
		go func() {
			defer response.Body.Close()
			lines := bufio.NewScanner(response.Body)
			for lines.Buffer(nil, 8<<20); lines.Scan(); {
				fmt.Fprintln(&c.heard, strings.TrimPrefix(lines.Text(), "data: "))
			}
		}()
	}
	c.send = func(line string) {
		if exchange(http.MethodPost, line); strings.Contains(line, "notifications/initialized") {
			exchange(http.MethodGet, "")
		}
	}
	c.vanish = cancel
	c.kill = func() {
		c.Replicas[0].Kill()
		c.Replicas[0].Start()
	}
}

// start sends a request, and returns its id.
func (c *client) start(method, params string) int {
	c.lastID++
	c.send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`, c.lastID, method, params))
	return c.lastID
}

// hear waits for a message that holds a text.
func (c *client) hear(text string) (m wireMessage) {
	c.T.Helper()
	c.Eventually("the client to hear "+text, func() bool {
		for line := range strings.Lines(c.heard.String()) {
			if strings.Contains(line, text) && json.Unmarshal([]byte(line), &m) == nil {
				return true
			}
		}
		return false
	})
	return m
}

// answer waits for a request's result or error.
func (c *client) answer(id int) string {
	c.T.Helper()
	c.Eventually("an answer", func() bool {
		heard, start := c.heard.String(), fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,`, id)
		return strings.Contains(heard, start+`"result"`) || strings.Contains(heard, start+`"error"`)
	})
	m := c.hear(fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,`, id))
	return string(m.Result) + string(m.Error)
}

func (c *client) do(method, params string) string {
	c.T.Helper()
	return c.answer(c.start(method, params))
}

func (c *client) call(params string) string {
	c.T.Helper()
	return c.do("tools/call", params)
}

func (c *client) cancel(id int) {
	c.send(fmt.Sprintf(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%d}}`, id))
}
