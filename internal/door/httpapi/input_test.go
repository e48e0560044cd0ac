package httpapi_test

import (
	"fmt"
	"io"
	"net"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/gatepost-bot/gatepost/internal/base/admit"
	"github.com/gatepost-bot/gatepost/internal/door/httpapi"
	"github.com/gatepost-bot/gatepost/internal/testkit/apitest"
)

// private stands for an argument's value, which no error may quote.
const private = "4242424242424242"

func TestBadBodiesNameTheFieldAndTheFix(t *testing.T) {
	h := start(t)
	const args = `"args":{"card":"` + private + `"}`
	const ask, batch, claim, result = "/v1/requests", "/v1/batches", "/v1/requests/req_0/claim", "/v1/requests/req_0/result"
	for _, bad := range []struct{ path, body, field, phrase string }{
		{ask, ``, "body", "empty"},
		{ask, `{}`, "tool", "missing"},
		{ask, `null`, "body", "JSON object"},
		{ask, `[` + refund + `]`, "body", "JSON object"},
		{ask, `tool=refund&card=` + private, "body", "JSON object"},
		{ask, `{"tool":"refund",` + args + `} ` + private, "body", "text after"},
		{ask, refund + "\n" + refund, "body", "line 2, column 1"},
		{ask, `{"tool":"refund",` + args, "body", "ends in the middle"},
		{ask, `{"tool":"refund",` + args + `,}`, "body", "stray comma"},
		{ask, `{'tool':'refund'}`, "body", "double quote"},
		{ask, `{"tool":"get_order","tool":"refund",` + args + `}`, "tool", "repeated"},
		{ask, `{"tool":"refund","args":{"a":{"n":1,"\u006e":` + private + `}}}`, "args", `"n" is repeated`},
		{ask, `{"tool":"refund","args":{"a":"` + private + "\xff\"}}", "body", "UTF-8"},
		{ask, "{\x00}\x00", "body", "UTF-8"},
		{ask, `{"tool":"refund","args":{"a":"\ud800` + private + `"}}`, "args", "escape"},
		{ask, `{"tool":"refund","args":{"a":NaN}}`, "args", "column 30"},
		{ask, `{"Tool":"refund",` + args + `}`, "Tool", `Did you mean "tool"?`},
		{ask, `{"tool":"refund","runId":"r",` + args + `}`, "runId", `Did you mean "run_id"?`},
		{ask, `{"tool":"refund","requestor":"a@b.c",` + args + `}`, "requestor", `Did you mean "requester"?`},
		{ask, `{"tool":"refund","arguments":{}}`, "arguments", `Did you mean "args"?`},
		{ask, `{"tool":"refund","idempotency_key":"k"}`, "idempotency_key", "header"},
		{ask, `{"tool":"refund","agent":"other",` + args + `}`, "agent", "one of: tool, args"},
		{ask, `{"tool":"refund","hosted":true,` + args + `}`, "hosted", "Remove it"},
		{ask, `{"tool":` + private + `,"args":{}}`, "tool", "a string"},
		{ask, `{"tool":"refund","rejoin":"true",` + args + `}`, "rejoin", "true or false"},
		{ask, `{"tool":"refund"}`, "args", "send {}"},
		{ask, `{"tool":"refund","args":"{\"card\":` + private + `}"}`, "args", "JSON object"},
		{ask, `{"tool":"refund","args":{"a":` + strings.Repeat("[", 64) + strings.Repeat("]", 64) + `}}`, "args", "64 levels"},
		{ask, `{"tool":"refund","args":{"a":` + strings.Repeat("[", 20000) + strings.Repeat("]", 20000) + `}}`, "args", "64 levels"},
		{ask, `{"tool":"refund","requester":"Sam",` + args + `}`, "requester", "email"},
		{batch, `{}`, "calls", "1 to 50"},
		{batch, `{"calls":{}}`, "calls", "an array"},
		{batch, `{"calls":[7]}`, "calls[0]", "an object"},
		{batch, `{"calls":[` + refund + `,{"tool":"refund"}]}`, "calls[1].args", "missing"},
		{batch, `{"calls":[` + refund + `,{"tool":"refund","agrs":{}}]}`, "calls[1].agrs", `Did you mean "args"?`},
		{claim, `{}`, "claimant", "missing"},
		{claim, `{"claimant":"c",` + args + `}`, "args", "Remove it"},
		{result, `{"claimant":"c"}`, "ok", "missing"},
		{result, `{"claimant":"c","ok":null}`, "ok", "missing"},
		{result, `{"claimant":"c","ok":"false"}`, "ok", "true or false"},
		{"/v1/requests/req_0/cancel", `{"reason":"x"}`, "reason", "takes none"},
	} {
		a := h.post(bad.path, bad.body)
		if a.status != 400 || a.text("field") != bad.field || !strings.Contains(a.text("detail"), bad.phrase) || strings.Contains(a.body, private) {
			t.Errorf("%.80q: want %s and %q, got %s", bad.body, bad.field, bad.phrase, a.body)
		}
	}
	if made := h.Requests(); len(made) > 0 {
		t.Errorf("bad input made %d requests", len(made))
	}
}

func TestBadParameters(t *testing.T) {
	h := start(t)
	_, path := h.ask(refund)
	for target, field := range map[string]string{
		path + "?wait=30": "wait", path + "?wait=-1s": "wait", path + "?wait=1s&wait=2s": "wait", path + "?timeout=1s": "timeout",
		"/v1/requests?status=Pending": "status", "/v1/requests?staus=pending": "staus", "/v1/requests?status=pending;limit=1": "query",
		"/v1/requests?limit=0": "limit", "/v1/requests?limit=ten": "limit", "/v1/requests?cursor=7": "cursor",
	} {
		h.get(target).is(400, "field", `"`+field+`"`)
	}
	h.send("POST", "/v1/requests", refund).refuses(400, "invalid", "header").is(400, "field", `"Idempotency-Key"`)
}

func TestSizeLimits(t *testing.T) {
	h := start(t)
	sized := func(bytes int) string {
		return `{"tool":"refund","args":{"a":"` + strings.Repeat("x", bytes-len(`{"a":""}`)) + `"}}`
	}
	h.post("/v1/requests", sized(1<<20)).is(201)
	h.post("/v1/requests", sized(1<<20+1)).refuses(413, "too_large").is(413, "field", `"args"`)
	h.post("/v1/requests", sized(4<<20)).refuses(413, "too_large").is(413, "field", `"body"`)
}

func TestHarmlessFormsOfABodyReadAlike(t *testing.T) {
	h := start(t)
	for _, body := range []string{
		"\uFEFF" + refund,
		"\r\n{\r\n\t\"args\": {\r\n\t\t\"amount\": 40\r\n\t},\r\n\t\"tool\": \"refund\"\r\n}\r\n",
		`{"tool":"refund","args":{"amount":40},"reason":null,"schema":null,"claimant":null}`,
	} {
		a := h.send("POST", "/v1/requests", body, "Idempotency-Key", "k", "Content-Type", "application/x-www-form-urlencoded")
		if a.raw("args") != `{"amount":40}` || a.text("tool") != "refund" {
			t.Errorf("%q: %s", body, a.body)
		}
	}
}

func TestABodyThatStallsTimesOut(t *testing.T) {
	server := httptest.NewUnstartedServer(httpapi.New(start(t).Options))
	admit.Install(server.Config)
	if server.Config.ReadTimeout != admit.TransferTime {
		t.Fatalf("a body may take %v", server.Config.ReadTimeout)
	}
	server.Config.ReadHeaderTimeout, server.Config.ReadTimeout = time.Minute, 50*time.Millisecond
	server.Start()
	defer server.Close()
	conn, err := net.Dial("tcp", server.Listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	fmt.Fprintf(conn, "POST /v1/requests HTTP/1.1\r\nHost: test\r\nAuthorization: Bearer %s\r\nContent-Length: 99\r\n\r\n{", apitest.Secret)
	if text, err := io.ReadAll(conn); !strings.Contains(string(text), `"status":408,"code":"timeout"`) {
		t.Errorf("got %s, %v", text, err)
	}
}
