package gatepost_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/door/httpapi"
	"github.com/gatepost-bot/gatepost/internal/testkit/apitest"
	gatepost "github.com/gatepost-bot/gatepost/sdk/go"
)

// harness is a client, and the real service behind a proxy that can misbehave.
type harness struct {
	*apitest.Gate
	t      *testing.T
	client *gatepost.Client
	trips  atomic.Int32
	runs   atomic.Int32
	proxy  atomic.Pointer[proxy]
}

type proxy func(w http.ResponseWriter, r *http.Request, service http.Handler)

func start(t *testing.T) *harness {
	t.Helper()
	t.Parallel()
	h := &harness{Gate: apitest.New(t), t: t}
	service := httpapi.New(h.Options)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if h.trips.Add(1); h.proxy.Load() != nil {
			(*h.proxy.Load())(w, r, service)
		} else {
			service.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	h.client = connect(t, server.URL, apitest.Secret)
	return h
}

func connect(t *testing.T, url, key string) *gatepost.Client {
	t.Helper()
	client, err := gatepost.New(gatepost.Options{URL: url, APIKey: key, Requester: "sam@example.com"})
	if err != nil {
		t.Fatal(err)
	}
	return client
}

// intercept hands the proxy the requests whose path has a suffix.
func (h *harness) intercept(suffix string, p proxy) {
	h.proxy.Store(new(proxy(func(w http.ResponseWriter, r *http.Request, service http.Handler) {
		if strings.HasSuffix(r.URL.Path, suffix) {
			p(w, r, service)
		} else {
			service.ServeHTTP(w, r)
		}
	})))
}

func hangUp(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) }

type order struct {
	ID     int64 `json:"id"`
	Amount int   `json:"amount"`
}

// echo is a tool that counts its runs.
func (h *harness) echo(_ context.Context, args order) (order, error) {
	h.runs.Add(1)
	return args, nil
}

func (h *harness) do(call gatepost.Call) (order, error) {
	return gatepost.Do(h.t.Context(), h.client, call, order{ID: 7, Amount: 40}, h.echo)
}

// gated is a call that decide decides, once the client has seen it pending.
func (h *harness) gated(decide func(context.Context, request.Click) (*request.Request, error), text string) gatepost.Call {
	return gatepost.Call{Tool: "refund", OnChange: func(r *gatepost.Request) {
		if r.Status == gatepost.Pending {
			if h.runs.Load() > 0 {
				h.t.Error("the tool ran before the decision")
			}
			h.Must(decide(h.t.Context(), apitest.Click(r.ID, text)))
		}
	}}
}

func (h *harness) edited(args string) gatepost.Call {
	return h.gated(func(ctx context.Context, click request.Click) (*request.Request, error) {
		return h.Edit(ctx, click, []byte(args), true)
	}, "")
}

// ended checks that there is one request, its status, and how often the tool ran.
func (h *harness) ended(status request.Status, runs int32) *request.Request {
	h.t.Helper()
	requests := h.Requests()
	if len(requests) != 1 {
		h.t.Fatalf("there are %d requests", len(requests))
	}
	if requests[0].Status != status || h.runs.Load() != runs {
		h.t.Fatalf("the request is %s after %d runs, want %s after %d", requests[0].Status, h.runs.Load(), status, runs)
	}
	return requests[0]
}

func wantError(t *testing.T, err, want error, phrase string) {
	t.Helper()
	if err == nil || (want != nil && !errors.Is(err, want)) || !strings.Contains(err.Error(), phrase) {
		t.Fatalf("got the error %v, want %v with %q", err, want, phrase)
	}
}
