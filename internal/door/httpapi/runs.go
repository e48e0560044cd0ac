package httpapi

import (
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
