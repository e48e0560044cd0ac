package agent

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/tools"
)

const (
	// retryEvery is how often an approved call that cannot start is tried again.
	retryEvery = 3 * time.Second
	// serverTimeout is how long an approved call waits for its server, unless max_time is less.
	serverTimeout = 2 * time.Minute
)

var errHalted = errors.New("the run has been paused or stopped")

// execute is the job that runs one approved request. Whatever becomes of the
// request, its new status schedules the run's next step.
func (h *Host) execute(ctx context.Context, id string) (again time.Time, err error) {
	var r *record
	req, err := h.service.Get(ctx, id)
	if err == nil {
		r, err = h.load(ctx, req.RunID)
	}
	switch {
	case err != nil:
		return again, unlessPurged(err)
	case req.Reserved() != "" && req.Claim != nil && !req.Status.Final():
		// A replica died between claiming a plan or an answer and reporting it. Nothing is in doubt.
		e := approvals.Execution{RequestID: id, Agent: r.Agent, Hosted: true, Claimant: req.Claim.Claimant}
		return again, h.service.RecordAnswer(ctx, e, nothingToRun(req))
	case req.Status != request.Approved || r.callFor(id) == nil:
		return again, nil
	}
	heldUp := false
	if req.Reserved() == "" {
		again, err = h.withinShare(&h.calling, r.Agent, func() (err error) {
			heldUp, err = h.callServer(ctx, r, req)
			return err
		})
	} else {
		heldUp, err = h.underClaim(ctx, r, req, nothingToRun)
	}
	if heldUp {
		again = h.store.Now().Add(retryEvery)
	}
	return again, err
}

// nothingToRun is the work of an approved plan or answer, which is used up like any approval.
func nothingToRun(*request.Request) approvals.Answer {
	return approvals.Answer{Status: request.Succeeded}
}

var statusOf = map[tools.Outcome]request.Status{
	tools.Succeeded: request.Succeeded, tools.Failed: request.Failed, tools.NotRun: request.Cancelled, tools.Unknown: request.Unknown,
}

// AnswerOf is what a request records of the result of its call.
func AnswerOf(result tools.Result) approvals.Answer {
	return approvals.Answer{Status: statusOf[result.Outcome], Text: result.Text}
}

// callServer reports whether something held the call up, which leaves it approved.
func (h *Host) callServer(ctx context.Context, r *record, req *request.Request) (heldUp bool, err error) {
	agent, err := h.hosted(r.Agent)
	if err != nil || !slices.Contains(agent.Servers, req.Server) {
		return false, h.service.Withdraw(ctx, r.Agent, req.ID, fmt.Sprintf("This agent may no longer use the server %q.", req.Server))
	}
	// Connecting comes before the claim, so that a server that is down leaves no doubt.
	conn, err := h.pool.Connect(ctx, req.Server)
	if ctx.Err() != nil {
		return false, ctx.Err()
	}
	if err != nil {
		h.log.Error("cannot reach a tool server", "run", r.id, "request", req.ID, "error", err)
		return h.awaitServer(ctx, r, req, min(serverTimeout, agent.MaxTime), tools.NeedsLogin(err))
	}
	if !r.callFor(req.ID).Unreachable.IsZero() {
		if err := h.noteUnreachable(ctx, r, req, time.Time{}); err != nil {
			return false, err
		}
	}
	return h.underClaim(ctx, r, req, func(claimed *request.Request) approvals.Answer {
		return AnswerOf(conn.Call(ctx, claimed.Tool, claimed.CurrentArgs(), claimed.ID))
	})
}

// underClaim does the work of a request at most once, and reports its result.
func (h *Host) underClaim(ctx context.Context, r *record, req *request.Request, work func(*request.Request) approvals.Answer) (heldUp bool, err error) {
	mayStart := func() error {
		if halted, err := h.backOffIfHalted(ctx, r, req); err != nil || halted {
			return cmp.Or(err, errHalted)
		}
		return h.checkCallers(ctx, r)
	}
	e := approvals.Execution{RequestID: req.ID, Agent: r.Agent, Hosted: true, Claimant: rand.Text(), Recheck: mayStart}
	if err = mayStart(); err == nil {
		err = h.service.Execute(ctx, e, work)
	}
	switch {
	case request.CodeOf(err) == request.Frozen:
		return true, h.update(ctx, r.outermostID(), (*change).announceFreeze)
	case errors.Is(err, errHalted):
		return false, nil
	default:
		return false, err
	}
}

// backOffIfHalted hands a call back to its run, if that has been paused or stopped since it was dispatched.
func (h *Host) backOffIfHalted(ctx context.Context, r *record, req *request.Request) (halted bool, err error) {
	outermost, err := h.load(ctx, r.outermostID())
	if err != nil || outermost.Pause == nil && outermost.Status != Stopped {
		return false, err
	}
	return true, h.update(ctx, r.id, func(c *change) error {
		if call := c.callFor(req.ID); call != nil {
			call.Dispatched, call.Unreachable = 0, time.Time{}
			c.proceed()
		}
		return nil
	})
}

// awaitServer keeps a call approved while its server is down, and withdraws it after timeout.
// A login takes a person, so for that it waits as long as the approval lasts.
func (h *Host) awaitServer(ctx context.Context, r *record, req *request.Request, timeout time.Duration, needsLogin bool) (heldUp bool, err error) {
	if halted, err := h.backOffIfHalted(ctx, r, req); err != nil || halted {
		return false, err
	}
	switch since, now := r.callFor(req.ID).Unreachable, h.store.Now(); {
	case since.IsZero():
		return true, h.noteUnreachable(ctx, r, req, now)
	case needsLogin, now.Sub(since) < timeout:
		return true, nil
	}
	if err := h.service.Withdraw(ctx, r.Agent, req.ID, fmt.Sprintf("The server %q could not be reached.", req.Server)); err != nil {
		return false, err
	}
	// A withdrawn retry is unknown again, and may be retried once more.
	return false, h.noteUnreachable(ctx, r, req, time.Time{})
}

func (h *Host) noteUnreachable(ctx context.Context, r *record, req *request.Request, since time.Time) error {
	return h.update(ctx, r.id, func(c *change) error {
		if call := c.callFor(req.ID); call != nil {
			call.Unreachable = since
		}
		return nil
	})
}

func (c *change) announceFreeze() error {
	if !c.Frozen {
		c.Frozen = true
		c.queueReply(Reply{Text: "An admin has frozen this agent. Its call will run if the freeze ends while the approval is still valid."})
	}
	return nil
}
