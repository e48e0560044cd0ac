package agent

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/pause"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/tools"
)

const (
	// retryEvery is how often an approved call that cannot start is tried again.
	retryEvery = 3 * time.Second
	// serverPatience is how long an approved call waits for its server, unless max_time is less.
	serverPatience = 2 * time.Minute
	// storePatience is how long a claim or an outcome waits for Redis to come back.
	storePatience = 30 * time.Second
)

var errHalted = errors.New("the run has been paused or stopped")

// execute is the job that runs one approved request. Whatever becomes of the
// request, its new status schedules the run's next step.
func (h *Host) execute(ctx context.Context, id string) (again time.Time, err error) {
	var r *record
	request, err := h.gate.Get(ctx, id)
	if err == nil {
		r, err = h.load(ctx, request.RunID)
	}
	switch {
	case approvals.CodeOf(err) == approvals.NotFound:
		return again, nil
	case err != nil:
		return again, err
	case request.Reserved() != "" && request.Claim != nil && !request.Status.Final():
		// A replica died between claiming a plan or an answer and reporting it. Nothing is in doubt.
		e := approvals.Execution{RequestID: id, Agent: r.Agent, Hosted: true, Claimant: request.Claim.Claimant}
		return again, h.report(ctx, e, tools.Result{Outcome: tools.Succeeded})
	case request.Status != approvals.Approved || r.callFor(id) == nil:
		return again, nil
	}
	heldUp := false
	if request.Reserved() == "" {
		again, err = h.withinShare(&h.calling, r.Agent, func() (err error) {
			heldUp, err = h.callServer(ctx, r, request)
			return err
		})
	} else {
		// An approved plan or answer has nothing to run, but is used up like any approval.
		heldUp, err = h.underClaim(ctx, r, request, func(*approvals.Request) tools.Result { return tools.Result{Outcome: tools.Succeeded} })
	}
	if heldUp {
		again = h.store.Now().Add(retryEvery)
	}
	return again, err
}

// callServer reports whether something held the call up, which leaves it approved.
func (h *Host) callServer(ctx context.Context, r *record, request *approvals.Request) (heldUp bool, err error) {
	agent, err := h.hosted(r.Agent)
	if err != nil || !slices.Contains(agent.Servers, request.Server) {
		return false, h.gate.Withdraw(ctx, r.Agent, request.ID, fmt.Sprintf("This agent may no longer use the server %q.", request.Server))
	}
	// Connecting comes before the claim, so that a server that is down leaves no doubt.
	conn, err := h.pool.Connect(ctx, request.Server)
	if ctx.Err() != nil {
		return false, ctx.Err()
	}
	if err != nil {
		h.log.Error("cannot reach a tool server", "run", r.id, "request", request.ID, "error", err)
		return h.awaitServer(ctx, r, request, min(serverPatience, agent.MaxTime))
	}
	if !r.callFor(request.ID).Unreachable.IsZero() {
		if err := h.noteUnreachable(ctx, r, request, time.Time{}); err != nil {
			return false, err
		}
	}
	return h.underClaim(ctx, r, request, func(claimed *approvals.Request) tools.Result {
		return conn.Call(ctx, claimed.Tool, claimed.CurrentArgs(), claimed.ID)
	})
}

// underClaim does the work of a request at most once, and reports its result.
func (h *Host) underClaim(ctx context.Context, r *record, request *approvals.Request, work func(*approvals.Request) tools.Result) (heldUp bool, err error) {
	mayStart := func() error {
		if halted, err := h.backOffIfHalted(ctx, r, request); err != nil || halted {
			return cmp.Or(err, errHalted)
		}
		return h.checkCallers(ctx, r)
	}
	e := approvals.Execution{RequestID: request.ID, Agent: r.Agent, Hosted: true, Claimant: rand.Text(), Recheck: mayStart}
	var claimed *approvals.Request
	if err = mayStart(); err == nil {
		claimed, err = persist(ctx, func() (*approvals.Request, error) { return h.gate.Claim(ctx, e, false) })
	}
	switch code := approvals.CodeOf(err); {
	case code == approvals.Frozen:
		return true, h.update(ctx, r.outermostID(), (*change).announceFreeze)
	case code == approvals.WrongStatus, errors.Is(err, errHalted):
		return false, nil
	case err != nil:
		return false, err
	}
	stop := h.heartbeat(ctx, e, claimed.Gate.Lease)
	result := work(claimed)
	stop()
	return false, h.report(ctx, e, result)
}

// backOffIfHalted hands a call back to its run, if that has been paused or stopped since it was dispatched.
func (h *Host) backOffIfHalted(ctx context.Context, r *record, request *approvals.Request) (halted bool, err error) {
	outermost, err := h.load(ctx, r.outermostID())
	if err != nil || outermost.Pause == nil && outermost.Status != Stopped {
		return false, err
	}
	return true, h.update(ctx, r.id, func(c *change) error {
		if call := c.callFor(request.ID); call != nil {
			call.Dispatched, call.Unreachable = 0, time.Time{}
			c.proceed()
		}
		return nil
	})
}

// heartbeat renews a claim until stop is called. A lease that is lost all the
// same does not interrupt the tool, whose late result can still settle it.
func (h *Host) heartbeat(ctx context.Context, e approvals.Execution, lease time.Duration) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var beating sync.WaitGroup
	beating.Go(func() {
		for pause.For(ctx, lease/3) {
			if _, err := h.gate.Claim(ctx, e, false); err != nil && ctx.Err() == nil {
				h.log.Warn("cannot renew a claim", "request", e.RequestID, "error", err)
			}
		}
	})
	return func() {
		cancel()
		beating.Wait()
	}
}

// report records an outcome, even at shutdown: nobody else knows it.
func (h *Host) report(ctx context.Context, e approvals.Execution, result tools.Result) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storePatience)
	defer cancel()
	if result.Outcome == tools.NotRun {
		result.Text += " The tool never ran."
	}
	_, err := persist(ctx, func() (*approvals.Request, error) {
		if result.Outcome == tools.Unknown {
			return h.gate.Abandon(ctx, e, result.Text)
		}
		return h.gate.Report(ctx, e, result.Outcome == tools.Succeeded, jsonarg.String(cut(result.Text, maxResult)))
	})
	if approvals.CodeOf(err) == approvals.WrongStatus {
		return nil // a person settled it first, and the audit record has this result
	}
	return err
}

func (h *Host) awaitServer(ctx context.Context, r *record, request *approvals.Request, patience time.Duration) (heldUp bool, err error) {
	if halted, err := h.backOffIfHalted(ctx, r, request); err != nil || halted {
		return false, err
	}
	switch since, now := r.callFor(request.ID).Unreachable, h.store.Now(); {
	case since.IsZero():
		return true, h.noteUnreachable(ctx, r, request, now)
	case now.Sub(since) < patience:
		return true, nil
	}
	if err := h.gate.Withdraw(ctx, r.Agent, request.ID, fmt.Sprintf("The server %q could not be reached.", request.Server)); err != nil {
		return false, err
	}
	// A withdrawn retry is unknown again, and may be retried once more.
	return false, h.noteUnreachable(ctx, r, request, time.Time{})
}

func (h *Host) noteUnreachable(ctx context.Context, r *record, request *approvals.Request, since time.Time) error {
	return h.update(ctx, r.id, func(c *change) error {
		if call := c.callFor(request.ID); call != nil {
			call.Unreachable = since
		}
		return nil
	})
}

func (c *change) announceFreeze() error {
	if !c.Frozen {
		c.Frozen = true
		c.say(reply{Text: "An admin has frozen this agent. Its call will run if the freeze ends while the approval is still valid."})
	}
	return nil
}

// persist repeats a command while Redis is away. Giving up on a claim or a
// report would leave a person to settle an outcome that the host knows.
func persist(ctx context.Context, command func() (*approvals.Request, error)) (*approvals.Request, error) {
	for limit := time.Now().Add(storePatience); ; {
		request, err := command()
		if !errors.Is(err, store.ErrUnavailable) || time.Now().After(limit) || !pause.For(ctx, time.Second/4) {
			return request, err
		}
	}
}
