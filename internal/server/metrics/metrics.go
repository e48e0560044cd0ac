// Package metrics serves a replica's figures to Prometheus.
//
// Counters and histograms hold what this replica did. Gauges are read from Redis
// at each scrape, so all replicas agree on them. Every label comes from the
// config or from a fixed list, and none from a caller.
package metrics

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/sync/singleflight"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/base/version"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/jobs"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/record/tokens"
)

const namespace = "gatepost"

// Metrics are the figures of one replica. They are safe for concurrent use.
type Metrics struct {
	registry *prometheus.Registry

	requests, decisions, outcomes, refusals *prometheus.CounterVec
	timeToDecision                          *prometheus.HistogramVec
	jobLag                                  *prometheus.HistogramVec
	jobFailures, deliveryFailures           *prometheus.CounterVec
	answers, tokens                         *prometheus.CounterVec
}

// New returns metrics that are all zero.
func New() *Metrics {
	m := &Metrics{registry: prometheus.NewRegistry()}
	m.requests = m.counter("requests_total", "Requests made.", "rule")
	m.decisions = m.counter("decisions_total", "Requests decided.", "rule", "decision", "by")
	m.outcomes = m.counter("outcomes_total", "Outcomes of approved requests.", "rule", "status")
	m.refusals = m.counter("refusals_total", "Clicks and edits on a request that were turned away.")
	m.timeToDecision = m.histogram("time_to_decision_seconds", "Time from a request to a person's decision.",
		[]float64{2, 5, 15, 30, 60, 120, 300, 900, 1800, 3600, 4 * 3600, 12 * 3600, 24 * 3600, 72 * 3600}, "rule")
	m.jobLag = m.histogram("job_lag_seconds", "How long after they were due jobs started.",
		[]float64{0.01, 0.05, 0.25, 1, 2.5, 10, 30, 60, 300}, "kind")
	m.jobFailures = m.counter("job_failures_total", "Attempts at a job that failed.", "kind")
	m.deliveryFailures = m.counter("delivery_failures_total", "Attempts to reach Slack or a webhook that failed, and will be retried.", "to")
	m.answers = m.counter("http_responses_total", "HTTP requests answered.", "route", "code")
	m.tokens = m.counter("model_tokens_total", "Tokens that hosted agents' models read and wrote.", "agent", "kind")

	m.refusals.WithLabelValues() // increase() cannot see the first event of a series that starts with it
	build := prometheus.NewGauge(prometheus.GaugeOpts{
		Namespace: namespace, Name: "build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": version.String()},
	})
	build.Set(1)
	m.registry.MustRegister(build, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

func (m *Metrics) counter(name, help string, labels ...string) *prometheus.CounterVec {
	return promauto.With(m.registry).NewCounterVec(prometheus.CounterOpts{Namespace: namespace, Name: name, Help: help}, labels)
}

func (m *Metrics) histogram(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
	return promauto.With(m.registry).NewHistogramVec(prometheus.HistogramOpts{Namespace: namespace, Name: name, Help: help, Buckets: buckets}, labels)
}

// Handler serves a scrape.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}

// Answered counts an HTTP response. route is a pattern, never a caller's path.
func (m *Metrics) Answered(route string, code int) {
	m.answers.WithLabelValues(route, strconv.Itoa(code)).Inc()
}

// Spent counts the tokens of a model call. The kinds do not overlap, so they can be priced and added.
func (m *Metrics) Spent(agent string, used tokens.Count) {
	for kind, n := range map[string]int{"input": used.Input - used.Cached, "cached": used.Cached, "output": used.Output} {
		m.tokens.WithLabelValues(agent, kind).Add(float64(max(n, 0)))
	}
}

// Observe counts an audit row that this replica committed.
func (m *Metrics) Observe(r *request.Request, row audit.Row) {
	switch row.Type {
	case "requested":
		m.requests.WithLabelValues(row.Rule).Inc()
	case "decided":
		by := decider(row)
		m.decisions.WithLabelValues(row.Rule, row.Decision, by).Inc()
		if by == "person" {
			m.timeToDecision.WithLabelValues(row.Rule).Observe(row.At.Sub(r.CreatedAt).Seconds())
		}
	case "refused":
		m.refusals.WithLabelValues().Inc()
	case "finished", "settled", "unknown", "lapsed", "cancelled":
		if row.Status != string(request.Approved) { // a request that is settled by running it again has no outcome yet
			m.outcomes.WithLabelValues(row.Rule, row.Status).Inc()
		}
	}
}

// decider is the kind of actor that decided, since a label must name nobody.
func decider(row audit.Row) string {
	switch kind, _, _ := strings.Cut(row.ID, ":"); {
	case row.Grant != "":
		return "grant"
	case kind == "policy", kind == "scheduler", kind == "agent", kind == "operator", kind == "gatepost":
		return kind
	default:
		return "person"
	}
}

// destinations say where the kinds of job that deliver something send it.
var destinations = map[string]string{
	jobs.Post: "slack", jobs.Update: "slack", jobs.Notify: "slack", jobs.Nudge: "slack",
	jobs.Digest: "slack", jobs.Summary: "slack", jobs.Reply: "slack", jobs.Status: "slack", jobs.Thread: "slack",
	jobs.Webhook: "webhook",
}

// Measure returns the handlers, with their lag and their failures recorded.
func (m *Metrics) Measure(handlers []jobs.Handler) []jobs.Handler {
	measured := slices.Clone(handlers)
	for i, handler := range handlers {
		lag, failures := m.jobLag.WithLabelValues(handler.Kind), m.jobFailures.WithLabelValues(handler.Kind)
		undelivered := func() {}
		if to, delivers := destinations[handler.Kind]; delivers {
			undelivered = m.deliveryFailures.WithLabelValues(to).Inc
		}
		measured[i].Started = func(late time.Duration) { lag.Observe(late.Seconds()) }
		measured[i].Do = func(ctx context.Context, subject string) (time.Time, error) {
			again, err := handler.Do(ctx, subject)
			if err != nil && ctx.Err() == nil {
				if failures.Inc(); !isStoreFailure(err) {
					undelivered()
				}
			}
			return again, err
		}
	}
	return measured
}

// isStoreFailure reports whether a job failed on Gatepost's side, before it could deliver anything.
func isStoreFailure(err error) bool {
	return errors.Is(err, store.ErrUnavailable) || errors.Is(err, store.ErrUnreadable) || request.CodeOf(err) == request.Unavailable
}

// readTime is short enough that a scrape reports a hung Redis before Prometheus gives up on it.
const readTime = 3 * time.Second

var (
	redisUp       = describe("redis_up", "Whether Redis answered this scrape. If not, the gauges that come from it are absent.")
	pending       = describe("requests_pending", "Requests that wait for a decision.", "agent")
	oldestPending = describe("oldest_pending_age_seconds", "Age of the oldest pending request, or 0.", "agent")
	unknown       = describe("requests_unknown", "Requests whose outcome a person must settle.", "agent")
	overdue       = describe("job_overdue_seconds", "How long the earliest job that no replica has started has been due, or 0.", "kind")
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(prometheus.BuildFQName(namespace, "", name), help, labels, nil)
}

// Backlog says where the gauges come from.
type Backlog struct {
	Store *store.Store
	Gate  *approvals.Service
	// Agents lists today's agents, each once.
	Agents func() []string
	// Kinds are the kinds of job.
	Kinds []string
}

// Watch adds the gauges of a backlog and its store to every scrape.
func (m *Metrics) Watch(backlog Backlog) {
	m.registry.MustRegister(&gauges{Backlog: backlog}, storeGauges{backlog.Store})
}

type gauges struct {
	Backlog
	// Scrapes that overlap share one read of Redis, so that many of them cannot load it.
	reading singleflight.Group
}

func (*gauges) Describe(descriptions chan<- *prometheus.Desc) {
	for _, description := range []*prometheus.Desc{redisUp, pending, oldestPending, unknown, overdue} {
		descriptions <- description
	}
}

func (g *gauges) Collect(metrics chan<- prometheus.Metric) {
	read, err, _ := g.reading.Do("", func() (any, error) { return g.read() })
	if err != nil {
		metrics <- gauge(redisUp, 0) // the scheduler logs the cause each second
		return
	}
	metrics <- gauge(redisUp, 1)
	for _, metric := range read.([]prometheus.Metric) {
		metrics <- metric
	}
}

func (g *gauges) read() (metrics []prometheus.Metric, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), readTime)
	defer cancel()
	agents := g.Agents()
	waiting, err := g.Gate.Backlog(ctx, request.Pending, agents)
	if err != nil {
		return nil, err
	}
	unsettled, err := g.Gate.Backlog(ctx, request.Unknown, agents)
	if err != nil {
		return nil, err
	}
	for i, agent := range agents {
		metrics = append(metrics,
			gauge(pending, float64(waiting[i].Count), agent),
			gauge(oldestPending, g.secondsSince(waiting[i].Earliest), agent),
			gauge(unknown, float64(unsettled[i].Count), agent))
	}

	late := map[string]float64{}
	err = g.Store.NextJobs(ctx, g.Kinds, func(kind string, _ store.Partition, due time.Time) {
		late[kind] = max(late[kind], g.secondsSince(due))
	})
	for _, kind := range g.Kinds {
		metrics = append(metrics, gauge(overdue, late[kind], kind))
	}
	return metrics, err
}

func (g *gauges) secondsSince(then time.Time) float64 {
	if then.IsZero() {
		return 0
	}
	return max(g.Store.Now().Sub(then).Seconds(), 0)
}

func gauge(description *prometheus.Desc, value float64, labels ...string) prometheus.Metric {
	return prometheus.MustNewConstMetric(description, prometheus.GaugeValue, value, labels...)
}
