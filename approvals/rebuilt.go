package approvals

import (
	"context"

	"github.com/gatepost-bot/gatepost/internal/record/keeper"
)

// Rebuilt follows the rebuild of a partition from the database.
func (s *Service) Rebuilt(ctx context.Context, loss keeper.Loss) error {
	for _, id := range loss.Replaced {
		if !loss.Doubtful {
			break
		}
		if _, err := s.Restore(ctx, id); err != nil && !skippable(err) {
			return err
		}
		if err := loss.Renew(ctx); err != nil {
			return err
		}
	}
	return nil
}
