package httpapi_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/gatepost-bot/gatepost/internal/door/httpapi"
	"github.com/gatepost-bot/gatepost/internal/testkit/apitest"
)

// park starts a long poll, and fails unless interrupt ends it with the status
// that is wanted. The caller gives up before the poll would end by itself.
func (h *harness) park(path, want string, interrupt func()) {
	h.t.Helper()
	ctx, cancel := context.WithTimeout(h.t.Context(), 40*time.Second)
	defer cancel()
	request := httptest.NewRequestWithContext(ctx, http.MethodGet, path+"?wait=1h", nil)
	request.Header.Set("Authorization", "Bearer "+apitest.Secret)
	recorder, done := httptest.NewRecorder(), make(chan struct{})
	go func() {
		defer close(done)
		httpapi.New(h.Options).ServeHTTP(recorder, request)
	}()
	// A poll that runs out shows that waiting alone changes nothing.
	h.get(path+"?wait=100ms").is(200, "status", `"pending"`)
	select {
	case <-done:
		h.t.Fatalf("the poll did not wait: %s", recorder.Body)
	default:
	}
	interrupt()
	if <-done; !strings.Contains(recorder.Body.String(), `"status":"`+want+`"`) {
		h.t.Errorf("want %s: %s", want, recorder.Body)
	}
}

func TestADecisionWakesALongPoll(t *testing.T) {
	h := start(t)
	id, path := h.ask(refund)
	h.park(path, "approved", func() { h.Must(h.Approve(t.Context(), apitest.Click(id, ""))) })
}

func TestDrainingEndsLongPollsAndReadiness(t *testing.T) {
	draining := make(chan struct{})
	h := start(t, func(g *apitest.Gate) { g.Options.Draining = draining })
	h.get("/readyz").is(200)
	_, path := h.ask(refund)
	h.park(path, "pending", func() { close(draining) })
	h.get("/readyz").refuses(503, "unavailable", "shutting down")
	h.get("/healthz").is(200)
}
