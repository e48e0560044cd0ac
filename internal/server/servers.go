package server

import (
	"context"
	"encoding/json"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/internal/tools"
)

// ruleServers lends the pool to the gate, for preconditions and undos.
type ruleServers struct{ pool *tools.Pool }

var statusOf = map[tools.Outcome]approvals.Status{
	tools.Succeeded: approvals.Succeeded, tools.Failed: approvals.Failed, tools.NotRun: approvals.Cancelled, tools.Unknown: approvals.Unknown,
}

func (s ruleServers) Connect(ctx context.Context, server string) (approvals.Caller, error) {
	conn, err := s.pool.Connect(ctx, server)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, tool string, args json.RawMessage, key string) approvals.Answer {
		result := conn.Call(ctx, tool, args, key)
		return approvals.Answer{Status: statusOf[result.Outcome], Text: result.Text}
	}, nil
}
