package approvals

import (
	"context"

	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// Backlog returns, for each agent, how many requests have a status and when the
// oldest of them was made. It reads no request.
func (s *Service) Backlog(ctx context.Context, status Status, agents []string) ([]store.Depth, error) {
	indexes := make([]string, len(agents))
	for i, agent := range agents {
		indexes[i] = statusIndex(agent, status)
	}
	return s.store.Depths(ctx, indexes)
}
