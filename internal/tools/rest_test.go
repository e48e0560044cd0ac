package tools_test

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/tools"
)

const token = "tok-FAKE"

// endpointPool has one tool, "t", as a config declares it. The server may be given further keys.
func endpointPool(t *testing.T, method, url string, more ...string) *tools.Pool {
	t.Helper()
	file, err := config.Parse("g.yaml", fmt.Appendf(nil, `
defaults: {channel: C0APPROVALS, approvers: U0ANA}
servers:
  it:
    headers: {Authorization: Bearer %s, x-team: shared, Idempotency-Key: fixed}
    endpoints:
      t: {method: %s, url: %q, headers: {X-Team: own}, schema: {type: object, required: [id]}}
    %s`, token, method, url, strings.Join(more, "")), nil)
	if err != nil {
		t.Fatal(err)
	}
	return poolOf(t, file.Servers["it"])
}

func TestArgumentsGoInThePathAndTheBodyOrTheQuery(t *testing.T) {
	url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "%s %s %s%s", r.Method, r.RequestURI, r.Header.Get("Content-Type"), body)
		if got := fmt.Sprint(r.Header["Idempotency-Key"], r.Header["X-Team"], r.Header["Authorization"]); got != "[req_key] [own] [Bearer "+token+"]" {
			t.Errorf("the headers are %s", got)
		}
	}))
	for _, test := range []struct{ method, args, want string }{
		{"POST", `{"z":1.10,"id":9007199254740993,"a":"<é>"}`, `POST /o/9007199254740993?v=1 application/json{"z":1.10,"a":"<é>"}`},
		{"put", `{"id":"a?b#c %2F{id}"}`, `PUT /o/a%3Fb%23c%20%252F%7Bid%7D?v=1 application/json{}`},
		{"GET", `{"id":"x","tag":["a&b",9007199254740993],"no":null,"all":true}`, `GET /o/x?v=1&all=true&tag=a%26b&tag=9007199254740993 `},
		{"DELETE", `{"id":"x"}`, `DELETE /o/x?v=1 `},
	} {
		if got := call(t, endpointPool(t, test.method, url+"/o/{id}?v=1"), "t", test.args); got != (tools.Result{Outcome: tools.Succeeded, Text: test.want}) {
			t.Errorf("got %+v, want %s", got, test.want)
		}
	}
}

func TestArgumentsCannotChooseWhereACallGoes(t *testing.T) {
	pool := endpointPool(t, "GET", serve(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("sent %s", r.RequestURI)
	}))+"/{id}/x?account=ours")
	for _, args := range []string{
		`{}`, `[]`, `{"id":""}`, `{"id":".."}`, `{"id":"."}`, `{"id":"../admin"}`, `{"id":"a\\b"}`, `{"id":null}`, `{"id":["a"]}`,
		`{"id":"a","id":"b"}`, `{"id":"a","Account":"theirs"}`, `{"id":"a","filter":{"b":1}}`, `{"id":"a","tags":[null]}`,
	} {
		if got := call(t, pool, "t", args); got.Outcome != tools.Failed || !strings.Contains(got.Text, "never ran") {
			t.Errorf("%s: got %+v", args, got)
		}
	}
	if got := call(t, pool, "other", `{"id":"a"}`); got.Outcome != tools.NotRun {
		t.Errorf("an unknown tool: got %+v", got)
	}
}

func TestAStatusSaysWhatIsKnownOfACall(t *testing.T) {
	for want, statuses := range map[tools.Outcome][]int{
		tools.Succeeded: {200, 201, 202, 204},
		tools.Failed:    {400, 402, 404, 409, 422},
		tools.NotRun:    {307, 308, 401, 403, 405, 413, 429},
		tools.Unknown:   {301, 302, 303, 408, 499, 500, 502, 503, 504},
	} {
		for _, status := range statuses {
			var sent atomic.Int32
			url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				sent.Add(1)
				w.Header().Set("Location", "/elsewhere")
				w.WriteHeader(status)
				fmt.Fprint(w, "no such order for "+token)
			}))
			got := call(t, endpointPool(t, "POST", url), "t", `{"id":1}`)
			if got.Outcome != want || sent.Load() != 1 {
				t.Errorf("%d: got %+v after %d requests", status, got, sent.Load())
			}
			if want != tools.Succeeded && (strings.Contains(got.Text, token) || strings.Contains(got.Text, "no such order") != (want == tools.Failed)) {
				t.Errorf("%d: says %q", status, got.Text)
			}
		}
	}
}

func TestARequestWhoseReplyIsLostIsNotResent(t *testing.T) {
	for _, method := range []string{"GET", "POST", "PUT", "PATCH", "DELETE"} {
		var sent atomic.Int32
		pool := endpointPool(t, method, serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
			// The first call leaves the connection that net/http would resend from.
			if sent.Add(1) == 2 {
				panic(http.ErrAbortHandler)
			}
		})))
		first, second := call(t, pool, "t", `{"id":1}`), call(t, pool, "t", `{"id":1}`)
		if first.Outcome != tools.Succeeded || second.Outcome != tools.Unknown || sent.Load() != 2 {
			t.Errorf("%s: got %+v and %+v after %d requests", method, first, second, sent.Load())
		}
	}
}

func TestAnEndpointThatFailsAroundItsAnswer(t *testing.T) {
	untrusted := httptest.NewUnstartedServer(http.NotFoundHandler())
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	if got := call(t, endpointPool(t, "POST", untrusted.URL), "t", `{"id":1}`); got.Outcome != tools.NotRun {
		t.Errorf("an untrusted certificate: got %+v", got)
	}

	broken := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "9") }))
	if got := call(t, endpointPool(t, "POST", broken), "t", `{"id":1}`); got.Outcome != tools.Succeeded || !strings.Contains(got.Text, "broke off") {
		t.Errorf("a 200 that breaks off: got %+v", got)
	}

	if testing.Short() {
		return // the rest waits for a time-out
	}
	silent := serve(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	if got := call(t, endpointPool(t, "GET", silent, "timeout: 2s"), "t", `{"id":1}`); got.Outcome != tools.Unknown || !strings.Contains(got.Text, "in time") {
		t.Errorf("no answer: got %+v", got)
	}
}
