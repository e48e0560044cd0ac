package limits

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

func text(bytes int) string { return `"` + strings.Repeat("x", bytes) + `"` }

func nested(levels int) string {
	return strings.Repeat(`{"a":`, levels) + "1" + strings.Repeat("}", levels)
}

func list(item string, count int) string {
	return "[" + strings.Repeat(item+",", count-1) + item + "]"
}

func TestEachLimitTakesItsLastValueAndRefusesTheNext(t *testing.T) {
	t.Parallel()
	s := serveCapped(t, stack.Options{Config: newWorld(t).config() + "limits: {pending_per_agent: 2}"}).Stack
	ask := func(field string, value func(int) string) func(int) stack.Reply {
		return func(n int) stack.Reply {
			fields := map[string]string{"tool": `"get_order"`, "args": "{}"}
			fields[field] = value(n)
			var members []string
			for name, value := range fields {
				members = append(members, fmt.Sprintf("%q:%s", name, value))
			}
			return post(as(s, stack.OtherKey), "/v1/requests", "{"+strings.Join(members, ",")+"}")
		}
	}
	report := func(value func(int) string) func(int) stack.Reply {
		return func(n int) stack.Reply {
			id := s.Ask("get_order", "{}", `"claimant": "worker"`).ID
			return post(s, "/v1/requests/"+id+"/result", `{"claimant": "worker", "ok": true, "output": `+value(n)+"}")
		}
	}
	padded := func(path, body string) func(int) stack.Reply {
		return func(n int) stack.Reply { return post(s, path, body+strings.Repeat(" ", n-len(body))) }
	}
	const call = `{"tool": "get_order", "args": {}}`
	for name, c := range map[string]struct {
		limit, refusal int
		send           func(int) stack.Reply
	}{
		"a body":           {4 * mib, 413, padded("/v1/requests", call)},
		"an MCP message":   {16 * mib, 413, padded("/mcp", initialize)},
		"args":             {mib, 413, ask("args", object)},
		"levels of args":   {64, 400, ask("args", nested)},
		"output":           {mib, 413, report(object)},
		"levels of output": {64, 400, report(nested)},
		"schema":           {256 * kib, 413, ask("schema", object)},
		"parts of schema":  {5000, 400, ask("schema", func(n int) string { return `{"examples":` + list("{}", n-1) + "}" })},
		"context":          {64 * kib, 413, ask("context", object)},
		"annotations":      {64 * kib, 413, ask("annotations", object)},
		"reason":           {16 * kib, 413, ask("reason", text)},
		"tool":             {255, 400, ask("tool", text)},
		"server":           {255, 400, ask("server", text)},
		"run_id":           {255, 400, ask("run_id", text)},
		"claimant":         {255, 400, ask("claimant", text)},
		"Idempotency-Key": {255, 400, func(n int) stack.Reply {
			return s.Send(http.MethodPost, "/v1/requests", call, "Idempotency-Key", strings.Repeat("k", n))
		}},
		"a batch": {50, 400, func(n int) stack.Reply { return post(s, "/v1/batches", `{"calls":`+list(call, n)+"}") }},
		"choices": {100, 400, func(n int) stack.Reply {
			choices := make([]string, n)
			for i := range choices {
				choices[i] = text(i + 1)
			}
			return post(as(s, stack.HelperKey), "/v1/requests", `{"tool":"ask_human","args":{"question":"Which?","choices":[`+strings.Join(choices, ",")+"]}}")
		}},
		"a run's input": {256 * kib, 413, func(n int) stack.Reply { return post(as(s, stack.HelperKey), "/v1/runs", `{"input":`+text(n)+"}") }},
		"pending requests": {2, 429, func(n int) stack.Reply {
			return post(s, "/v1/batches", `{"calls":`+list(`{"tool": "refund", "args": {}}`, n)+"}")
		}},
	} {
		if over := c.send(c.limit + 1); over.Status != c.refusal {
			t.Errorf("%s: over the limit, got %d %.200s", name, over.Status, over.Body)
		}
		if at := c.send(c.limit); at.Status/100 != 2 {
			t.Errorf("%s: at the limit, got %d %.200s", name, at.Status, at.Body)
		}
	}
	equal(t, "long headers", dial(s, head(s, "GET /healthz", "X-Long: "+text(40*kib))).reply().Status, http.StatusRequestHeaderFieldsTooLarge)
	s.Contains(throughGateway(s, "get_order", object(mib)).Body, "canary-output")
	s.Contains(throughGateway(s, "get_order", object(mib+1)).Body, "larger than")
}

func TestHeadersAndABodyFromSlackThatStallAreCutOff(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{})
	headers, body := dial(s, "GET /healthz HTTP/1.1\r\nHost: ga"), dial(s, head(s, "POST /slack/events", length(99))+"{")
	equal(t, "the answer to half a body", body.reply().Status, http.StatusRequestTimeout)
	if _, err := io.ReadAll(headers); err != nil {
		t.Errorf("after half of the headers, the connection did not end: %v", err)
	}
}

func TestAnAgentHasThirtyTwoSessions(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: newWorld(t).config()})
	open := func() string { return s.Send(http.MethodPost, "/mcp", initialize).Header.Get("Mcp-Session-Id") }
	idle := open()
	for range 32 {
		stream := dial(s, head(s, "GET /mcp", "Accept: text/event-stream", "Mcp-Session-Id: "+open()))
		status, _ := bufio.NewReader(stream).ReadString('\n')
		s.Contains(status, "200")
	}
	equal(t, "the idle session", s.Send(http.MethodDelete, "/mcp", "", "Mcp-Session-Id", idle).Status, http.StatusNotFound)
	equal(t, "one more", s.Send(http.MethodPost, "/mcp", initialize).Status, http.StatusTooManyRequests)
}

func TestWorkThatWouldNeverEndFailsClosed(t *testing.T) {
	t.Parallel()
	r := serveCapped(t, stack.Options{Config: lookups + `
  - {tools: [sum], when: "args.n.all(a, args.n.all(b, args.n.all(c, a + b + c > 0)))", risk: read_only}`})
	equal(t, "a short list", r.Ask("sum", `{"n":`+list("1", 3)+"}").Status, "approved")
	equal(t, "a long list", r.Ask("sum", `{"n":`+list("1", 10_000)+"}").Status, "pending")
	equal(t, "a long number", r.Ask("sum", `{"n":[1e999999999]}`).Status, "pending")

	defs := `"d60":{}`
	for i := range 60 {
		defs += fmt.Sprintf(`,"d%d":{"allOf":[{"$ref":"#/$defs/d%d"},{"$ref":"#/$defs/d%[2]d"}]}`, i, i+1)
	}
	id := r.Ask("refund", `{"cents": 1}`, `"schema": {"$ref":"#/$defs/d0","$defs":{`+defs+"}}").ID
	r.Open(r.Ana, id, "Edit")
	r.Contains(fmt.Sprint(r.Submit(r.Ana, "cents", "2")), "too much work")
	equal(t, "the status", r.Get(id).Status, "pending")

	patterns := list(`{"pattern":"`+strings.Repeat("a{1000}", 100)+`"}`, 300) // gigabytes, once compiled
	r.Ask("refund", "{}", `"schema": {"allOf":`+patterns+"}")
	r.peakBelow(200*mib, "conditions and schemas")
}
