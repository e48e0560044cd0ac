package httpapi

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/gatepost-bot/gatepost/agent"
	"github.com/gatepost-bot/gatepost/approvals"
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
	Pausing    bool         `json:"pausing"`
	ForkedFrom *string      `json:"forked_from"`
}

func viewRun(run *agent.Run) runView {
	return runView{
		ID: run.ID, Status: run.Status, Agent: run.Agent,
		Output: orNull(run.Output), Error: orNull(run.Error), CreatedAt: run.CreatedAt.UTC(),
		Steps: run.Steps, Pausing: run.Pausing, ForkedFrom: orNull(run.ForkedFrom),
	}
}

func showRun(run *agent.Run, err error) (reply, error) {
	if err != nil {
		return reply{}, err
	}
	return ok(viewRun(run))
}

func (a *api) startRun(x *exchange) (reply, error) {
	var body runBody
	if err := x.decode(&body); err != nil {
		return reply{}, err
	}
	key, err := x.idempotencyKey(false)
	if err != nil {
		return reply{}, err
	}
	if a.Runs == nil {
		return reply{}, newProblem(http.StatusForbidden, string(approvals.Forbidden), "This Gatepost hosts no agents. Gate your own agent's calls with POST /v1/requests.")
	}
	run, created, err := a.Runs.Start(x.Context(), agent.Start{Agent: x.agent, Key: key, Input: body.Input, Channel: body.Channel})
	if err != nil {
		return reply{}, err
	}
	return made(created, "/v1/runs/"+run.ID, viewRun(run))
}

func (a *api) getRun(x *exchange) (reply, error) { return showRun(a.ownRun(x)) }

// ownRun has one answer for a run that does not exist and for another agent's.
func (a *api) ownRun(x *exchange) (*agent.Run, error) {
	if a.Runs != nil {
		run, err := a.Runs.Get(x.Context(), x.id())
		if err == nil && run.Agent == x.agent {
			return run, nil
		}
		if err != nil && approvals.CodeOf(err) != approvals.NotFound {
			return nil, err
		}
	}
	return nil, newProblem(http.StatusNotFound, string(approvals.NotFound), "There is no run %q. Check the id, and that it is yours.", clip(x.id()))
}

// holdsAnswer reports whether a request's arguments are a hosted agent's answer
// under review. The API gives only the approved text, as its run's output.
func holdsAnswer(r *approvals.Request) bool {
	return r.Hosted && r.Reserved() == approvals.ReviewOutput
}

// shownArgs is args, unless they are a held answer.
func shownArgs(r *approvals.Request, args json.RawMessage) json.RawMessage {
	if holdsAnswer(r) {
		return json.RawMessage("{}")
	}
	return args
}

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
