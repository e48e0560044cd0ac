package httpapi

import (
	"context"

	"github.com/gatepost-bot/gatepost/agent"
)

type messageBody struct {
	Input string `json:"input"`
}

type rewindBody struct {
	Step  int    `json:"step"`
	Input string `json:"input"`
}

type stepView struct {
	Step  int      `json:"step"`
	Tools []string `json:"tools"`
}

type stepsView struct {
	Steps []stepView `json:"steps"`
}

func (x *exchange) commander() agent.Commander { return agent.Commander{Agent: x.agent} }

// control makes a route of a command that takes no body, and is safe to repeat.
func (a *api) control(command func(*agent.Host, context.Context, string, agent.Commander) (*agent.Run, error)) func(*exchange) (reply, error) {
	return func(x *exchange) (reply, error) {
		if err := x.decode(&struct{}{}); err != nil {
			return reply{}, err
		}
		if _, err := a.ownRun(x); err != nil {
			return reply{}, err
		}
		return showRun(command(a.Runs, x.Context(), x.id(), x.commander()))
	}
}

// keyedCommand reads the body and the Idempotency-Key of a command to the caller's own run.
func (a *api) keyedCommand(x *exchange, body any) (key string, err error) {
	if err := x.decode(body); err != nil {
		return "", err
	}
	if key, err = x.idempotencyKey(false); err == nil {
		_, err = a.ownRun(x)
	}
	return key, err
}

func (a *api) steerRun(x *exchange) (reply, error) {
	var body messageBody
	key, err := a.keyedCommand(x, &body)
	if err != nil {
		return reply{}, err
	}
	return showRun(a.Runs.Steer(x.Context(), x.id(), x.agent, key, body.Input))
}

func (a *api) rewindRun(x *exchange) (reply, error) {
	var body rewindBody
	key, err := a.keyedCommand(x, &body)
	if err != nil {
		return reply{}, err
	}
	fork, created, err := a.Runs.Rewind(x.Context(), agent.Rewind{RunID: x.id(), By: x.commander(), Key: key, Step: body.Step, Correction: body.Input})
	if err != nil {
		return reply{}, err
	}
	return made(created, "/v1/runs/"+fork.ID, viewRun(fork))
}

func (a *api) runSteps(x *exchange) (reply, error) {
	if _, err := a.ownRun(x); err != nil {
		return reply{}, err
	}
	steps, err := a.Runs.Steps(x.Context(), x.id(), x.commander())
	if err != nil {
		return reply{}, err
	}
	views := make([]stepView, len(steps))
	for i, step := range steps {
		views[i] = stepView{Step: step.Number, Tools: append([]string{}, step.Tools...)}
	}
	return ok(stepsView{Steps: views})
}

func (a *api) runEvents(x *exchange) (reply, error) {
	if _, err := a.ownRun(x); err != nil {
		return reply{}, err
	}
	rows, err := a.Runs.Events(x.Context(), x.id())
	if err != nil {
		return reply{}, err
	}
	events := make([]eventView, len(rows))
	for i, row := range rows {
		events[i] = viewEvent(row)
	}
	return ok(eventsView{Events: events})
}
