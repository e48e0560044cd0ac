package approvals

import (
	"context"
	"slices"
	"time"

	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// mateOf returns a request that was born on the same card as first, which
// cannot be read, or else cause. A batch's requests are stored one after the
// other in one partition, so the others are close behind it in the index.
func (s *Service) mateOf(ctx context.Context, first string, cause error) (*Request, error) {
	p, err := store.PartitionOf(first)
	if err != nil {
		return nil, cause
	}
	born, err := s.store.Score(ctx, audit.Index, first)
	if err != nil {
		return nil, err
	}
	neighbours, err := s.listed(ctx, store.Query{
		Indexes: []string{audit.Index}, Within: []store.Partition{p}, After: store.Entry{Score: born.Add(-time.Millisecond)}, Limit: 4 * maxBatch,
	})
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(neighbours, func(r *Request) bool { return slices.Contains(r.Ledger.Mates, first) }); i >= 0 {
		return neighbours[i], nil
	}
	return nil, cause
}
