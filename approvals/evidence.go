package approvals

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/outcome"
	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/base/admit"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// A revision's previews are committed with it. Only where an edit or a batch has no time to wait for
// them are they marked as due, and fetched by a job. Until that has run, nobody can approve.

const (
	// editPreviewTime leaves time to save an edit before Slack stops waiting for its form.
	editPreviewTime = 1200 * time.Millisecond
	// batchPreviewTime is for how long a batch waits for the previews of its calls.
	batchPreviewTime = 2 * time.Second
	// maxToolError is how much of a tool's error is kept for the card.
	maxToolError = 2000
)

// fetchPreviews makes the previews of a request's gate. One that fails says so in its piece.
func (s *Service) fetchPreviews(ctx context.Context, r *request.Request) []request.Evidence {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	pieces, unanswered := s.fetchAll(ctx, r, lists.Map(r.Gate.Previews, func(p policy.Preview) request.Evidence {
		return request.Evidence{Name: p.Title, Query: &p.Query, Pinned: !p.Unpinned}
	}))
	if unanswered != nil {
		s.log.Warn("cannot fetch a preview", "request", r.ID, "error", unanswered)
	}
	for i := range pieces {
		pieces[i].Pinned = pieces[i].Pinned && !pieces[i].Failed() // nothing was shown that could change
	}
	return pieces
}

// fetchAll fetches previews side by side. unanswered joins the errors of those whose server did not answer.
func (s *Service) fetchAll(ctx context.Context, r *request.Request, wanted []request.Evidence) (pieces []request.Evidence, unanswered error) {
	pieces, failures := make([]request.Evidence, len(wanted)), make([]error, len(wanted))
	var fetching sync.WaitGroup
	for i, piece := range wanted {
		fetching.Go(func() { pieces[i], failures[i] = s.fetch(ctx, r, piece) })
	}
	fetching.Wait()
	return pieces, errors.Join(failures...)
}

func (s *Service) fetch(ctx context.Context, r *request.Request, wanted request.Evidence) (piece request.Evidence, unanswered error) {
	piece, q := request.Evidence{Name: wanted.Name, Query: wanted.Query, Pinned: wanted.Pinned}, *wanted.Query
	gated := r.ForPolicy(r.CurrentArgs())
	answer, err := s.read(ctx, q.Template, gated)
	if err == nil {
		piece.Value, err = q.Result(s.withAliases(ctx, gated, q.Pick), answer)
	}
	if err == nil {
		if piece.Value, err = jsonarg.CleanValue(piece.Value); err != nil {
			err = errors.New("its result is larger than 1 MiB, or nested too deeply; pick less of it with show")
		}
	}
	switch refusal, refused := errors.AsType[toolError](err); {
	case errors.Is(err, errNoAnswer):
		piece.Failure, unanswered = fmt.Sprintf("The server %q gave no answer.", q.Server), fmt.Errorf("%s: %w", q.Server, err)
	case refused:
		piece.Failure, piece.Value = refusal.Error()+".", jsonarg.String(outcome.Cut(refusal.answer, maxToolError))
	case err != nil:
		piece.Failure = fmt.Sprintf("It could not be worked out: %v.", err)
	case q.Pick != "":
		whole, _ := policy.Query{}.Result(gated, answer) // without a Pick it cannot fail
		piece.Secrets = mask.Uncovered(whole, piece.Value, r.Gate.Redact)
	}
	return piece, unanswered
}

// previewNew gives a request that is about to be made its previews. It makes none for an ask that repeats another.
func (s *Service) previewNew(ctx context.Context, seed *request.Request, name string) error {
	if p, err := store.PartitionOf(seed.ID); err == nil && name != "" {
		if owner, err := s.store.Owner(ctx, p, name); err == nil {
			return store.TakenError{ID: owner}
		}
	}
	resume := admit.Yield(ctx)
	seed.Previews = s.fetchPreviews(ctx, seed)
	return resume()
}

// applyEdit is applyClick for an edit, with the previews of the edited call.
func (s *Service) applyEdit(ctx context.Context, click request.Click, edit func(*request.Transition, request.Click) error) (*request.Request, error) {
	var fetched request.Fetched
	for {
		r, err := s.applyClick(ctx, click, func(t *request.Transition, click request.Click) error {
			t.UsePreviews(fetched)
			return edit(t, click)
		})
		needed, ok := errors.AsType[request.PreviewsNeededError](err)
		if !ok {
			return r, err
		}
		hurried, cancel := context.WithTimeout(ctx, editPreviewTime)
		fetched = request.Fetched{For: needed.Edited.Gate.Previews, Pieces: s.fetchPreviews(hurried, needed.Edited)}
		if hurried.Err() != nil {
			fetched.Pieces = nil
		}
		cancel()
	}
}

// runPreview fetches the previews that a request awaits.
func (s *Service) runPreview(ctx context.Context, id string) (again time.Time, err error) {
	r, err := s.Get(ctx, id)
	if err != nil || !r.AwaitsPreviews() {
		return again, unlessGone(err)
	}
	today := s.settings().Policy
	r = r.Clone()
	r.Gate.Previews = slices.DeleteFunc(slices.Clone(r.Gate.Previews), func(p policy.Preview) bool { return !today.Previews(p.Server, p.Tool) })
	pieces := s.fetchPreviews(ctx, r)
	return again, unlessGone(s.update(ctx, id, func(t *request.Transition) { t.PreviewsArrived(r.Revision, pieces) }))
}

// checkEvidence fetches a request's pinned previews again, and adds those that have changed to
// the differences in its attachments. An error means that nobody can tell now.
func (s *Service) checkEvidence(ctx context.Context, r *request.Request, differences []request.Difference) (request.Verdict, error) {
	var places []int
	var pinned []request.Evidence
	for i, piece := range r.Previews {
		if !piece.Pinned {
			continue
		}
		if !s.settings().Policy.Previews(piece.Query.Server, piece.Query.Tool) { // so nothing says any more that its tool only reads
			return r.Verdict("The policy has changed, and the evidence that was shown for this call can no longer be checked. Ask again."), nil
		}
		places, pinned = append(places, i), append(pinned, piece)
	}
	now, unanswered := s.fetchAll(ctx, r, pinned)
	if unanswered != nil {
		s.log.Error("cannot check pinned evidence", "request", r.ID, "error", unanswered)
		return request.Verdict{}, &request.Error{Code: request.Unavailable, Cause: unanswered,
			Message: "Gatepost could not reach a server to check that this call's evidence is unchanged, so it must not run yet. Claim again in a moment."}
	}
	for i, piece := range now {
		if !piece.Same(pinned[i]) {
			differences = append(differences, request.Difference{Index: places[i], Now: piece})
		}
	}
	return r.Verdict("", differences...), nil
}

// decodeEvidence reads the parts that hold a request's previews and differences.
func decodeEvidence(r *request.Request, record store.Record) error {
	for _, name := range evidenceParts(r) {
		data, err := record.Part(name)
		if err != nil {
			return err
		}
		previews, differences, err := request.ReadEvidence(data)
		if err != nil {
			return fmt.Errorf("%s %w: %w", r.ID, store.ErrUnreadable, err)
		}
		r.Previews, r.Differences = append(r.Previews, previews...), append(r.Differences, differences...)
	}
	return nil
}

func evidenceParts(r *request.Request) []string {
	return slices.DeleteFunc([]string{r.Ledger.Previews, r.Ledger.Differences}, func(name string) bool { return name == "" })
}

// withChanged lists pieces of evidence, and then what some of them had become.
func withChanged(pieces []request.Evidence, differences []request.Difference) []request.Evidence {
	return append(slices.Clip(pieces), lists.Map(differences, func(d request.Difference) request.Evidence { return d.Now })...)
}
