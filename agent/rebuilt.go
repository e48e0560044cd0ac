package agent

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/jobs"
	"github.com/gatepost-bot/gatepost/internal/record/keeper"
	"github.com/gatepost-bot/gatepost/internal/record/retention"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// The database has every claim, but a run only as it was when it last started, ended, went on after its end, called
// a sub-agent or took a command. So after a loss an unfinished run may lack requests that it made. It never
// lacks a sub-agent that has claimed anything, and a run that has ended lacks nothing.

var byGatepost = audit.Actor{ID: "gatepost"}

// Rebuilt follows the rebuild of a partition from the database. It pauses each run
// that has forgotten a call that ran, and returns how many are paused for that.
func (h *Host) Rebuilt(ctx context.Context, loss keeper.Loss) (paused int, err error) {
	waiting := map[string]bool{}
	// Every run is looked at, since Redis may have kept one whose later requests are in the archive by now.
	for page, err := range h.store.Pages(ctx, store.Query{Indexes: []string{retention.RunsIndex}, Within: []store.Partition{loss.Partition}, Limit: 100}) {
		if err != nil {
			return 0, err
		}
		for _, entry := range page {
			outermost, err := h.catchUp(ctx, entry.ID, loss)
			if err != nil && request.CodeOf(err) != request.NotFound && !errors.Is(err, store.ErrUnreadable) {
				return 0, err
			}
			if outermost != nil && outermost.Pause != nil && slices.Contains([]string{byGatepost.ID, byOperator.ID}, outermost.Pause.By) {
				waiting[outermost.id] = true
			}
		}
		if err := loss.Renew(ctx); err != nil {
			return 0, err
		}
	}
	return len(waiting), nil
}

// catchUp tells an unfinished run what it has forgotten, and returns its outermost run as that then is.
func (h *Host) catchUp(ctx context.Context, id string, loss keeper.Loss) (*record, error) {
	r, err := h.load(ctx, id)
	if err != nil || r.ended() {
		return nil, err
	}
	forgotten, err := h.forgottenBy(ctx, r)
	if err != nil {
		return nil, err
	}
	ran := slices.DeleteFunc(slices.Clone(forgotten), func(req *request.Request) bool { return effectOf(req) == "" })
	if len(ran) > 0 && len(r.Callers) > 0 {
		err = h.update(ctx, r.outermostID(), func(c *change) error { return c.pauseAfterLoss(ran) })
	}
	if err == nil && len(forgotten) > 0 {
		err = h.update(ctx, id, func(c *change) error {
			if c.learnOf(forgotten); len(ran) == 0 || len(c.Callers) > 0 {
				return nil
			}
			return c.pauseAfterLoss(ran)
		})
	}
	if err == nil && loss.Doubtful && !loss.Forced { // another host may have witnessed more
		_, err = h.Restore(ctx, id)
	}
	if err == nil { // Slack still shows what the run became
		err = h.store.Schedule(ctx, store.Job{Kind: jobs.Status, Subject: id})
	}
	if err != nil {
		return nil, err
	}
	return h.load(ctx, r.outermostID())
}

// forgottenBy returns the requests that a run has made and knows nothing of, oldest first.
func (h *Host) forgottenBy(ctx context.Context, r *record) ([]*request.Request, error) {
	requests, err := h.service.HostedRequests(ctx, r.Agent, r.id)
	if err != nil {
		return nil, err
	}
	stored, err := h.store.Load(ctx, r.id, lists.Map(requests, func(req *request.Request) string { return askedPart(req.ID) })...)
	return slices.DeleteFunc(requests, func(req *request.Request) bool {
		return stored.Parts[askedPart(req.ID)] != nil || r.callFor(req.ID) != nil
	}), err
}

// learnOf gives a run what follows from requests that it had forgotten.
func (c *change) learnOf(forgotten []*request.Request) {
	c.commit.Witness = store.First
	c.Salt = rand.Text() // the keys of its next turns may be taken
	c.Sent = c.Replies   // it got further than this, so the thread has had them
	if c.Turn != nil {
		c.Turn.Begun = true // its calls may have been made, so no message can overtake them
	}
	for _, req := range forgotten {
		switch c.noteRequest(req); {
		case req.Status.Cancellable():
			c.Abandoned = append(c.Abandoned, req.ID)
		case req.Status == request.Rejected:
			c.noteOutcome(req)
		case undoable(req) && !slices.Contains(c.Reviewed, req.ID):
			c.Reviewed = append(c.Reviewed, req.ID)
		}
	}
	if calls := listPastCalls(forgotten); calls != "" {
		c.queueNews("loss:"+c.Salt, "[Gatepost] A part of this conversation was lost. These calls have already been made, though it may not show them. "+calls)
	}
	c.proceed()
}

// pauseAfterLoss pauses an outermost run, unless a person has, and tells its thread which calls ran.
func (c *change) pauseAfterLoss(ran []*request.Request) error {
	if c.ended() {
		return nil
	}
	const listed = 20
	calls := lists.Map(ran[:min(len(ran), listed)], func(req *request.Request) string { return fmt.Sprintf("%s (%s, %s)", req.Tool, req.ID, req.Status) })
	if len(ran) > listed {
		calls = append(calls, fmt.Sprintf("and %d more", len(ran)-listed))
	}
	c.queueReply(Reply{Text: "Redis lost a part of this conversation, so the run is paused. The agent had already made these calls, and will be told so: " +
		strings.Join(calls, ", ") + ". Say again what you last asked of it, if that still matters, then press Resume or Stop."})
	c.commit.Witness = store.First
	c.proceed()
	if c.Pause != nil && !c.Pause.handover() {
		return nil
	}
	c.Pause = &pauseMark{By: byGatepost.ID}
	return c.audit("paused", byGatepost, "Redis lost a part of the run in which calls had run.")
}

// withdrawAbandoned closes the requests that nothing would run, since their turn was lost.
func (h *Host) withdrawAbandoned(ctx context.Context, r *record) error {
	for _, id := range r.Abandoned {
		if err := h.service.Withdraw(ctx, r.Agent, id, "Redis lost the step of the run that asked for it."); unlessPurged(err) != nil {
			return err
		}
	}
	return h.update(ctx, r.id, func(c *change) error {
		c.Abandoned = slices.DeleteFunc(c.Abandoned, func(id string) bool { return slices.Contains(r.Abandoned, id) })
		c.proceed()
		return nil
	})
}
