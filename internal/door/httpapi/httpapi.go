// Package httpapi serves the API through which agents ask, wait, claim and
// report. No route decides: that takes a person in Slack.
//
// Input is read strictly, because a field that is quietly ignored could change
// which rule a call meets. Arguments stay raw JSON from the body to the answer.
// openapi.json describes every route, and a test holds the two together.
package httpapi

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"path"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/agent"
	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/base/admit"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/door/citoken/verifier"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// Options are what the API serves, and to whom.
type Options struct {
	Approvals *approvals.Service
	// Runs is nil in a service that hosts no agents.
	Runs *agent.Host
	Keys *Keyring
	// Tokens is nil where no OIDC token is taken.
	Tokens *verifier.Verifier
	// Ready says why this replica cannot serve now. Nil means that it always can.
	Ready func(context.Context) error
	// Faults, if set, says why a replica that is ready refuses new work.
	Faults func(context.Context) []store.Fault
	// Draining closes at shutdown. Long polls then answer at once, and /readyz fails.
	Draining <-chan struct{}
	Log      *slog.Logger
}

type api struct{ Options }

func (a *api) routes() []route {
	return []route{
		{method: http.MethodPost, path: "/v1/requests", handle: withBody(a.ask)},
		{method: http.MethodGet, path: "/v1/requests", handle: a.list, heavy: true, query: []string{"status", "run_id", "limit", "cursor"}},
		{method: http.MethodGet, path: "/v1/requests/{id}", handle: a.get, query: []string{"wait", "questions"}},
		{method: http.MethodGet, path: "/v1/requests/{id}/events", handle: a.events},
		{method: http.MethodPost, path: "/v1/requests/{id}/claim", handle: withBody(a.claim)},
		{method: http.MethodPost, path: "/v1/requests/{id}/result", handle: withBody(a.report)},
		{method: http.MethodPost, path: "/v1/requests/{id}/abandon", handle: withBody(a.abandon)},
		{method: http.MethodPost, path: "/v1/requests/{id}/cancel", handle: withBody(a.cancel)},
		{method: http.MethodPost, path: "/v1/requests/{id}/ack", handle: a.ack},
		{method: http.MethodPost, path: "/v1/requests/{id}/waiting", handle: withBody(a.setWaiting)},
		{method: http.MethodPost, path: "/v1/requests/{id}/comments", handle: withBody(a.reply)},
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
		{method: http.MethodPost, path: "/v1/login", handle: a.beginLogin, public: true},
		{method: http.MethodGet, path: "/v1/login", handle: a.showLogin, public: true},
		{method: http.MethodPost, path: "/v1/logout", handle: a.logout, public: true},
		{method: http.MethodGet, path: "/healthz", handle: a.health, public: true},
		{method: http.MethodGet, path: "/readyz", handle: a.readiness, public: true},
		{method: http.MethodGet, path: "/openapi.json", handle: a.openAPI, public: true},
	}
}

// probeTime bounds the readiness check, so that a hung store reads as "not ready".
const probeTime = 2 * time.Second

func (*api) health(*exchange) (any, error) { return map[string]string{"status": "ok"}, nil }

// readiness needs no key, so only the log is told why the replica is not ready. A fault
// leaves it ready: every replica has the same, and without any, results and heartbeats would be lost too.
func (a *api) readiness(x *exchange) (any, error) {
	select {
	case <-a.Draining:
		return nil, unavailable("This replica is shutting down. Use another, or try again once it has restarted.")
	default:
	}
	ctx, cancel := context.WithTimeout(x.ctx, probeTime)
	defer cancel()
	if a.Ready != nil {
		if err := a.Ready(ctx); err != nil {
			return nil, fmt.Errorf("%w (%w)", unavailable("Gatepost is not ready. Its log has the cause; gatepost doctor finds the fix."), err)
		}
	}
	if a.Faults != nil {
		if faults := a.Faults(ctx); len(faults) > 0 {
			return map[string]any{"status": "degraded", "faults": faults}, nil
		}
	}
	return a.health(x)
}

// handler returns what to answer as JSON. The status is 200 unless it calls markCreated.
type handler func(*exchange) (any, error)

// withBody makes a handler of a function that takes the decoded body.
func withBody[B any](handle func(*exchange, B) (any, error)) handler {
	return func(x *exchange) (any, error) {
		var body B
		if err := x.decode(&body); err != nil {
			return nil, err
		}
		return handle(x, body)
	}
}

type route struct {
	method, path string
	handle       handler
	// query names the parameters that the route takes.
	query []string
	// public routes need no key, or check one themselves. They ignore the query.
	public bool
	// heavy routes may answer with the arguments of many calls.
	heavy bool
}

// exchange is an HTTP request that has reached a route, and what is known of its answer.
type exchange struct {
	*http.Request
	Caller
	body []byte

	// ctx is the HTTP request's context, with the call's permit to work.
	ctx    context.Context
	slot   *admit.Slot
	permit *admit.Permit

	status       int
	answerHeader http.Header
}

// id is the request or run that the path names.
func (x *exchange) id() string { return x.PathValue("id") }

// markCreated answers with 201, unless the POST was a repeat that created nothing. location may be empty.
func (x *exchange) markCreated(created bool, location string) {
	if created {
		x.status = http.StatusCreated
	}
	if created && location != "" {
		x.answerHeader.Set("Location", location)
	}
}

// New returns the handler of /v1, /healthz, /readyz and /openapi.json. It
// answers any other path with a problem, so it can be a mux's fallback.
// It dispatches on the method itself, since ServeMux's own refusals are plain text.
func New(options Options) http.Handler {
	a := &api{options}
	paths := map[string]map[string]route{}
	for _, rt := range a.routes() {
		if paths[rt.path] == nil {
			paths[rt.path] = map[string]route{}
		}
		paths[rt.path][rt.method] = rt
		if rt.method == http.MethodGet {
			paths[rt.path][http.MethodHead] = rt
		}
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/", refuseRoute)
	for pattern, methods := range paths {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if route, found := methods[r.Method]; found {
				a.serve(w, r, route)
				return
			}
			allowed := slices.Sorted(maps.Keys(methods))
			w.Header().Set("Allow", strings.Join(allowed, ", "))
			newProblem(http.StatusMethodNotAllowed, "method_not_allowed",
				"This route does not take that method. Use %s.", strings.Join(allowed, " or ")).write(w)
		})
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// ServeMux would redirect, and clients of this API follow no redirects.
		if r.URL.Path != path.Clean(r.URL.Path) {
			refuseRoute(w, r)
			return
		}
		mux.ServeHTTP(w, r)
	})
}

func refuseRoute(w http.ResponseWriter, _ *http.Request) {
	newProblem(http.StatusNotFound, "no_such_route",
		"There is no such route. Look for a typo or an extra slash; /openapi.json lists the routes.").write(w)
}

func (a *api) serve(w http.ResponseWriter, r *http.Request, route route) {
	x := &exchange{Request: r, ctx: r.Context(), status: http.StatusOK, answerHeader: w.Header()}
	defer x.release()
	answer, err := a.call(w, x, route)
	var body []byte
	if err == nil {
		body, err = jsonarg.Marshal(answer)
	}
	x.permit.ReleaseShared()
	if err != nil {
		a.refuse(w, r, route.method+" "+route.path, err)
		return
	}
	send(w, x.status, "application/json", body)
}

// refuse answers with a problem, and logs one that is the service's own.
func (o Options) refuse(w http.ResponseWriter, r *http.Request, route string, err error) {
	p := problemFor(err)
	if p.Status >= http.StatusInternalServerError && r.Context().Err() == nil {
		o.Log.Error("cannot answer", "route", route, "error", err)
	}
	p.write(w)
}

func (a *api) call(w http.ResponseWriter, x *exchange, route route) (answer any, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic of type %T\n%s", cause, debug.Stack()) // its value could hold an argument
		}
	}()
	if !route.public {
		if x.Caller, err = a.authenticate(x.ctx, x.Header); err != nil {
			return nil, err
		}
		if err := checkQuery(x.URL.RawQuery, route.query); err != nil {
			return nil, err
		}
		if err := x.admit(w, route); err != nil {
			return nil, err
		}
	}
	// It is checked here, so that no route can forget it.
	if strings.HasPrefix(route.path, "/v1/requests/{id}") {
		if err := a.Approvals.CheckOwner(x.ctx, x.Principal, x.id()); err != nil {
			return nil, err
		}
	}
	return route.handle(x)
}

func send(w http.ResponseWriter, status int, contentType string, body []byte) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(admit.TransferTime))
	header := w.Header()
	header.Set("Content-Type", contentType)
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Content-Length", strconv.Itoa(len(body)+1))
	w.WriteHeader(status)
	_, _ = w.Write(append(body, '\n')) // a caller that has gone will ask again
}

// admit reads the body, and only then waits for a permit, so that a slow sender holds none.
func (x *exchange) admit(w http.ResponseWriter, route route) (err error) {
	if x.slot, err = admit.TakeSlot(x.ctx, x.Agent); err != nil {
		return busy()
	}
	x.slot.Heavy = route.heavy
	if route.method == http.MethodPost {
		if x.body, err = x.slot.ReadBody(w, x.Request, maxBody); err != nil {
			return readProblem(err)
		}
		x.body = bytes.TrimPrefix(x.body, []byte(byteOrderMark))
	}
	x.ctx, x.permit, err = x.slot.Permit(x.ctx)
	return err
}

// release gives back as much as admit took.
func (x *exchange) release() {
	x.permit.Release()
	if x.slot != nil {
		x.slot.Release()
	}
}

func busy() *problem {
	return newProblem(http.StatusTooManyRequests, string(request.TooMany),
		"This agent has too many calls under way on this replica, so this one did nothing. Send fewer at once.").retryIn(retryOutage)
}
