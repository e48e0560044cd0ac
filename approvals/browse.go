package approvals

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
	"github.com/gatepost-bot/gatepost/internal/base/search"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// Selection chooses the requests to Browse. The zero Selection is all of them, newest first.
type Selection struct {
	Agent    string
	Statuses []request.Status
	// They were made from Since up to, but without, Until.
	Since, Until time.Time
	OldestFirst  bool
}

// Stored is a request as GetStored returns it, with the rest of its record.
type Stored struct {
	*request.Request
	record store.Record
}

// Events returns the request's audit rows, after checking their chain.
func (r Stored) Events() ([]audit.Row, error) { return chainOf(r.Request).Read(r.record) }

// Browse reads any number of requests in bounded memory. It goes on after store.ErrUnreadable,
// and after store.ErrNotFound, which stands for a request that was purged as it was listed.
func (s *Service) Browse(ctx context.Context, chosen Selection) iter.Seq2[Stored, error] {
	statuses := chosen.Statuses
	if len(statuses) == 0 {
		statuses = request.Statuses()
	}
	scan := store.Scan{
		Indexes: []string{openIndex}, Kind: requestKind, Archived: mayBeArchived(statuses),
		Since: chosen.Since, Until: chosen.Until, Descending: !chosen.OldestFirst,
	}
	if chosen.Agent != "" {
		scan.Indexes = statusIndexes(chosen.Agent, statuses)
	} else if slices.ContainsFunc(statuses, func(status request.Status) bool { return !status.WaitsForPerson() }) {
		scan.Indexes = []string{audit.Index}
	}
	return func(yield func(Stored, error) bool) {
		for record, err := range s.store.Scan(ctx, scan) {
			r := Stored{record: record}
			if record.Head() != nil { // a damaged part matters only to whoever needs it
				r.Request, err = s.decode(ctx, record)
			}
			if err == nil && len(chosen.Statuses) > 0 && !slices.Contains(statuses, r.Status) {
				continue
			}
			if !yield(r, err) || err != nil && !concernsOneRecord(err) {
				return
			}
		}
	}
}

func concernsOneRecord(err error) bool {
	return errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrUnreadable)
}

// Shows reports whether a request's arguments or evidence hold a text where its card does not mask them. They
// are masked before they are searched, so not even the time that this takes depends on a guess at a secret.
func Shows(r *request.Request, text search.Text) bool {
	masker := mask.Call{Redact: r.Gate.Redact}
	return slices.ContainsFunc([]json.RawMessage{r.Args, r.Edited, r.Meta}, func(args json.RawMessage) bool {
		return text.InMasked(masker.Arguments(args))
	}) || slices.ContainsFunc(withChanged(r.Evidence(), r.Differences), func(e request.Evidence) bool {
		return text.InMasked(e.Masked(&masker))
	})
}

// Find is a person's search among the requests that were made before a time, which may be zero.
type Find struct {
	Text   search.Text
	Before time.Time
	// The search ends soon after it has found Limit requests, or after StopAt if that is set.
	Limit  int
	StopAt time.Time
}

// Find returns the newest requests that a person may see, and that show the text. lookedBackTo
// is the Before with which the search would go on, or zero if it has reached the oldest request.
func (s *Service) Find(ctx context.Context, person request.Person, find Find) (found []*request.Request, lookedBackTo time.Time, err error) {
	facts := &request.Facts{}
	for r, err := range s.Browse(ctx, Selection{Until: find.Before}) {
		if concernsOneRecord(err) {
			continue
		} else if err != nil {
			return nil, time.Time{}, err
		}
		// It stops only between two milliseconds, since the next search starts at one.
		made, enough := r.CreatedAt.Truncate(time.Millisecond), len(found) >= find.Limit || !find.StopAt.IsZero() && time.Now().After(find.StopAt)
		if enough && made.Before(lookedBackTo) {
			return found, lookedBackTo, nil
		}
		lookedBackTo = made
		// Access comes first, so that nothing about the search depends on what others' requests hold.
		visible, err := s.visiblePart(ctx, facts, r.Request, person)
		if err != nil {
			return nil, time.Time{}, err
		}
		if visible != nil && Shows(visible, find.Text) {
			current, err := s.loadAll(ctx, []store.Entry{{ID: r.ID}})
			if found = append(found, current...); err != nil {
				return nil, time.Time{}, err
			}
		}
	}
	return found, time.Time{}, nil
}
