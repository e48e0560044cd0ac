package httpapi

import (
	"context"

	"github.com/gatepost-bot/gatepost/approvals"
)

func (a *api) get(x *exchange) (reply, error) {
	wait, err := x.wait()
	if err != nil {
		return reply{}, err
	}
	if wait == 0 {
		return show(a.Approvals.Own(x.Context(), x.agent, x.id()))
	}
	patience, giveUp := context.WithTimeout(a.serving(), wait)
	defer giveUp()
	life := a.keys.Life(x.Request)
	defer context.AfterFunc(life, giveUp)()
	r, err := a.Approvals.Wait(x.Context(), x.agent, x.id(), patience.Done())
	if life.Err() != nil {
		return reply{}, unauthorized("The API key has been revoked. Ask whoever runs Gatepost for a new one.")
	}
	return show(r, err)
}

type pageView struct {
	Requests   []requestView `json:"requests"`
	NextCursor *string       `json:"next_cursor"`
}

func (a *api) list(x *exchange) (reply, error) {
	limit, err := x.limit()
	if err != nil {
		return reply{}, err
	}
	requests, next, err := a.Approvals.List(x.Context(), approvals.Filter{
		Agent: x.agent, Status: approvals.Status(x.param("status")), RunID: x.param("run_id"),
		Cursor: x.param("cursor"), Limit: limit,
	})
	if err != nil {
		return reply{}, err
	}
	return ok(pageView{Requests: viewRequests(requests), NextCursor: orNull(next)})
}

type eventsView struct {
	Events []eventView `json:"events"`
}

func (a *api) events(x *exchange) (reply, error) {
	r, err := a.Approvals.Own(x.Context(), x.agent, x.id())
	if err != nil {
		return reply{}, err
	}
	rows, err := a.Approvals.Events(x.Context(), r)
	if err != nil {
		return reply{}, err
	}
	events := make([]eventView, len(rows))
	for i, row := range rows {
		if holdsAnswer(r) {
			row.Changes = nil
		}
		events[i] = viewEvent(row)
	}
	return ok(eventsView{Events: events})
}
