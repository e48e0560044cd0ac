package report

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/gatepost-bot/gatepost/internal/base/figures"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/record/tokens"
	"github.com/gatepost-bot/gatepost/internal/report/history"
)

// AgentTokens is what a hosted agent's model read and wrote, on the UTC days that a period touches.
type AgentTokens struct {
	Agent string `json:"agent"`
	tokens.Count
}

// readTokens lists the agents that used the most first.
func readTokens(ctx context.Context, s *store.Store, period history.Period) (rows []AgentTokens, err error) {
	sums, err := tokens.Between(ctx, s, period.Since, period.Until.Add(-time.Nanosecond))
	for agent, used := range sums {
		rows = append(rows, AgentTokens{mask.Name(agent), used})
	}
	slices.SortFunc(rows, func(a, b AgentTokens) int { return cmp.Or(b.Total()-a.Total(), cmp.Compare(a.Agent, b.Agent)) })
	return rows, err
}

// Spending says how many tokens each hosted agent used, or is "" if none used any.
func (r *Report) Spending() string {
	return lists.Join(r.Tokens, " ", func(t AgentTokens) string {
		return fmt.Sprintf("The model of %s read %s (%s cached) and wrote %s.",
			t.Agent, figures.Count(t.Input, "token"), figures.Share(t.Cached, t.Input), figures.Number(t.Output))
	})
}
