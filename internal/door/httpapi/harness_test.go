package httpapi_test

import (
	"crypto/rand"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/door/httpapi"
	"github.com/gatepost-bot/gatepost/internal/testkit/apitest"
)

// harness holds every answer that it gets to the OpenAPI file.
type harness struct {
	*apitest.Gate
	t   *testing.T
	url string
}

func start(t *testing.T, adjust ...func(*apitest.Gate)) *harness {
	t.Helper()
	t.Parallel()
	gate := apitest.New(t)
	for _, change := range adjust {
		change(gate)
	}
	server := httptest.NewServer(httpapi.New(gate.Options))
	t.Cleanup(server.Close)
	return &harness{Gate: gate, t: t, url: server.URL}
}

type answer struct {
	t      *testing.T
	status int
	header http.Header
	body   string
}

// send makes a request as billing. headers are names and values; an empty value removes one.
func (h *harness) send(method, path, body string, headers ...string) answer {
	h.t.Helper()
	request, err := http.NewRequestWithContext(h.t.Context(), method, h.url+path, strings.NewReader(body))
	if err != nil {
		h.t.Fatal(err)
	}
	request.Header.Set("Authorization", "Bearer "+apitest.Secret)
	for i := 0; i < len(headers); i += 2 {
		if request.Header.Del(headers[i]); headers[i+1] != "" {
			request.Header.Set(headers[i], headers[i+1])
		}
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		h.t.Fatal(err)
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil {
		h.t.Fatal(err)
	}
	a := answer{t: h.t, status: response.StatusCode, header: response.Header, body: string(data)}
	checkAgainstDescription(h.t, request, a)
	return a
}

func (h *harness) get(path string) answer {
	h.t.Helper()
	return h.send(http.MethodGet, path, "")
}

func (h *harness) post(path, body string) answer {
	h.t.Helper()
	return h.send(http.MethodPost, path, body, "Idempotency-Key", rand.Text())
}

// ask makes a request, and returns its id and its path.
func (h *harness) ask(body string) (id, path string) {
	h.t.Helper()
	id = h.post("/v1/requests", body).is(201).text("id")
	return id, "/v1/requests/" + id
}

// raw returns the exact JSON at a path such as requests.0.id, or "" if there is none.
func (a answer) raw(path string) string {
	value := json.RawMessage(a.body)
	for step := range strings.SplitSeq(path, ".") {
		var object map[string]json.RawMessage
		var array []json.RawMessage
		if i, err := strconv.Atoi(step); err == nil && json.Unmarshal(value, &array) == nil && i < len(array) {
			value = array[i]
		} else {
			_ = json.Unmarshal(value, &object)
			value = object[step]
		}
	}
	return string(value)
}

func (a answer) text(path string) (text string) {
	_ = json.Unmarshal([]byte(a.raw(path)), &text)
	return text
}

// is checks the HTTP status, and pairs of a path and its exact JSON.
func (a answer) is(status int, pairs ...string) answer {
	a.t.Helper()
	if a.status != status {
		a.t.Fatalf("got %d, want %d: %.500s", a.status, status, a.body)
	}
	for i := 0; i < len(pairs); i += 2 {
		if got := a.raw(pairs[i]); got != pairs[i+1] {
			a.t.Errorf("%s is %s, want %s in %.500s", pairs[i], got, pairs[i+1], a.body)
		}
	}
	return a
}

// refuses checks a problem's status and code, and phrases of its detail.
func (a answer) refuses(status int, code string, phrases ...string) answer {
	a.t.Helper()
	a.is(status, "code", strconv.Quote(code), "status", strconv.Itoa(status))
	for _, phrase := range phrases {
		if !strings.Contains(a.text("detail"), phrase) {
			a.t.Errorf("the detail lacks %q: %s", phrase, a.body)
		}
	}
	return a
}

func (a answer) conflicts(code, status string) answer {
	a.t.Helper()
	return a.refuses(409, code, status).is(409, "request_status", strconv.Quote(status))
}

func (a answer) asksForRetry() {
	a.t.Helper()
	if seconds, _ := strconv.Atoi(a.header.Get("Retry-After")); seconds < 1 {
		a.t.Errorf("no Retry-After with %s", a.body)
	}
}
