package approvals

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

const (
	batchKind    = "batch"
	maxBatch     = 50
	callsPerCard = 8
	// batchStoreTime is how long a batch waits for requests that its caller has yet to store.
	batchStoreTime = time.Minute
)

// batchHead is stored before the batch's requests, with their ids, so that
// asking again completes a batch that a crash cut short.
type batchHead struct {
	CreatedAt time.Time `json:"created_at"`
	Digest    string    `json:"digest"`
	Requests  []string  `json:"requests"`
	// Cards are the groups of requests that share a card.
	Cards [][]string `json:"cards,omitempty"`
	// Purged is set before the first of its requests is purged, so that asking again cannot make that anew.
	Purged bool `json:"purged,omitempty"`
}

// AskBatch makes a request of each of one agent's calls, or finds those that
// the key made before. Calls for the same channel and approvers share a card.
func (s *Service) AskBatch(ctx context.Context, key string, calls []request.Call) (requests []*request.Request, created bool, err error) {
	if calls, err = cleanBatch(key, calls); err != nil {
		return nil, false, err
	}
	for i := range calls {
		s.addAliases(ctx, &request.Facts{}, &calls[i], s.settings().Policy)
	}
	p, name, err := batchAddress(key, calls[0])
	if err != nil {
		return nil, false, err
	}
	id, batch, created, err := s.openBatch(ctx, p, name, calls)
	if err != nil {
		return nil, false, s.unlessLost(ctx, err, p, name, id)
	}
	began := time.Now()
	for i, call := range calls {
		seed := request.Request{Call: call, ID: batch.Requests[i], BatchID: id}
		seed.Ledger.PreviewsDue = time.Since(began) > batchPreviewTime
		for _, ids := range batch.Cards {
			if slices.Contains(ids, seed.ID) {
				seed.SharedCardIDs, seed.Ledger.BatchCardIDs = ids, ids
			}
		}
		r, err := s.batchRequest(ctx, seed, created)
		if err != nil {
			return nil, false, s.unlessLost(ctx, err, p, name, id)
		}
		requests = append(requests, r)
	}
	return requests, created, nil
}

// batchRequest makes a request of a batch, or finds it.
func (s *Service) batchRequest(ctx context.Context, seed request.Request, newBatch bool) (*request.Request, error) {
	if !newBatch {
		if r, err := s.GetReplicated(ctx, seed.ID); request.CodeOf(err) != request.NotFound {
			return r, err
		}
		// It was never stored, or it was purged. Only a later look at the batch tells which.
		batch, err := s.loadBatch(ctx, seed.BatchID)
		if batch.Purged || errors.Is(err, store.ErrNotFound) {
			return nil, keyPurged(seed.BatchID)
		}
		if err != nil {
			return nil, err
		}
	}
	r, err := s.create(ctx, seed, "", "", "")
	if errors.Is(err, store.ErrConflict) {
		return s.GetReplicated(ctx, seed.ID)
	}
	return r, err
}

func cleanBatch(key string, calls []request.Call) ([]request.Call, error) {
	if len(calls) == 0 || len(calls) > maxBatch {
		return nil, request.InvalidField("calls", fmt.Sprintf("must hold from 1 to %d calls", maxBatch))
	}
	cleaned := make([]request.Call, len(calls))
	for i, call := range calls {
		var err error
		cleaned[i], err = call.Clean()
		if refusal, ok := errors.AsType[*request.Error](err); ok {
			place := fmt.Sprintf("calls[%d].", i)
			return nil, &request.Error{Code: refusal.Code, Field: place + refusal.Field, Message: place + refusal.Message}
		}
	}
	return cleaned, request.CheckName("Idempotency-Key", key)
}

// batchAddress is where a batch lives, and the name by which a repeat finds it.
func batchAddress(key string, first request.Call) (store.Partition, string, error) {
	if first.Hosted {
		p, err := store.PartitionOf(first.RunID)
		return p, store.Name("hosted batch", first.RunID, key), err
	}
	name := store.Name(first.Credential.Scope("batch", first.Agent, key)...)
	return store.PartitionFor(name), name, nil
}

func (s *Service) openBatch(ctx context.Context, p store.Partition, name string, calls []request.Call) (id string, batch batchHead, created bool, err error) {
	var words []string
	for _, call := range calls {
		words = append(words, call.Server, call.Tool, string(jsonarg.Canonical(call.Args)))
		if call.Meta != nil { // a batch without any keeps the digest that is stored for it
			words = append(words, "\nmeta", string(jsonarg.Canonical(call.Meta)))
		}
	}
	digest := store.Name(words...)

	// Reads go on while the database is away. Their commit finds the key's owner, as far as anything can.
	today := s.settings().Policy
	harmless := !slices.ContainsFunc(calls, func(call request.Call) bool {
		gate := call.Match(today)
		return gate.Risk != policy.ReadOnly || gate.Action == policy.Ask
	})
	if err = store.ErrNotFound; !harmless {
		id, err = s.store.Owner(ctx, p, name)
	}
	if errors.Is(err, store.ErrNotFound) {
		id, batch = store.NewID(batchKind, p), batchHead{CreatedAt: s.store.Now(), Digest: digest}
		if gated := batch.plan(p, calls, s.expectedGates(ctx, calls)); gated > 0 {
			if err := s.checkPendingLimit(ctx, calls[0].Agent, gated); err != nil {
				return "", batch, false, err
			}
		}
		// Its requests have no keys of their own. If they outlasted the batch, its key would make them a second time.
		witness := store.First
		if harmless {
			witness = store.Soon
		}
		err = s.store.Commit(ctx, store.Commit{
			ID: id, Head: batch, TakeName: name, Witness: witness, Harmless: harmless, ArchiveAt: batch.CreatedAt.Add(batchStoreTime),
		})
		taken, raced := errors.AsType[store.TakenError](err)
		if !raced {
			return id, batch, true, err
		}
		id, err = taken.ID, nil
	}
	if err == nil {
		batch, err = s.loadBatch(ctx, id)
	}
	if errors.Is(err, store.ErrNotFound) {
		err = keyPurged(id)
	}
	if err == nil && batch.Digest != digest {
		err = keyReused(id)
	}
	return id, batch, false, err
}

// expectedGates are those that a batch's calls will meet, unless other calls change the room in their budgets.
func (s *Service) expectedGates(ctx context.Context, calls []request.Call) []policy.Gate {
	today, facts := s.settings().Policy, &request.Facts{}
	earlier, gates := policy.NewLedger(today), make([]policy.Gate, len(calls))
	for i, call := range calls {
		s.withRoom(ctx, "", today, facts, func() { gates[i] = call.MatchWithin(today, plannedRoom(facts, earlier)) })
		earlier.Take(gates[i].Shares)
	}
	return gates
}

// plan gives each call an id, groups the gated ones into cards, and counts those.
func (b *batchHead) plan(p store.Partition, calls []request.Call, gates []policy.Gate) (gated int) {
	filling := map[string]int{} // audience → its latest card
	for i, call := range calls {
		id := store.NewID(requestKind, p)
		b.Requests = append(b.Requests, id)
		gate := gates[i]
		if gate.Action != policy.Ask {
			continue
		}
		if gated++; call.Reserved() != "" || len(gate.Shares) > 0 || gate.LooksUp() {
			continue // a question or a plan reads well only on a card of its own, and a budget or a look-up may yet send a call to other approvers
		}
		audience := fmt.Sprint(gate.Channel, slices.Sorted(slices.Values((&request.Request{Gate: gate}).Approvers())))
		if gate.Channel == policy.ToApprovers {
			audience += gate.Rule // whoever comes to approve one call gets a copy of the whole card
		}
		card, ok := filling[audience]
		if !ok || len(b.Cards[card]) == callsPerCard {
			card, filling[audience], b.Cards = len(b.Cards), len(b.Cards), append(b.Cards, nil)
		}
		b.Cards[card] = append(b.Cards[card], id)
	}
	b.Cards = slices.DeleteFunc(b.Cards, func(ids []string) bool { return len(ids) == 1 })
	return gated
}

func (s *Service) loadBatch(ctx context.Context, id string) (batch batchHead, err error) {
	_, err = s.loadHead(ctx, id, &batch)
	return batch, err
}

// lastDecision is when the batch's last request was decided, or zero while one
// is pending. What is lost or cannot be read holds up nothing, and prolongs no approval.
func (s *Service) lastDecision(ctx context.Context, id string) (last time.Time, err error) {
	batch, err := s.loadBatch(ctx, id)
	if errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrUnreadable) {
		return time.UnixMilli(1), nil
	}
	if err != nil {
		return last, err
	}
	for _, member := range batch.Requests {
		var r request.Request
		_, err := s.loadHead(ctx, member, &r)
		if errors.Is(err, store.ErrNotFound) && s.store.Now().Before(batch.CreatedAt.Add(batchStoreTime)) {
			return time.Time{}, nil
		}
		if errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrUnreadable) {
			continue
		}
		if err != nil || r.Status == request.Pending {
			return time.Time{}, err
		}
		if r.Decision != nil && r.Decision.At.After(last) {
			last = r.Decision.At
		}
	}
	return last, nil
}

// runBatch starts the validity of a batch's approvals, once all of its requests are decided.
func (s *Service) runBatch(ctx context.Context, id string) (again time.Time, err error) {
	batch, err := s.loadBatch(ctx, id)
	if errors.Is(err, store.ErrNotFound) {
		return again, nil
	}
	if err != nil {
		return again, err
	}
	last, err := s.lastDecision(ctx, id)
	if err != nil || last.IsZero() {
		if stored := batch.CreatedAt.Add(batchStoreTime); s.store.Now().Before(stored) {
			again = stored
		}
		return again, err
	}
	for _, member := range batch.Requests {
		if failure := s.update(ctx, member, func(t *request.Transition) { t.StartValidity(last) }); !skippable(failure) {
			err = errors.Join(err, failure)
		}
	}
	return again, err
}
