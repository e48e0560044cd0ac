package httpapi

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"time"
)

// probeTime bounds the readiness check, so that a hung store reads as "not ready".
const probeTime = 2 * time.Second

//go:embed openapi.json
var description []byte

type healthView struct {
	Status string `json:"status"`
}

func (*api) health(*exchange) (reply, error) { return ok(healthView{Status: "ok"}) }

// readiness keeps its cause for the log, because anyone may ask.
func (a *api) readiness(x *exchange) (reply, error) {
	select {
	case <-a.Draining:
		return reply{}, unavailable("This replica is shutting down. Use another, or try again once it has restarted.")
	default:
	}
	if a.Ready != nil {
		ctx, cancel := context.WithTimeout(x.Context(), probeTime)
		defer cancel()
		if err := a.Ready(ctx); err != nil {
			return reply{}, fmt.Errorf("%w (%w)", unavailable("Gatepost is not ready. Its log has the cause; gatepost doctor finds the fix."), err)
		}
	}
	return a.health(x)
}

func (*api) openAPI(*exchange) (reply, error) { return ok(json.RawMessage(description)) }
