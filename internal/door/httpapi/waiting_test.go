package httpapi_test

import "testing"

func TestAnAgentSaysWhetherItIsStillWaiting(t *testing.T) {
	h := start(t)
	_, path := h.ask(refund)
	h.get(path).is(200, "stopped_waiting", "false")
	h.post(path+"/waiting", `{}`).refuses(400, "invalid", "waiting is missing")
	h.post(path+"/waiting", `{"waiting":false}`).is(200, "stopped_waiting", "true", "status", `"pending"`)
	h.post(path+"/waiting", `{"waiting":true}`).is(200, "stopped_waiting", "false")
}
