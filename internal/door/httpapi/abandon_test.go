package httpapi_test

import (
	"strconv"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/testkit/apitest"
)

func TestOnlyItsClaimantAbandonsARequest(t *testing.T) {
	h := start(t)
	_, path := h.ask(`{"tool":"get_order","args":{}}`)
	h.post(path+"/abandon", first).conflicts("wrong_status", "approved")
	lease := h.post(path+"/claim", first).is(200).raw("lease_expires_at")
	h.get(path).is(200, "lease_expires_at", lease)
	h.post(path+"/abandon", second).conflicts("wrong_status", "running")
	h.post(path+"/abandon", `{}`).refuses(400, "invalid", "claimant")
	for range 2 {
		h.post(path+"/abandon", first).is(200, "status", `"unknown"`, "lease_expires_at", "null")
	}
	h.post(path+"/claim", first).conflicts("wrong_status", "unknown")
	h.post(path+"/result", `{"claimant":"first","ok":true}`).is(200, "status", `"succeeded"`)
	h.post(path+"/abandon", first).is(200, "status", `"succeeded"`)
}

func TestRejoinPassesOverAClaimedRequestWithoutLosingIt(t *testing.T) {
	h := start(t)
	rejoin := func(call, except string) answer {
		return h.send("POST", "/v1/requests", `{`+call+`,"rejoin":true,"except":[`+except+`]}`)
	}
	const call = `"tool":"refund","args":{}`
	id := rejoin(call, "").is(201).text("id")
	one, path := strconv.Quote(id), "/v1/requests/"+id
	rejoin(call, one).is(200, "id", one) // it is still pending
	h.Must(h.Approve(t.Context(), apitest.Click(id, "")))
	h.post(path+"/claim", first).is(200)

	other := rejoin(call, one).is(201).raw("id")
	rejoin(call, "").is(200, "id", one)
	h.post(path+"/ack", "").is(200)
	rejoin(call, "").is(200, "id", other)
	h.post("/v1/requests", `{`+call+`,"except":[`+one+`]}`).refuses(400, "invalid", "rejoin")
}
