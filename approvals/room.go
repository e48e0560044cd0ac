package approvals

import (
	"context"
	"sync"
	"time"
)

// An agent that is far below its limit is counted only now and then. Each
// replica lets it add a few in between, which together stay within the margin.
const (
	roomMargin   = 1000
	roomPerCount = 25
	roomFor      = time.Second
)

// room is how many more requests each agent may make here before it is counted again.
type room struct {
	mu     sync.Mutex
	spare  map[string]int
	expiry time.Time
}

func (r *room) take(agent string, wanted int) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if now := time.Now(); now.After(r.expiry) {
		r.spare, r.expiry = map[string]int{}, now.Add(roomFor)
	}
	if r.spare[agent] < wanted {
		return false
	}
	r.spare[agent] -= wanted
	return true
}

func (r *room) give(agent string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.spare[agent] = roomPerCount
}

func (s *Service) checkRoom(ctx context.Context, agent string, wanted int) error {
	if s.room.take(agent, wanted) {
		return nil
	}
	pending, err := s.store.Count(ctx, statusIndex(agent, Pending))
	if err != nil {
		return err
	}
	limit := s.settings().PendingPerAgent
	if pending+wanted > limit {
		return refuse(TooMany, "This agent has %d pending requests, and may have %d. Wait for decisions, cancel some, or raise limits.pending_per_agent.",
			pending, limit)
	}
	if pending+wanted+roomMargin <= limit {
		s.room.give(agent)
	}
	return nil
}
