package server

import (
	"cmp"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/internal/record/store"
)

var (
	// probes are called by the clock, and would drown what people and agents do.
	probes  = []string{"/healthz", "/readyz", "/metrics"}
	methods = []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodDelete}
)

// observed counts, traces and logs what mux answers. It passes on none of the
// caller's own words: a route is the pattern that matched, not the path.
func (s *Service) observed(mux http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if slices.Contains(probes, r.URL.Path) {
			mux.ServeHTTP(w, r)
			return
		}
		endSpan := func(string, string, int) {}
		if s.tracer != nil {
			r, endSpan = s.tracer.Serving(r)
		}
		started, answer := time.Now(), &statusWriter{ResponseWriter: w}
		mux.ServeHTTP(answer, r)

		method, route, code := methodOf(r), routeOf(r), cmp.Or(answer.code, http.StatusOK)
		s.metrics.Answered(route, code)
		endSpan(method, route, code)
		if s.log.Enabled(r.Context(), slog.LevelDebug) {
			s.log.Debug("answered", "method", method, "route", route, "code", code, "took", time.Since(started), unlessEmpty("request", requestOf(r)))
		}
	})
}

func methodOf(r *http.Request) string {
	if slices.Contains(methods, r.Method) {
		return r.Method
	}
	return "_OTHER" // as OpenTelemetry's conventions spell it
}

// routeOf is the path of the pattern that a ServeMux noted on the request, or "other".
func routeOf(r *http.Request) string {
	if _, path, _ := strings.Cut(r.Pattern, "/"); path != "" {
		return "/" + path
	}
	return "other"
}

func requestOf(r *http.Request) string {
	id := r.PathValue("id")
	if _, err := store.PartitionOf(id); err != nil || !store.IsKind(id, "req") {
		return ""
	}
	return id
}

// statusWriter notes the status code of a response.
type statusWriter struct {
	http.ResponseWriter
	code int
}

func (w *statusWriter) WriteHeader(code int) {
	w.code = code
	w.ResponseWriter.WriteHeader(code)
}

// Unwrap lets an http.ResponseController flush, and set deadlines.
func (w *statusWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
