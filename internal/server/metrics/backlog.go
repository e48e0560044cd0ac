package metrics

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/singleflight"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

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

// Watch adds a backlog's gauges to every scrape.
func (m *Metrics) Watch(backlog Backlog) { m.registry.MustRegister(&gauges{Backlog: backlog}) }

type gauges struct {
	Backlog
	// Anyone may scrape, so scrapes that overlap share one read of Redis.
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
	waiting, err := g.Gate.Backlog(ctx, approvals.Pending, agents)
	if err != nil {
		return nil, err
	}
	unsettled, err := g.Gate.Backlog(ctx, approvals.Unknown, agents)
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
