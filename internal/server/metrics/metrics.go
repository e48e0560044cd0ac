// Package metrics serves a replica's figures to Prometheus.
//
// Counters and histograms hold what this replica did. Gauges are read from Redis
// at each scrape, so all replicas agree on them. Every label comes from the
// config or from a fixed list, and none from a caller.
package metrics

import (
	"net/http"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/gatepost-bot/gatepost/internal/base/version"
)

const namespace = "gatepost"

// Metrics are the figures of one replica. They are safe for concurrent use.
type Metrics struct {
	registry *prometheus.Registry

	requests, decisions, outcomes, refusals *prometheus.CounterVec
	timeToDecision                          *prometheus.HistogramVec
	jobLag                                  *prometheus.HistogramVec
	jobFailures, deliveryFailures           *prometheus.CounterVec
	answers                                 *prometheus.CounterVec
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

	m.refusals.WithLabelValues() // increase() cannot see the first event of a series that starts with it
	build := prometheus.NewGauge(prometheus.GaugeOpts{
		Namespace: namespace, Name: "build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": version.String()},
	})
	build.Set(1)
	m.registry.MustRegister(build, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

func (m *Metrics) counter(name, help string, labels ...string) *prometheus.CounterVec {
	counter := prometheus.NewCounterVec(prometheus.CounterOpts{Namespace: namespace, Name: name, Help: help}, labels)
	m.registry.MustRegister(counter)
	return counter
}

func (m *Metrics) histogram(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
	histogram := prometheus.NewHistogramVec(prometheus.HistogramOpts{Namespace: namespace, Name: name, Help: help, Buckets: buckets}, labels)
	m.registry.MustRegister(histogram)
	return histogram
}

// Handler serves a scrape.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}

// Answered counts an HTTP response. route is a pattern, never a caller's path.
func (m *Metrics) Answered(route string, code int) {
	m.answers.WithLabelValues(route, strconv.Itoa(code)).Inc()
}
