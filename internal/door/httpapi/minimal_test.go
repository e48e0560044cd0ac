package httpapi_test

import (
	"net/http"
	"testing"
)

func TestAMinimalAnswerIsOnlyForTheExecutionThatHoldsTheCall(t *testing.T) {
	h := start(t)
	post := func(path, key, body string) answer {
		return h.send(http.MethodPost, path, body, "Idempotency-Key", key, "Prefer", "respond-async, return=minimal")
	}
	const lookup = `{"tool": "get_order", "args": {"n": 1.0}, "claimant": "mine"}`
	held := post("/v1/requests", "a", lookup).is(201, "status", `"running"`, "claim.args", `{"n":1.0}`, "tool", "")
	post("/v1/requests", "a", lookup).is(200, "claim.args", `{"n":1.0}`, "tool", "")
	post("/v1/requests", "a", `{"tool": "get_order", "args": {"n": 1.0}, "claimant": "another"}`).is(200, "claim", "", "tool", `"get_order"`)
	post("/v1/requests", "b", `{"tool": "refund", "args": {}, "claimant": "mine"}`).is(201, "status", `"pending"`, "claim", "", "tool", `"refund"`)

	path := "/v1/requests/" + held.text("id")
	post(path+"/result", "", `{"claimant": "another", "ok": true}`).conflicts("wrong_status", "running")
	post(path+"/result", "", `{"claimant": "mine", "ok": true, "output": 7}`).is(200, "status", `"succeeded"`, "result", "")
	h.get(path).is(200, "result.output", "7")
}
