package gatepost_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/door/httpapi"
	"github.com/gatepost-bot/gatepost/internal/testkit/apitest"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
	gatepost "github.com/gatepost-bot/gatepost/sdk/go"
)

func TestLostRepliesChangeNothingTwice(t *testing.T) {
	h := start(t)
	_, _ = h.client.Get(t.Context(), "req_none") // a slow first attempt must not read as a wrong address
	h.intercept("", func(w http.ResponseWriter, r *http.Request, service http.Handler) {
		if h.trips.Load()%2 == 0 {
			service.ServeHTTP(httptest.NewRecorder(), r)
			hangUp(w, r, service)
		}
		service.ServeHTTP(w, r)
	})
	if got, err := h.do(h.gated(h.Approve, "")); err != nil || got.Amount != 40 {
		t.Errorf("got %v, %v", got, err)
	}
	h.ended(request.Succeeded, 1)
}

func TestALongOutageIsWaitedOut(t *testing.T) {
	testenv.SkipIfShort(t, "a wait of a second or more")
	h := start(t)
	statuses := make(chan int, 4)
	h.intercept("/claim", func(w http.ResponseWriter, r *http.Request, service http.Handler) {
		select {
		case status := <-statuses:
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(status)
		default:
			service.ServeHTTP(w, r)
		}
	})
	for _, status := range []int{502, 503, 429, 504} {
		statuses <- status
	}
	if _, err := h.do(h.gated(h.Approve, "")); err != nil || len(statuses) > 0 {
		t.Errorf("got %v with %d failures to go", err, len(statuses))
	}
	h.ended(request.Succeeded, 1)
}

func TestAFreezeIsWaitedOut(t *testing.T) {
	testenv.SkipIfShort(t, "a wait of a second or more")
	h := start(t)
	h.Must(nil, h.Freeze(t.Context(), apitest.Approver, "billing"))
	var claims atomic.Int32
	h.intercept("/claim", func(w http.ResponseWriter, r *http.Request, service http.Handler) {
		if claims.Add(1) == 2 && (h.runs.Load() > 0 || h.Unfreeze(r.Context(), apitest.Approver, "billing") != nil) {
			t.Error("the tool ran while frozen, or the freeze stayed")
		}
		service.ServeHTTP(w, r)
	})
	if _, err := h.do(gatepost.Call{Tool: "get_order"}); err != nil || claims.Load() < 2 {
		t.Errorf("got %v after %d claims", err, claims.Load())
	}
	h.ended(request.Succeeded, 1)
}

func TestHeartbeatsOutlastTheLeaseAndAProxysError(t *testing.T) {
	testenv.SkipIfShort(t, "a wait of a second or more")
	h := start(t)
	var beats atomic.Int32
	enough := make(chan struct{})
	h.intercept("/claim", func(w http.ResponseWriter, r *http.Request, service http.Handler) {
		switch beats.Add(1) {
		case 1:
			http.NotFound(w, r)
			return
		case 5:
			close(enough)
		}
		service.ServeHTTP(w, r)
	})
	status, err := gatepost.Do(t.Context(), h.client, gatepost.Call{Tool: "slow"}, order{}, func(ctx context.Context, _ order) (request.Status, error) {
		select {
		case <-enough:
		case <-ctx.Done():
		}
		return h.Requests()[0].Status, ctx.Err()
	})
	if err != nil || status != request.Running {
		t.Errorf("got %s, %v", status, err)
	}
}

func TestALostLeaseInterruptsTheFunction(t *testing.T) {
	testenv.SkipIfShort(t, "a wait of a second or more")
	for want, outcome := range map[request.Status]error{request.Unknown: context.Canceled, request.Succeeded: nil} {
		t.Run(string(want), func(t *testing.T) {
			h := start(t)
			h.intercept("/claim", hangUp)
			_, err := gatepost.Do(t.Context(), h.client, gatepost.Call{Tool: "slow"}, order{}, func(ctx context.Context, _ order) (int, error) {
				<-ctx.Done()
				h.Await(gatepost.IdempotencyKey(ctx), request.Unknown)
				return 0, outcome
			})
			if h.ended(want, 0); !errors.Is(err, outcome) || errors.Is(err, gatepost.ErrUnknown) != (outcome != nil) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestAClaimThatArrivesAfterItsLeaseNeverRuns(t *testing.T) {
	testenv.SkipIfShort(t, "a wait of a second or more")
	h := start(t)
	h.intercept("/v1/requests", func(w http.ResponseWriter, r *http.Request, service http.Handler) {
		late := httptest.NewRecorder()
		service.ServeHTTP(late, r)
		h.Await(h.Requests()[0].ID, request.Unknown)
		_, _ = io.Copy(w, late.Body)
	})
	_, err := h.do(gatepost.Call{Tool: "leased"})
	wantError(t, err, nil, "did not run")
	h.ended(request.Failed, 0)
}

func TestANewcomersMistakesAreNamed(t *testing.T) {
	testenv.SkipIfShort(t, "a wait of a second or more")
	h := start(t)
	serve := func(handler http.Handler) string {
		server := httptest.NewServer(handler)
		t.Cleanup(server.Close)
		return server.URL
	}
	saying := func(body string) string {
		return serve(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }))
	}
	service := serve(httpapi.New(h.Options))
	for _, mistake := range []struct{ url, key, phrase string }{
		{"http://" + testenv.FreeAddr(t), apitest.Secret, "cannot reach"},
		{service, "wrong-secret", "API key is not known"},
		{service + "/v1", apitest.Secret, "no such route"},
		{serve(http.RedirectHandler(service+"/v1/requests", http.StatusTemporaryRedirect)), apitest.Secret, "redirects"},
		{serve(http.NotFoundHandler()), apitest.Secret, "not Gatepost's"},
		{saying("<html>"), apitest.Secret, "not Gatepost's"},
		{saying(`{"id":"x","status":"pending","claim":{}}`), apitest.Secret, "not Gatepost's"},
		{saying(`{"id":"x","status":"novel"}`), apitest.Secret, "did not run"},
	} {
		client := connect(t, mistake.url, mistake.key)
		_, err := gatepost.Do(t.Context(), client, gatepost.Call{Tool: "get_order"}, order{}, h.echo)
		if wantError(t, err, nil, mistake.phrase); strings.Contains(fmt.Sprintf("%v %+v", err, client), mistake.key) {
			t.Errorf("the key shows in %v", err)
		}
	}
	_, err := h.do(gatepost.Call{Tool: "get_order", Key: "two\nlines"})
	wantError(t, err, nil, "Call.Key")
	_, err = h.client.Ask(t.Context(), gatepost.Call{Tool: "get_order"}, []int{1})
	wantError(t, err, nil, "JSON object")
	if h.runs.Load() > 0 || len(h.Requests()) > 0 {
		t.Error("a mistake made a request, or ran the tool")
	}
}

func TestOptionsComeFromTheEnvironment(t *testing.T) {
	t.Setenv("GATEPOST_URL", "localhost:8080")
	t.Setenv("GATEPOST_API_KEY", "")
	_, err := gatepost.New(gatepost.Options{})
	wantError(t, err, nil, "GATEPOST_URL")
	wantError(t, err, nil, "GATEPOST_API_KEY")

	gate := apitest.New(t)
	server := httptest.NewServer(httpapi.New(gate.Options))
	defer server.Close()
	t.Setenv("GATEPOST_URL", server.URL+"/")
	t.Setenv("GATEPOST_API_KEY", apitest.Secret+"\n")
	t.Setenv("GATEPOST_REQUESTER", "U0REQUESTER")
	client, err := gatepost.New(gatepost.Options{})
	if err == nil {
		_, err = client.Ask(t.Context(), gatepost.Call{Tool: "refund"}, nil)
	}
	if err != nil || gate.Requests()[0].Requester != "U0REQUESTER" {
		t.Errorf("got %v", err)
	}
}
