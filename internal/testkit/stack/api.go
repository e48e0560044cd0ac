package stack

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

// Request is a request as the API gives it.
type Request struct {
	ID       string          `json:"id"`
	Status   string          `json:"status"`
	Tool     string          `json:"tool"`
	Args     json.RawMessage `json:"args"`
	Rule     string          `json:"rule"`
	Decision struct {
		Type    string          `json:"type"`
		By      []string        `json:"by"`
		Message string          `json:"message"`
		Args    json.RawMessage `json:"args"`
	} `json:"decision"`
	Result struct {
		OK     bool            `json:"ok"`
		Output json.RawMessage `json:"output"`
	} `json:"result"`
	ExpiresAt     time.Time `json:"expires_at"`
	Permalink     string    `json:"permalink"`
	DeliveryError string    `json:"delivery_error"`
}

// Event is a row of a request's audit record.
type Event struct {
	Type  string `json:"type"`
	Actor string `json:"actor"`
	Name  string `json:"actor_name"`
	Email string `json:"actor_email"`
	Rule  string `json:"rule"`
	Grant string `json:"grant"`
}

// Reply is an answer of the API. Its Status is 0 if none came.
type Reply struct {
	Status int
	Header http.Header
	Body   string
}

var client = &http.Client{Timeout: 90 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}

// Send calls the API as Key's agent. It never ends the test, so any goroutine may use it.
func (s *Stack) Send(method, url, body string, headerPairs ...string) Reply {
	if strings.HasPrefix(url, "/") {
		url = s.URL + url
	}
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return Reply{Body: err.Error()}
	}
	request.Header.Set("Authorization", "Bearer "+s.Key)
	for i := 0; i < len(headerPairs); i += 2 {
		request.Header.Set(headerPairs[i], headerPairs[i+1])
	}
	response, err := client.Do(request)
	if err != nil {
		return Reply{Body: err.Error()}
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return Reply{Status: response.StatusCode, Header: response.Header, Body: string(text)}
}

// Call is Send, with a fresh Idempotency-Key, for a call that must succeed. It decodes the answer into v.
func (s *Stack) Call(method, path, body string, v any) {
	s.T.Helper()
	reply := s.Send(method, path, body, "Idempotency-Key", rand.Text())
	if reply.Status/100 != 2 {
		s.T.Fatalf("%s %s: %d %s", method, path, reply.Status, reply.Body)
	}
	s.Check(json.Unmarshal([]byte(reply.Body), v))
}

// Ask makes a request. Each of more is a further member of the body, such as `"reason": "why"`.
func (s *Stack) Ask(tool, args string, more ...string) (r Request) {
	s.T.Helper()
	members := append([]string{fmt.Sprintf(`"tool": %q, "args": %s`, tool, args)}, more...)
	s.Call(http.MethodPost, "/v1/requests", "{"+strings.Join(members, ", ")+"}", &r)
	return r
}

// Get reads a request.
func (s *Stack) Get(id string) (r Request) {
	s.T.Helper()
	s.Call(http.MethodGet, "/v1/requests/"+id, "", &r)
	return r
}

// List reads the agent's requests, newest first. query is such as "status=pending".
func (s *Stack) List(query string) []Request {
	s.T.Helper()
	var page struct{ Requests []Request }
	s.Call(http.MethodGet, "/v1/requests?"+query, "", &page)
	return page.Requests
}

// Await waits until a request has a status.
func (s *Stack) Await(id, status string) (r Request) {
	s.T.Helper()
	s.Eventually(id+" to be "+status, func() bool {
		r = s.Get(id)
		return r.Status == status
	})
	return r
}

// Claim tries to claim a request.
func (s *Stack) Claim(id, claimant string) Reply {
	return s.Send(http.MethodPost, "/v1/requests/"+id+"/claim", fmt.Sprintf(`{"claimant": %q}`, claimant))
}

// Report sends a claimant's result.
func (s *Stack) Report(id, claimant string, ok bool) Reply {
	return s.Send(http.MethodPost, "/v1/requests/"+id+"/result", fmt.Sprintf(`{"claimant": %q, "ok": %v}`, claimant, ok))
}

// Events reads a request's audit rows of one type, or all of them for "".
func (s *Stack) Events(id, kind string) (events []Event) {
	s.T.Helper()
	var all struct{ Events []Event }
	s.Call(http.MethodGet, "/v1/requests/"+id+"/events", "", &all)
	for _, event := range all.Events {
		if kind == "" || event.Type == kind {
			events = append(events, event)
		}
	}
	return events
}
