package agent

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/base/search"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/jobs"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// Holders reads every run that was made since a time. It goes on after an error that concerns one record.
func (h *Host) Holders(ctx context.Context, since time.Time) iter.Seq2[approvals.Holder, error] {
	return func(yield func(approvals.Holder, error) bool) {
		for stored, err := range h.store.Scan(ctx, store.Scan{Indexes: []string{store.RunsIndex}, Kind: runKind, Since: since, Archived: true}) {
			r := &record{id: stored.ID, read: stored}
			if err == nil {
				err = stored.Decode(r)
			}
			holder := approvals.Holder{
				ID: r.id, Status: string(r.Status), CreatedAt: r.CreatedAt, About: r.Agent, Places: r.placesOf,
				Erase: func(ctx context.Context, _ search.Text) error { return unlessPurged(h.erase(ctx, r.id)) },
			}
			if err == nil {
				holder.Rows, err = r.Chain.Read(stored)
			}
			if !yield(holder, err) {
				return
			}
		}
	}
}

// placesOf needs a record that was read with all of its parts.
func (r *record) placesOf(text search.Text) (places []string) {
	if r.Erased && !r.Purged {
		return []string{approvals.Unfinished}
	}
	if text.In(r.Requester) || text.In(r.Directors...) {
		places = append(places, "requester")
	}
	if text.In(r.Error) {
		places = append(places, "transcript")
	}
	for name, part := range r.read.Parts {
		place := "transcript"
		switch {
		case audit.IsRowPart(name), strings.HasPrefix(name, postedPrefix):
			continue
		case name == configPart, name == toolsPart:
			place = "instructions or tools"
		case name == inputPart, strings.HasPrefix(name, heardPart("")):
			var said utterance
			if json.Unmarshal(part, &said) == nil {
				part = mustJSON([]any{said.From, said.Text, said.Extras}) // the digits of its time are nobody's words
			}
		}
		if !slices.Contains(places, place) && text.InJSON(part) {
			places = append(places, place)
		}
	}
	slices.Sort(places)
	return places
}

// erase stops a run, closes it to every reader and has its messages in Slack blanked, and then destroys its transcript.
func (h *Host) erase(ctx context.Context, id string) error {
	if err := h.stopToErase(ctx, id); unlessPurged(err) != nil { // a closed run is not found
		return err
	}
	return store.Retry(func() error {
		r, err := h.loadEvenPurged(ctx, id)
		if err != nil || r.Purged {
			return err
		}
		if !r.Erased {
			if err := h.closeErased(ctx, r); err != nil {
				return err
			}
			return store.ErrConflict // read it again
		}
		if r.Thread != (request.Message{}) {
			if err := h.unbind(ctx, r); err != nil {
				return err
			}
		}
		outlines, err := h.store.Outlines(ctx, id)
		if err != nil {
			return err
		}
		left := &record{Overview: Overview{Agent: r.Agent, Status: r.Status, CreatedAt: r.CreatedAt}, Chain: r.Chain, Purged: true, Erased: true, Blanking: r.Blanking}
		return left.Chain.Erase(ctx, h.store, store.Purge{
			ID: id, Version: r.read.Version, Head: left, Parts: slices.DeleteFunc(outlines[0].PartNames, audit.IsRowPart),
			Jobs: []store.Job{{Kind: jobs.Run, Subject: id}, {Kind: jobs.Reply, Subject: id}},
		}, byOperator)
	})
}

// stopToErase stops a run and whichever waits for it, and withdraws their requests. It refuses while one of its calls is running.
func (h *Host) stopToErase(ctx context.Context, id string) error {
	r, err := h.load(ctx, id)
	if err != nil {
		return err
	}
	ids := []string{id}
	if len(r.Callers) > 0 && !r.ended() {
		ids = []string{r.outermostID(), id}
	}
	for _, stopping := range ids {
		err := h.update(ctx, stopping, func(c *change) error {
			if c.Status == Stopped || c.ended() && len(c.Queued) == 0 {
				return nil
			}
			return c.stop(byOperator)
		})
		if err := errors.Join(unlessPurged(err), unlessPurged(h.withdrawRequests(ctx, stopping))); err != nil {
			return err
		}
	}
	requests, err := h.requestsOf(ctx, r)
	if slices.ContainsFunc(requests, func(req *request.Request) bool { return req.Hosted && req.Status == request.Running }) {
		return request.Refuse(request.WrongStatus, "One of its calls is still running.")
	}
	return err
}

// closeErased marks a run as erased, which gives the database a copy too.
func (h *Host) closeErased(ctx context.Context, r *record) error {
	if !r.ended() {
		return request.Refuse(request.WrongStatus, "A message has just set it going again.")
	}
	stored, err := h.store.Load(ctx, r.id, numbered(postedPart, 0, r.Sent)...)
	if err != nil {
		return err
	}
	for name := range stored.Parts {
		var posted []request.Message
		if err := stored.DecodePart(name, &posted); err != nil {
			return err
		}
		r.Blanking = append(r.Blanking, posted...)
	}
	if r.Erased = true; r.StatusMessage.TS != "" {
		r.Blanking = append(r.Blanking, r.StatusMessage)
	}
	return h.commitErased(ctx, r, store.First, true)
}

func (h *Host) commitErased(ctx context.Context, r *record, witness store.Witness, blank bool) error {
	c := begin(r, h.store.Now())
	c.commit.Witness, c.commit.Cache, c.commit.ArchiveAt = witness, false, c.now.Add(store.ArchiveAfter)
	if c.commit.Index[audit.Index] = r.CreatedAt; blank { // the erasure's row may be its first
		c.schedule(jobs.Status)
	}
	return h.store.Commit(ctx, c.commit)
}

// changeBlanking changes the messages that an erased run has yet to blank. It ignores any other run.
func (h *Host) changeBlanking(ctx context.Context, id string, change func([]request.Message) []request.Message) error {
	return store.Retry(func() error {
		r, err := h.loadEvenPurged(ctx, id)
		if err != nil || !r.Erased {
			return unlessPurged(err)
		}
		had := len(r.Blanking)
		r.Blanking = change(r.Blanking)
		return h.commitErased(ctx, r, "", len(r.Blanking) > had)
	})
}

// ToBlank lists the messages in Slack that still show an erased run's words.
func (h *Host) ToBlank(ctx context.Context, id string) ([]request.Message, error) {
	r, err := h.loadEvenPurged(ctx, id)
	if err != nil {
		return nil, err
	}
	return r.Blanking, nil
}

// Blanked takes a message off the list of ToBlank.
func (h *Host) Blanked(ctx context.Context, id string, done request.Message) error {
	return h.changeBlanking(ctx, id, func(left []request.Message) []request.Message {
		return slices.DeleteFunc(left, func(m request.Message) bool { return m == done })
	})
}
