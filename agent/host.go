package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/gatepost-bot/gatepost/agent/llm"
	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/base/admit"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/record/jobs"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/record/tokens"
	"github.com/gatepost-bot/gatepost/internal/tools"
)

// workers is how many runs a replica advances at once, and how many calls it
// makes. They mostly wait for a model or a tool.
const workers = 64

// Host runs the agents that have a model. It is safe for concurrent use, and
// any number of them may share one store.
type Host struct {
	// OnTokens, if it is set before any job runs, is told of each model call.
	OnTokens func(agent string, used tokens.Count)

	store   *store.Store
	service *approvals.Service
	pool    *tools.Pool
	agents  func() map[string]config.Agent
	log     *slog.Logger
	reader  Reader

	thinking, calling admit.Workers
}

// NewHost returns a host that calls agents whenever it needs today's.
func NewHost(s *store.Store, service *approvals.Service, pool *tools.Pool, agents func() map[string]config.Agent, log *slog.Logger) *Host {
	return &Host{store: s, service: service, pool: pool, agents: agents, log: log}
}

// Jobs are the handlers for the host's own kinds of job.
func (h *Host) Jobs() []jobs.Handler {
	return []jobs.Handler{
		{Kind: jobs.Run, Workers: workers, Do: h.advanceOrStop},
		{Kind: jobs.Call, Workers: workers, Do: h.execute},
		{Kind: jobs.Cron, Workers: 1, Do: h.startScheduled},
	}
}

// advance takes one step, so that a shutdown waits for no more than that. A
// step's commit schedules the next one.
func (h *Host) advance(ctx context.Context, id string) (again time.Time, err error) {
	r, err := h.load(ctx, id)
	switch {
	case err != nil:
		return again, unlessPurged(err)
	case r.ended():
		return again, h.withdrawRequests(ctx, id)
	case len(r.Abandoned) > 0:
		return again, h.withdrawAbandoned(ctx, r)
	case r.Directors == nil:
		return again, h.recoverDirectors(ctx, r)
	case r.Fork != nil && !r.Fork.Prepared:
		return h.prepareFork(ctx, r)
	}
	outermost, err := h.outermost(ctx, r)
	if err != nil {
		return again, err
	}
	if outermost.Status == Stopped {
		return again, h.stopSubagent(ctx, r.id)
	}
	if r, err = h.collect(ctx, r, outermost.Pause != nil); err != nil {
		return again, err
	}
	provider, err := llm.Named(r.Provider)
	switch {
	case err != nil || r.ended():
		return again, err
	case r.Turn != nil && r.Turn.complete():
		return again, h.closeTurn(ctx, r, provider)
	case r.Pause != nil || outermost.Pause != nil:
		return again, nil
	case r.Turn != nil && !r.Turn.Asked:
		return h.ask(ctx, r)
	case r.blocked():
		return again, nil
	}
	if stepped, err := h.followReviews(ctx, r); stepped || err != nil {
		return again, err
	}
	if r.hasNews() {
		return again, h.listen(ctx, r, provider)
	}
	return h.withinShare(&h.thinking, r.Agent, func() error { return h.think(ctx, r, provider) })
}

// hosted returns today's config of an agent that has a model.
func (h *Host) hosted(name string) (config.Agent, error) {
	agent := h.agents()[name]
	if agent.Model == nil {
		return agent, request.Refuse(request.Forbidden, "Gatepost does not host the agent %.64q. Give it a `model` under `agents` in the config.", name)
	}
	return agent, nil
}

// advanceOrStop is advance, but ends a run whose step needs a damaged record.
// No retry would mend that, and the run would look busy for ever.
func (h *Host) advanceOrStop(ctx context.Context, id string) (time.Time, error) {
	again, cause := h.advance(ctx, id)
	if !errors.Is(cause, store.ErrDamaged) {
		return again, cause
	}
	err := h.update(ctx, id, func(c *change) error {
		if c.ended() {
			return nil
		}
		c.Error = fmt.Sprintf("The run cannot go on: %v.", cause)
		c.queueReply(Reply{Text: c.Error})
		return c.stop(byGatepost)
	})
	return again, cmp.Or(err, cause)
}

// withinShare does slow work now, or returns when to try again, so that one
// agent's runs cannot take every worker. An agent that is alone may have them all.
func (h *Host) withinShare(share *admit.Workers, agent string, work func() error) (again time.Time, err error) {
	hosted := slices.DeleteFunc(slices.Collect(maps.Values(h.agents())), func(a config.Agent) bool { return a.Model == nil })
	if len(hosted) <= 1 {
		return again, work()
	}
	release, later := share.Take(agent, workers)
	if release == nil {
		return h.store.Now().Add(later), nil
	}
	defer release()
	return again, work()
}
