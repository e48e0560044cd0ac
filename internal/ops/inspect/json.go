package inspect

import (
	"time"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/door/httpapi"
)

// event is an audit row without its claimant and an edit's values.
type event struct {
	Seq       int       `json:"seq"`
	Type      string    `json:"type"`
	At        time.Time `json:"at"`
	Actor     string    `json:"actor"`
	ActorName string    `json:"actor_name,omitempty"`
	Status    string    `json:"status,omitempty"`
	Decision  string    `json:"decision,omitempty"`
	Message   string    `json:"message,omitempty"`
}

// MarshalJSON gives the API's form of a request, with its current_args and any events.
func (r Request) MarshalJSON() ([]byte, error) {
	view, err := jsonarg.Marshal(httpapi.View(&r.masked))
	if err != nil {
		return nil, err
	}
	fields := append(jsonarg.Fields(view), jsonarg.Field{Name: "current_args", Value: r.masked.CurrentArgs()})
	if r.events != nil {
		events, err := jsonarg.Marshal(r.events)
		if err != nil {
			return nil, err
		}
		fields = append(fields, jsonarg.Field{Name: "events", Value: events})
	}
	return jsonarg.Object(fields), nil
}
