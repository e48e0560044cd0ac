package httpapi

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"path"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/internal/base/admit"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
)

type route struct {
	method, path string
	handle       func(*exchange) (reply, error)
	// query names the parameters that the route takes.
	query []string
	// public routes need no key, and ignore the query.
	public bool
	// heavy routes may answer with the arguments of many calls.
	heavy bool
}

// exchange is an HTTP request that has been admitted to a route.
type exchange struct {
	*http.Request
	// agent is the name of the caller's key.
	agent string
	body  []byte

	ctx  context.Context
	pass *admit.Pass
	turn *admit.Turn
}

// Context is the HTTP request's, with the exchange's turn.
func (x *exchange) Context() context.Context { return x.ctx }

// id is the request or run that the path names.
func (x *exchange) id() string { return x.PathValue("id") }

// reply is a route's answer.
type reply struct {
	status   int
	location string
	body     any
}

func ok(body any) (reply, error) { return reply{status: http.StatusOK, body: body}, nil }

// made answers a POST that is safe to repeat.
func made(created bool, location string, body any) (reply, error) {
	if !created {
		return ok(body)
	}
	return reply{status: http.StatusCreated, location: location, body: body}, nil
}

// router dispatches on the method itself, since ServeMux's own refusals are plain text.
func (a *api) router() http.Handler {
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
			} else {
				refuseMethod(w, slices.Sorted(maps.Keys(methods)))
			}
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

func refuseMethod(w http.ResponseWriter, allowed []string) {
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	newProblem(http.StatusMethodNotAllowed, "method_not_allowed",
		"This route does not take that method. Use %s.", strings.Join(allowed, " or ")).write(w)
}

func (a *api) serve(w http.ResponseWriter, r *http.Request, route route) {
	x := &exchange{Request: r, ctx: r.Context()}
	defer x.leave()
	answer, err := a.call(w, x, route)
	var body []byte
	if err == nil {
		body, err = jsonarg.Marshal(answer.body)
	}
	if x.turn != nil {
		x.turn.Answer()
	}
	if err != nil {
		p := problemFor(err)
		if p.Status >= http.StatusInternalServerError && r.Context().Err() == nil {
			a.Log.Error("cannot answer", "route", route.method+" "+route.path, "error", err)
		}
		p.write(w)
		return
	}
	if answer.location != "" {
		w.Header().Set("Location", answer.location)
	}
	send(w, answer.status, "application/json", body)
}

func (a *api) call(w http.ResponseWriter, x *exchange, route route) (answer reply, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic of type %T\n%s", cause, debug.Stack()) // its value could hold an argument
		}
	}()
	if !route.public {
		if x.agent, err = a.keys.identify(x.Header); err != nil {
			return answer, err
		}
		if err := checkQuery(x.URL.RawQuery, route.query); err != nil {
			return answer, err
		}
		if err := x.enter(w, route); err != nil {
			return answer, err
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

// enter reads the body, and only then waits for a turn, so that a slow sender holds none.
func (x *exchange) enter(w http.ResponseWriter, route route) (err error) {
	if x.pass, err = admit.Enter(x.ctx, x.agent); err != nil {
		return busy()
	}
	x.pass.Heavy = route.heavy
	if route.method == http.MethodPost {
		if x.body, err = x.pass.ReadBody(w, x.Request, maxBody); err != nil {
			return unread(err)
		}
	}
	x.ctx, x.turn, err = x.pass.Turn(x.ctx)
	return err
}

// leave gives back as much as enter took.
func (x *exchange) leave() {
	if x.turn != nil {
		x.turn.End()
	}
	if x.pass != nil {
		x.pass.Leave()
	}
}

func busy() *problem {
	p := newProblem(http.StatusTooManyRequests, string(approvals.TooMany),
		"This agent has too many calls under way on this replica, so this one did nothing. Send fewer at once.")
	p.retryAfter = retryOutage
	return p
}
