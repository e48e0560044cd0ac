package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/gatepost-bot/gatepost/approvals/outcome"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/record/jobs"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// caller is a run that waits for a sub-agent.
type caller struct {
	Run   string `json:"run"`
	Agent string `json:"agent"`
}

// child is a sub-agent's run, with its answer once it has succeeded.
type child struct {
	*record
	output string
}

func (r *record) outermostID() string {
	if len(r.Callers) > 0 {
		return r.Callers[0].Run
	}
	return r.id
}

// outermost returns the run that people command: this one, or the first of its callers.
func (h *Host) outermost(ctx context.Context, r *record) (*record, error) {
	if len(r.Callers) == 0 {
		return r, nil
	}
	return h.load(ctx, r.outermostID())
}

// agentChain names the agents from the outermost to this run's.
func (r *record) agentChain() []string {
	return append(lists.Map(r.Callers, func(c caller) string { return c.Agent }), r.Agent)
}

// nameChild gives the open turn's call i its run's id. It lies in this run's
// partition, so that the child's commits can schedule its parent.
func (c *change) nameChild(i int) string {
	p, _ := store.PartitionOf(c.id) // a stored run has a valid id
	id := store.DerivedID(runKind, p, c.id, strconv.Itoa(c.Messages), strconv.Itoa(i))
	c.Children = append(c.Children, id)
	c.copySoon() // so that no loss leaves a sub-agent's claims without a run that waits for it
	return id
}

// startSubagent starts the run id unless it exists, or says why it may not.
func (h *Host) startSubagent(ctx context.Context, parent *record, id string, call plannedCall) (refusal string, err error) {
	if _, err := h.load(ctx, id); request.CodeOf(err) != request.NotFound {
		return "", err
	}
	// Each config is checked for agents that call each other, but a reload during a run can still make such a circle.
	if !slices.Contains(h.agents()[parent.Agent].Subagents, call.Subagent) || slices.Contains(parent.agentChain(), call.Subagent) {
		return fmt.Sprintf("This agent may no longer call the agent %s.", call.Subagent), nil
	}
	var args struct{ Task string }
	if err := json.Unmarshal(call.Args, &args); err != nil {
		return "", err
	}
	if err := checkText("task", args.Task); err != nil {
		return "Its " + err.Error(), nil //nolint:nilerr // the model's fault, and the model is told
	}
	c, err := h.create(id, call.Subagent)
	if err != nil {
		return "", err
	}
	// It has a thread but no channel, so its cards are linked in the thread and its replies are not posted.
	c.Callers = append(slices.Clone(parent.Callers), caller{Run: parent.id, Agent: parent.Agent})
	c.Credential = parent.Credential
	c.Thread, c.Requester, c.Directors, c.Rejected = parent.Thread, parent.Requester, parent.Directors, maps.Clone(parent.Rejected)
	c.noteMasked(parent.Masked...)
	c.receive(inputPart, utterance{Text: args.Task, At: c.CreatedAt})
	if err := h.store.Commit(ctx, c.commit); !errors.Is(err, store.ErrConflict) {
		return "", err
	}
	return "", nil
}

// loadChild reads a sub-agent's run, and wakes it if it has yet to notice that a pause began or ended.
func (h *Host) loadChild(ctx context.Context, id string, pausing bool) (found child, err error) {
	switch found.record, err = h.load(ctx, id); {
	case err != nil:
	case found.Status == Succeeded:
		found.output, err = readPart[string](ctx, h.store, id, outputPart(found.Messages))
	case !found.ended() && pausing != (found.Status == Paused):
		err = h.store.Schedule(ctx, store.Job{Kind: jobs.Run, Subject: id})
	}
	return found, err
}

// takeChildResult answers call i with its sub-agent's result. This run takes over the
// sub-agent's rejections, so that they hold for the next one, and its calls that may be undone.
func (c *change) takeChildResult(i int, from child) {
	c.Reviewed = append(c.Reviewed, from.Reviewed...)
	c.noteMasked(from.Masked...)
	for fingerprint, at := range from.Rejected {
		c.noteRejection(fingerprint, at)
	}
	report := outcome.Cut(from.output, maxResult)
	if from.Status != Succeeded {
		report = fmt.Sprintf("[Gatepost] The agent %s did not finish, though some of its calls may have run. %s", from.Agent, from.Error)
	}
	c.noteReading("Answer of the agent " + from.Agent + ": " + report)
	c.answer(i, report)
}

// checkCallers refuses with Frozen while an agent that called this one is frozen.
func (h *Host) checkCallers(ctx context.Context, r *record) error {
	if len(r.Callers) == 0 {
		return nil
	}
	frozen, err := h.service.FrozenAgents(ctx)
	if slices.ContainsFunc(r.Callers, func(c caller) bool { return slices.Contains(frozen, c.Agent) }) {
		return request.Refuse(request.Frozen, "An admin has frozen an agent that called this one.")
	}
	return err
}

// stopSubagent stops a sub-agent's run, if it was ever started, and all that it has under way.
func (h *Host) stopSubagent(ctx context.Context, id string) error {
	err := h.update(ctx, id, func(c *change) error {
		if !c.ended() {
			c.Status = Stopped
			c.proceed()
		}
		return nil
	})
	if err != nil {
		return unlessPurged(err)
	}
	return h.withdrawRequests(ctx, id)
}
