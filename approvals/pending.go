package approvals

import (
	"context"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/request"
)

// Counting an agent's pending requests reads every partition. A count that leaves room for far more
// than one Redis could store in a moment is good for that moment.
const (
	ampleRoom     = 2000
	ampleRoomTime = 100 * time.Millisecond
)

type pendingCount struct {
	pending int
	at      time.Time
}

// checkPendingLimit refuses new requests that would take an agent over its limit.
func (s *Service) checkPendingLimit(ctx context.Context, agent string, wanted int) error {
	limit, now := s.settings().PendingPerAgent, time.Now()
	stored, _ := s.pendingCounts.Load(agent)
	if last, ok := stored.(pendingCount); ok && now.Sub(last.at) < ampleRoomTime && last.pending+wanted+ampleRoom <= limit {
		return nil
	}
	pending, err := s.store.Count(ctx, statusIndex(agent, request.Pending))
	if err != nil {
		return err
	}
	if s.pendingCounts.Store(agent, pendingCount{pending, now}); pending+wanted > limit {
		return request.Refuse(request.TooMany,
			"This agent has %d pending requests, and may have %d. Wait for decisions, cancel some, or raise limits.pending_per_agent.", pending, limit)
	}
	return nil
}
