// Package httpapi serves the API through which agents ask, wait, claim and
// report. No route decides: that takes a person in Slack.
//
// Input is read strictly, because a field that is quietly ignored could change
// which rule a call meets. Arguments stay raw JSON from the body to the answer.
// openapi.json describes every route, and a test holds the two together.
package httpapi

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/gatepost-bot/gatepost/agent"
	"github.com/gatepost-bot/gatepost/approvals"
)

// Options are what the API serves, and to whom.
type Options struct {
	Approvals *approvals.Service
	// Runs is nil in a service that hosts no agents.
	Runs *agent.Host
	Keys *Keyring
	// Ready says why this replica cannot serve now. Nil means that it always can.
	Ready func(context.Context) error
	// Draining closes at shutdown. Long polls then answer at once, and /readyz fails.
	Draining <-chan struct{}
	Log      *slog.Logger
}

type api struct{ Options }

func (a *api) routes() []route {
	return []route{
		{method: http.MethodPost, path: "/v1/requests", handle: withBody(a.ask)},
		{method: http.MethodGet, path: "/v1/requests", handle: a.list, heavy: true, query: []string{"status", "run_id", "limit", "cursor"}},
		{method: http.MethodGet, path: "/v1/requests/{id}", handle: a.get, query: []string{"wait"}},
		{method: http.MethodGet, path: "/v1/requests/{id}/events", handle: a.events},
		{method: http.MethodPost, path: "/v1/requests/{id}/claim", handle: withBody(a.claim)},
		{method: http.MethodPost, path: "/v1/requests/{id}/result", handle: withBody(a.report)},
		{method: http.MethodPost, path: "/v1/requests/{id}/abandon", handle: withBody(a.abandon)},
		{method: http.MethodPost, path: "/v1/requests/{id}/cancel", handle: withBody(a.cancel)},
		{method: http.MethodPost, path: "/v1/requests/{id}/ack", handle: a.ack},
		{method: http.MethodPost, path: "/v1/requests/{id}/waiting", handle: withBody(a.setWaiting)},
		{method: http.MethodPost, path: "/v1/batches", handle: a.askBatch},
		{method: http.MethodPost, path: "/v1/runs", handle: withBody(a.startRun)},
		{method: http.MethodGet, path: "/v1/runs/{id}", handle: a.getRun},
		{method: http.MethodGet, path: "/v1/runs/{id}/steps", handle: a.runSteps, heavy: true},
		{method: http.MethodGet, path: "/v1/runs/{id}/events", handle: a.runEvents},
		{method: http.MethodPost, path: "/v1/runs/{id}/messages", handle: withBody(a.steerRun)},
		{method: http.MethodPost, path: "/v1/runs/{id}/pause", handle: a.control((*agent.Host).Pause)},
		{method: http.MethodPost, path: "/v1/runs/{id}/resume", handle: a.control((*agent.Host).Resume)},
		{method: http.MethodPost, path: "/v1/runs/{id}/stop", handle: a.control((*agent.Host).Stop)},
		{method: http.MethodPost, path: "/v1/runs/{id}/rewind", handle: withBody(a.rewindRun)},
		{method: http.MethodGet, path: "/healthz", handle: a.health, public: true},
		{method: http.MethodGet, path: "/readyz", handle: a.readiness, public: true},
		{method: http.MethodGet, path: "/openapi.json", handle: a.openAPI, public: true},
	}
}

// probeTime bounds the readiness check, so that a hung store reads as "not ready".
const probeTime = 2 * time.Second

//go:embed openapi.json
var description []byte

func (*api) health(*exchange) (any, error) { return map[string]string{"status": "ok"}, nil }

// readiness needs no key, so only the log is told why the replica is not ready.
func (a *api) readiness(x *exchange) (any, error) {
	select {
	case <-a.Draining:
		return nil, unavailable("This replica is shutting down. Use another, or try again once it has restarted.")
	default:
	}
	if a.Ready != nil {
		ctx, cancel := context.WithTimeout(x.ctx, probeTime)
		defer cancel()
		if err := a.Ready(ctx); err != nil {
			return nil, fmt.Errorf("%w (%w)", unavailable("Gatepost is not ready. Its log has the cause; gatepost doctor finds the fix."), err)
		}
	}
	return a.health(x)
}

func (*api) openAPI(*exchange) (any, error) { return json.RawMessage(description), nil }
