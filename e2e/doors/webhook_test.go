package doors

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

const webhookSecret = "whsec_Z2F0ZXBvc3QtdGVzdC13ZWJob29rLXNlY3JldA=="

type delivery struct {
	id   string
	Type string
	Data json.RawMessage
}

// receiver is an agent's endpoint, which verifies as the specification's own library does.
type receiver struct {
	URL string
	mu  sync.Mutex
	got []delivery
}

func newReceiver(t *testing.T, answer http.HandlerFunc) *receiver {
	verifier, err := standardwebhooks.NewWebhook(webhookSecret)
	if err != nil {
		t.Fatal(err)
	}
	r := &receiver{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, err := io.ReadAll(request.Body)
		if err != nil {
			return // the replica was killed
		}
		d := delivery{id: request.Header.Get("Webhook-Id")}
		if err := verifier.Verify(body, request.Header); err != nil || json.Unmarshal(body, &d) != nil {
			t.Errorf("a bad delivery (%v): %s", err, body)
		}
		r.mu.Lock()
		r.got = append(r.got, d)
		r.mu.Unlock()
		if answer != nil {
			answer(w, request)
		}
	}))
	t.Cleanup(server.Close)
	r.URL = server.URL
	return r
}

func (r *receiver) deliveries() []delivery {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.got)
}

// nth waits for a delivery, counted from 1.
func (r *receiver) nth(s *stack.Stack, n int) delivery {
	s.T.Helper()
	s.Eventually(fmt.Sprint("delivery ", n), func() bool { return len(r.deliveries()) >= n })
	return r.deliveries()[n-1]
}

func (r *receiver) of(agent string) string {
	return fmt.Sprintf("  %s: {webhook: {url: %q, secret: %q}}\n", agent, r.URL, webhookSecret)
}

const webhookRules = stack.Defaults + `
rules:
  - {tools: [lookup], action: allow}
  - {tools: [hurried], timeout: 1s}
  - {tools: [fragile], lease: 1s}
agents:
`

func TestWebhookTellsEachDecision(t *testing.T) {
	t.Parallel()
	endpoint := newReceiver(t, nil)
	s := stack.Start(t, stack.Options{Config: webhookRules + endpoint.of("billing")})
	told := 0
	next := func(kind string, wants ...string) delivery {
		t.Helper()
		told++
		d := endpoint.nth(s, told)
		equal(t, "the type", d.Type, kind)
		s.Contains(string(d.Data), wants...)
		return d
	}

	s.Key = stack.OtherKey
	s.Ask("lookup", `{}`)
	s.Key = stack.BillingKey

	edited := s.Ask("refund", `{"id":9007199254740993,"amount":80}`)
	s.Card(edited.ID)
	s.Edit(s.Ana, edited.ID, "amount", "45")
	d := next("request.decided", `"args":{"id":9007199254740993,"amount":45}`)
	equal(t, "the data", string(d.Data), strings.TrimSpace(s.Send(http.MethodGet, "/v1/requests/"+edited.ID, "").Body))

	s.Answer(s.Ana, s.Ask("refund", `{}`).ID, "Reject", "Too late.")
	next("request.decided", `"status":"rejected"`, "Too late.")
	s.Ask("hurried", `{}`)
	next("request.decided", `"status":"expired"`)
	s.Ask("lookup", `{}`)
	next("request.decided", `"by":["policy"]`)

	lost := s.Ask("fragile", `{}`)
	s.Click(s.Ana, lost.ID, "Approve")
	next("request.decided", `"status":"approved"`)
	s.Claim(lost.ID, "first")
	s.Click(s.Ana, lost.ID, "Run it again")
	next("request.settled", `"status":"approved"`)
	s.Claim(lost.ID, "second")
	s.Await(lost.ID, "unknown")
	s.Eventually("the settlement", func() bool {
		s.Click(s.Ana, lost.ID, "It ran") // the card may still be that of the first attempt
		return s.Get(lost.ID).Status == "succeeded"
	})
	next("request.settled", `"status":"succeeded"`)

	ids := map[string]bool{}
	for _, d := range endpoint.deliveries() {
		ids[d.id] = true
	}
	equal(t, "distinct ids", len(ids), told)
}

func TestWebhookRetriesAtTodaysAddressAndFollowsNoRedirect(t *testing.T) {
	t.Parallel()
	elsewhere, moved := newReceiver(t, nil), newReceiver(t, nil)
	old := newReceiver(t, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, elsewhere.URL, http.StatusTemporaryRedirect)
	})
	s := stack.Start(t, stack.Options{Config: webhookRules + old.of("billing")})
	s.Ask("lookup", `{"customer":"hunter2"}`)
	id := old.nth(s, 1).id
	equal(t, "the retry's id", old.nth(s, 2).id, id)

	s.Replicas[0].Kill()
	s.WriteConfig(webhookRules + moved.of("billing"))
	s.Replicas[0].Start()
	equal(t, "the id after a restart", moved.nth(s, 1).id, id)
	equal(t, "redirects followed", len(elsewhere.deliveries()), 0)
	s.Contains(s.Replicas[0].Log(), "redirects are never followed")
	s.Lacks(s.Replicas[0].Log(), "hunter2", webhookSecret)
}

func TestWebhookThatHangsDelaysNoOtherAgent(t *testing.T) {
	t.Parallel()
	const backlog = 300 // more than there are workers
	var hanging, most atomic.Int32
	wake := make(chan struct{})
	slow := newReceiver(t, func(_ http.ResponseWriter, r *http.Request) {
		defer hanging.Add(-1)
		most.Store(max(most.Load(), hanging.Add(1)))
		select {
		case <-wake:
		case <-r.Context().Done():
		}
	})
	quick := newReceiver(t, nil)
	s := stack.Start(t, stack.Options{Config: webhookRules + slow.of("billing") + quick.of("other")})
	for range backlog {
		s.Ask("lookup", `{}`)
	}
	s.Key = stack.OtherKey
	s.Ask("lookup", `{}`)
	quick.nth(s, 1)
	if most.Load() > 16 {
		t.Errorf("one agent held %d workers", most.Load())
	}
	close(wake)
	slow.nth(s, backlog)
}
