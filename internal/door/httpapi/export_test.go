package httpapi

import "reflect"

// Description is the embedded OpenAPI file.
var Description = description

// Route is what the OpenAPI file must say of a route.
type Route struct {
	Query  []string
	Public bool
	Fields []string
}

// Routes are keyed by method and path.
func Routes() map[string]Route {
	bodies := map[string]any{
		"POST /v1/requests": askBody{}, "POST /v1/batches": batchBody{}, "POST /v1/runs": runBody{},
		"POST /v1/requests/{id}/claim": claimBody{}, "POST /v1/requests/{id}/result": resultBody{}, "POST /v1/requests/{id}/abandon": abandonBody{},
		"POST /v1/login":                  loginBody{},
		"POST /v1/requests/{id}/ack":      ackBody{},
		"POST /v1/requests/{id}/comments": commentBody{},
		"POST /v1/requests/{id}/waiting":  waitingBody{}, "POST /v1/runs/{id}/messages": messageBody{}, "POST /v1/runs/{id}/rewind": rewindBody{},
	}
	routes := map[string]Route{}
	for _, r := range new(api).routes() {
		name, route := r.method+" "+r.path, Route{Query: r.query, Public: r.public}
		if body, ok := bodies[name]; ok {
			route.Fields = fieldNames(reflect.TypeOf(body))
		}
		routes[name] = route
	}
	return routes
}
