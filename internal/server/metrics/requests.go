package metrics

import (
	"strings"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
)

// Observe counts an audit row that this replica committed.
func (m *Metrics) Observe(r *approvals.Request, row audit.Row) {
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
		if row.Status != string(approvals.Approved) { // to run it again is no outcome yet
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
