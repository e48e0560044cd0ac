package httpapi

type waitingBody struct {
	// Waiting is a pointer, so that leaving it out does not say that the agent has gone.
	Waiting *bool `json:"waiting"`
}

func (a *api) setWaiting(x *exchange) (reply, error) {
	var body waitingBody
	if err := x.decode(&body); err != nil {
		return reply{}, err
	}
	if body.Waiting == nil {
		return reply{}, invalid("waiting", "waiting is missing; send false when you stop waiting, and true when you are back.")
	}
	return show(a.Approvals.SetWaiting(x.Context(), x.agent, x.id(), *body.Waiting))
}
