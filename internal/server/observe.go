package server

import (
	"cmp"
	"context"
	"crypto/subtle"
	"log/slog"
	"maps"
	"net/http"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/base/traceparent"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/server/metrics"
)

// levels are the log levels of decisions and outcomes. Any other event is logged for debugging only.
var levels = map[string]slog.Level{
	"decided": slog.LevelInfo, "finished": slog.LevelInfo, "settled": slog.LevelInfo, "lapsed": slog.LevelInfo, "cancelled": slog.LevelInfo,
	"refused": slog.LevelInfo, "unknown": slog.LevelWarn, "late_result": slog.LevelWarn,
}

// settings are those of today's config, with this replica's metrics, traces and log attached.
func (s *Service) settings() approvals.Settings {
	settings := s.config.settings()
	if settings.Observe = s.observe; s.tracer != nil {
		settings.Trace = traceparent.Of
	}
	return settings
}

// observe counts, traces and logs an event of a request.
func (s *Service) observe(ctx context.Context, r *request.Request, row audit.Row) {
	s.metrics.Observe(r, row)
	var traceID string
	if s.tracer != nil {
		traceID = s.tracer.Observe(ctx, r, row)
	}
	level, notable := levels[row.Type]
	if !notable {
		level = slog.LevelDebug
	}
	if !s.log.Enabled(ctx, level) {
		return
	}
	// A row's message and changes stay out: they can quote an argument.
	s.log.LogAttrs(ctx, level, row.Type, slog.String("request", r.ID), slog.String("agent", r.Agent), slog.String("tool", r.Tool),
		slog.String("rule", row.Rule), slog.String("status", row.Status), slog.String("actor", row.ID),
		unlessEmpty("decision", row.Decision), unlessEmpty("trace_id", traceID))
}

func unlessEmpty(key, value string) slog.Attr {
	if value == "" {
		return slog.Attr{}
	}
	return slog.String(key, value)
}

// watchBacklog gives the metrics their gauges, and the count of tokens.
func (s *Service) watchBacklog() {
	backlog := metrics.Backlog{Store: s.store, Gate: s.gate, Agents: func() []string {
		agents := slices.AppendSeq(s.keys.Agents(), maps.Keys(s.config.Load().Agents))
		slices.Sort(agents)
		return slices.Compact(agents)
	}}
	for _, handler := range s.jobs() {
		backlog.Kinds = append(backlog.Kinds, handler.Kind)
	}
	s.metrics.Watch(backlog)
	s.metrics.WatchBudgets(s.gate)
	s.host.OnTokens = s.metrics.Spent
}

var (
	// probes are polled all day. Counting them would drown out what people and agents do.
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

var (
	// proxyHeader matches the headers by which proxies, CDNs and meshes show themselves.
	proxyHeader = regexp.MustCompile(`(?i)forwarded|^via$|^cdn-loop$|(real|client|connecting)-?ip|^x-(envoy|original)-`)
	// sharedAddresses are private too (RFC 6598). Clusters and VPNs use them.
	sharedAddresses = netip.MustParsePrefix("100.64.0.0/10")
)

// guardMetrics keeps the metrics from the public, since they share a port with Slack's endpoints.
func guardMetrics(token func() *string, metrics http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		switch want := *token(); {
		case want == "" && !directAndPrivate(r):
			http.Error(w, "/metrics answers only a direct request from a private address. "+
				"To scrape through a proxy, set GATEPOST_METRICS_TOKEN, and send that as a bearer token.", http.StatusForbidden)
		case want != "" && (!strings.EqualFold(scheme, "Bearer") || subtle.ConstantTimeCompare([]byte(given), []byte(want)) == 0):
			w.Header().Set("WWW-Authenticate", `Bearer realm="gatepost"`)
			http.Error(w, "Send the service's GATEPOST_METRICS_TOKEN as a bearer token.", http.StatusUnauthorized)
		default:
			metrics.ServeHTTP(w, r)
		}
	})
}

func directAndPrivate(r *http.Request) bool {
	for name := range r.Header {
		if proxyHeader.MatchString(name) {
			return false
		}
	}
	peer, _ := netip.ParseAddrPort(r.RemoteAddr)
	address := peer.Addr().Unmap()
	// A plain proxy_pass of nginx adds no header, but has long spoken HTTP/1.0, which scrapers do not.
	return r.ProtoAtLeast(1, 1) && (address.IsLoopback() || address.IsPrivate() || address.IsLinkLocalUnicast() || sharedAddresses.Contains(address))
}
