package httpapi

import (
	"net/http"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/internal/base/admit"
)

// enter reads the body, and only then waits for a turn, so that a slow sender holds none.
func (x *exchange) enter(w http.ResponseWriter, route route) (err error) {
	if x.pass, err = admit.Enter(x.ctx, x.agent); err != nil {
		return busy()
	}
	x.pass.Heavy = route.heavy
	if route.method == http.MethodPost {
		if x.body, err = x.pass.ReadBody(w, x.Request, maxBody); err != nil {
			return unread(err)
		}
	}
	x.ctx, x.turn, err = x.pass.Turn(x.ctx)
	return err
}

// leave gives back as much as enter took.
func (x *exchange) leave() {
	if x.turn != nil {
		x.turn.End()
	}
	if x.pass != nil {
		x.pass.Leave()
	}
}

func busy() *problem {
	p := newProblem(http.StatusTooManyRequests, string(approvals.TooMany),
		"This agent has too many calls under way on this replica, so this one did nothing. Send fewer at once.")
	p.retryAfter = retryOutage
	return p
}
