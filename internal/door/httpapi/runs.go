package httpapi

import (
	"context"
	"net/http"
	"time"

	"github.com/gatepost-bot/gatepost/agent"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/record/tokens"
)

type runBody struct {
	Input   string `json:"input"`
	Channel string `json:"channel"`
}

type runView struct {
	ID         string       `json:"id"`
	Status     agent.Status `json:"status"`
	Agent      string       `json:"agent"`
	Output     *string      `json:"output"`
	Error      *string      `json:"error"`
	CreatedAt  time.Time    `json:"created_at"`
	Steps      int          `json:"steps"`
	Tokens     tokens.Count `json:"tokens"`
	Pausing    bool         `json:"pausing"`
	ForkedFrom *string      `json:"forked_from"`
}

func showRun(run *agent.Run, err error) (any, error) {
	if err != nil {
		return nil, err
	}
	return runView{
		ID: run.ID, Status: run.Status, Agent: run.Agent,
		Output: orNull(run.Output), Error: orNull(run.Error), CreatedAt: run.CreatedAt.UTC(),
		Steps: run.Steps, Tokens: run.Tokens, Pausing: run.Pausing, ForkedFrom: orNull(run.ForkedFrom),
	}, nil
}

func (a *api) startRun(x *exchange, body runBody) (any, error) {
	key, err := x.idempotencyKey(false)
	if err != nil {
		return nil, err
	}
	if a.Runs == nil {
		return nil, newProblem(http.StatusForbidden, string(request.Forbidden), "This Gatepost hosts no agents. Gate your own agent's calls with POST /v1/requests.")
	}
	run, created, err := a.Runs.Start(x.ctx, agent.Start{
		Agent: x.Agent, Requester: x.Requester, Credential: x.Credential, Key: key, Input: body.Input, Channel: body.Channel,
	})
	if err == nil {
		x.markCreated(created, "/v1/runs/"+run.ID)
	}
	return showRun(run, err)
}

func (a *api) getRun(x *exchange) (any, error) { return showRun(a.ownRun(x)) }

// ownRun has one answer for a run that does not exist and for another agent's or person's.
func (a *api) ownRun(x *exchange) (*agent.Run, error) {
	if a.Runs != nil {
		run, err := a.Runs.Get(x.ctx, x.id())
		if err == nil && run.Agent == x.Agent && run.Credential.Owner == x.Credential.Owner {
			return run, nil
		}
		if err != nil && request.CodeOf(err) != request.NotFound {
			return nil, err
		}
	}
	return nil, newProblem(http.StatusNotFound, string(request.NotFound), "There is no run %q. Check the id, and that it is yours.", clip(x.id()))
}

type messageBody struct {
	Input string `json:"input"`
}

type rewindBody struct {
	Step  int    `json:"step"`
	Input string `json:"input"`
}

type stepView struct {
	Step   int          `json:"step"`
	Tools  []string     `json:"tools"`
	Tokens tokens.Count `json:"tokens"`
}

func (x *exchange) commander() agent.Commander { return agent.Commander{Agent: x.Agent} }

// control makes a route of a command that takes no body, and is safe to repeat.
func (a *api) control(command func(*agent.Host, context.Context, string, agent.Commander) (*agent.Run, error)) handler {
	return withBody(func(x *exchange, _ struct{}) (any, error) {
		if _, err := a.ownRun(x); err != nil {
			return nil, err
		}
		return showRun(command(a.Runs, x.ctx, x.id(), x.commander()))
	})
}

// commandKey returns the Idempotency-Key of a command, once the run is known to be the caller's.
func (a *api) commandKey(x *exchange) (key string, err error) {
	if key, err = x.idempotencyKey(false); err == nil {
		_, err = a.ownRun(x)
	}
	return key, err
}

func (a *api) steerRun(x *exchange, body messageBody) (any, error) {
	key, err := a.commandKey(x)
	if err != nil {
		return nil, err
	}
	return showRun(a.Runs.Steer(x.ctx, x.id(), x.Agent, key, body.Input))
}

func (a *api) rewindRun(x *exchange, body rewindBody) (any, error) {
	key, err := a.commandKey(x)
	if err != nil {
		return nil, err
	}
	fork, created, err := a.Runs.Rewind(x.ctx, agent.Rewind{RunID: x.id(), By: x.commander(), Key: key, Step: body.Step, Correction: body.Input})
	if err == nil {
		x.markCreated(created, "/v1/runs/"+fork.ID)
	}
	return showRun(fork, err)
}

func (a *api) runSteps(x *exchange) (any, error) {
	if _, err := a.ownRun(x); err != nil {
		return nil, err
	}
	steps, err := a.Runs.Steps(x.ctx, x.id(), x.commander())
	if err != nil {
		return nil, err
	}
	views := make([]stepView, len(steps))
	for i, step := range steps {
		views[i] = stepView{i + 1, append([]string{}, step.Tools...), step.Tokens}
	}
	return map[string][]stepView{"steps": views}, nil
}

func (a *api) runEvents(x *exchange) (any, error) {
	if _, err := a.ownRun(x); err != nil {
		return nil, err
	}
	return showEvents(a.Runs.Events(x.ctx, x.id()))
}
