package agent

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/jobs"
	"github.com/gatepost-bot/gatepost/internal/record/retention"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// Retention tells the sweep how long a run is kept, and how it is purged. Its
// transcript goes first, and its audit rows with what people decided.
func (h *Host) Retention(ctx context.Context, id string) (standing retention.Assessment, err error) {
	r, err := h.loadEvenPurged(ctx, id)
	switch {
	case request.CodeOf(err) == request.NotFound:
		return standing, store.ErrNotFound
	case err != nil:
		return standing, err
	case r.Purged:
		return h.retentionOfPurged(ctx, r)
	}
	// A sub-agent's run stays for as long as the run that called it.
	outermost, err := h.outermost(ctx, r)
	if request.CodeOf(err) == request.NotFound {
		outermost, err = r, nil
	}
	if err != nil {
		return standing, err
	}
	if !r.ended() || !outermost.ended() {
		return retention.Assessment{Class: retention.Held}, nil
	}
	var awaits []string
	if r.Status != Stopped {
		awaits = lists.Map(r.outstanding(), func(call *progress) string { return call.Request })
	}
	return retention.Assessment{
		Class: retention.Transcripts, Awaits: awaits,
		Since: slices.MaxFunc([]time.Time{r.CreatedAt, r.WorkedUntil, r.EndedAt, outermost.EndedAt}, time.Time.Compare),
		Purge: func(ctx context.Context) error { return h.purgeTranscript(ctx, r) },
	}, nil
}

// purgeTranscript leaves only the run's audit rows, and what is needed to finish the purge.
func (h *Host) purgeTranscript(ctx context.Context, r *record) error {
	requests, err := h.requestsOf(ctx, r)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(requests, func(req *request.Request) bool { return req.Hosted && !req.Status.Final() }) {
		return retention.ErrHeld
	}
	outlines, err := h.store.Outlines(ctx, r.id)
	if err != nil {
		return err
	}
	return h.store.Purge(ctx, store.Purge{
		ID: r.id, Version: r.read.Version, Parts: slices.DeleteFunc(outlines[0].PartNames, audit.IsRowPart),
		Head: record{Overview: Overview{Agent: r.Agent, Status: r.Status, CreatedAt: r.CreatedAt, Thread: r.Thread}, Chain: r.Chain, Purged: true},
		Jobs: []store.Job{{Kind: jobs.Run, Subject: r.id}, {Kind: jobs.Reply, Subject: r.id}, {Kind: jobs.Status, Subject: r.id}},
	})
}

// retentionOfPurged is Retention for a run whose transcript has been purged.
func (h *Host) retentionOfPurged(ctx context.Context, r *record) (retention.Assessment, error) {
	removal := store.Purge{ID: r.id, Version: r.read.Version, Unindex: []string{retention.RunsIndex}}
	if r.Thread != (request.Message{}) || r.Chain.Rows == 0 {
		// The thread is let go only now that no message can set the run going again.
		return retention.Assessment{Class: retention.Transcripts, Purge: func(ctx context.Context) error {
			if err := h.unbind(ctx, r); err != nil {
				return err
			}
			if r.Thread = (request.Message{}); r.Chain.Rows > 0 {
				removal.Head = r
			}
			return h.store.Purge(ctx, removal)
		}}, nil
	}
	since, err := r.Chain.LastAt(ctx, h.store, r.id)
	return retention.Assessment{Class: retention.Decided, Since: since, Purge: func(ctx context.Context) error {
		return r.Chain.Purge(ctx, h.store, removal, string(retention.Decided))
	}}, err
}

// unbind frees a run's thread, so that the next message in it starts a new run.
func (h *Host) unbind(ctx context.Context, r *record) error {
	run, stored, err := h.boundTo(ctx, r.Thread)
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	if err != nil || run != r.id {
		return err
	}
	return h.store.Purge(ctx, store.Purge{ID: stored.ID, Version: stored.Version})
}
