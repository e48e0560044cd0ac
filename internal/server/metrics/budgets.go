package metrics

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/gatepost-bot/gatepost/approvals"
)

var (
	budgetLimit = describe("budget_limit", "A budget's limit.", "budget")
	budgetLeft  = describe("budget_left", "What calls may still take from a budget. Of one with by, the least that any value has left.", "budget")
)

// WatchBudgets adds the budgets' gauges to every scrape.
func (m *Metrics) WatchBudgets(gate *approvals.Service) { m.registry.MustRegister(budgets{gate}) }

type budgets struct{ gate *approvals.Service }

func (budgets) Describe(descriptions chan<- *prometheus.Desc) {
	descriptions <- budgetLimit
	descriptions <- budgetLeft
}

func (b budgets) Collect(metrics chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), readTime)
	defer cancel()
	for _, budget := range b.gate.Budgets(ctx) {
		limit, _ := budget.Limit.Float64()
		left, _ := budget.Left.Float64()
		metrics <- gauge(budgetLimit, limit, budget.Name)
		metrics <- gauge(budgetLeft, left, budget.Name)
	}
}
