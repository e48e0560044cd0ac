package approvals

import (
	"context"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// Peek is Get for an operator, and writes nothing. Applying a deadline to a
// backup that awaits its restore would declare that the call never ran.
func (s *Service) Peek(ctx context.Context, id string) (*Request, error) {
	r, _, err := s.load(ctx, id)
	return r, err
}

// Browse peeks at the requests made since a time, newest first: those of one
// agent or of all for "", in these statuses or in any for none. It goes on after
// an error that concerns one record alone.
func (s *Service) Browse(ctx context.Context, agent string, statuses []Status, since time.Time) iter.Seq2[*Request, error] {
	if len(statuses) == 0 {
		statuses = Statuses()
	}
	query := store.Query{Indexes: narrowestIndexes(agent, statuses), Descending: true, Limit: 100}
	return func(yield func(*Request, error) bool) {
		for page, err := range s.store.Pages(ctx, query) {
			if err != nil {
				yield(nil, err)
				return
			}
			for _, entry := range slices.Compact(page) {
				if entry.Score.Before(since) {
					return
				}
				r, err := s.Peek(ctx, entry.ID)
				if CodeOf(err) == NotFound || err == nil && !slices.Contains(statuses, r.Status) {
					continue
				}
				if !yield(r, err) || err != nil && !skippable(err) {
					return
				}
			}
		}
	}
}

func narrowestIndexes(agent string, statuses []Status) (indexes []string) {
	switch {
	case agent != "":
		for _, status := range statuses {
			indexes = append(indexes, statusIndex(agent, status))
		}
		return indexes
	case slices.ContainsFunc(statuses, func(status Status) bool { return status != Pending && status != Unknown }):
		return []string{audit.Index}
	default:
		return []string{openIndex}
	}
}

// Overrule is the operator's Cancel, of any agent's request. reason may be
// empty; the card and the agent get it.
func (s *Service) Overrule(ctx context.Context, id, reason string) (*Request, error) {
	if reason = strings.TrimSpace(reason); reason != "" {
		if err := checkName("reason", reason); err != nil {
			return nil, err
		}
	}
	return s.apply(ctx, id, func(t *transition) error {
		return t.cancel(byOperator, strings.TrimSpace("An operator cancelled it. "+reason))
	})
}
