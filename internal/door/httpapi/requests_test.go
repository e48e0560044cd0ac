package httpapi_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/testkit/apitest"
)

const (
	refund = `{"tool":"refund","args":{"amount":40}}`
	first  = `{"claimant":"first"}`
	second = `{"claimant":"second"}`
)

func TestAnEditedCallRunsOnceWithItsExactBytes(t *testing.T) {
	const (
		proposed = `{"z":9007199254740993,"a":1.10,"html":"<b>&é","e":1E400}`
		edited   = `{"z":9007199254740995,"a":1.10,"html":"<i>&é","e":1E400}`
	)
	h := start(t)
	asked := h.post("/v1/requests", `{"tool":"refund","args": `+proposed+`,"reason":"late","context":[1.0],"claimant":"first"}`).is(201,
		"status", `"pending"`, "agent", `"billing"`, "args", proposed, "rule", `"refunds"`, "risk", `"irreversible"`,
		"context", "[1.0]", "decision", "null", "result", "null", "requester", "null", "claim", "")
	id, path := asked.text("id"), asked.header.Get("Location")
	h.post(path+"/claim", first).conflicts("wrong_status", "pending")

	h.Must(h.Edit(t.Context(), apitest.Click(id, ""), []byte(edited), true))
	h.get(path).is(200, "status", `"approved"`, "args", proposed, "revision", "2",
		"decision.type", `"edit"`, "decision.by", `["U0APPROVER1"]`, "decision.args", edited)
	for range 2 {
		h.post(path+"/claim", first).is(200, "args", edited, "idempotency_key", strconv.Quote(id), "lease_seconds", "30")
	}
	h.post(path+"/claim", second).conflicts("wrong_status", "running")
	h.post(path+"/result", `{"claimant":"second","ok":true}`).conflicts("wrong_status", "running")
	h.post(path+"/cancel", "").conflicts("wrong_status", "running")
	for range 2 {
		h.post(path+"/result", `{"claimant":"first","ok":true,"output":`+edited+`}`).
			is(200, "status", `"succeeded"`, "result.ok", "true", "result.output", edited)
	}

	events := h.get(path+"/events").is(200, "events.0.type", `"requested"`, "events.0.actor", `"agent:billing"`,
		"events.1.changes.0", `{"name":"z","before":9007199254740993,"after":9007199254740995}`)
	if strings.Count(events.body, `"decided"`) != 1 || strings.Contains(events.body, "first") || strings.Contains(events.body, "salt") {
		t.Errorf("want one decided row, and no claimant or salt: %s", events.body)
	}
}

func TestDecisionSaysWhoDecided(t *testing.T) {
	if testing.Short() {
		t.Skip("waits for a request to expire")
	}
	h := start(t)
	h.post("/v1/requests", `{"tool":"get_order","args":{}}`).is(201, "status", `"approved"`, "decision.by", `["policy"]`, "expires_at", "null")
	h.post("/v1/requests", `{"tool":"drop_database","args":{}}`).is(201, "status", `"rejected"`, "decision.by", `["policy"]`)

	_, path := h.ask(refund)
	h.post(path+"/cancel", "").is(200, "status", `"cancelled"`, "decision.type", `"cancel"`, "decision.by", "[]")

	id, path := h.ask(refund)
	h.Must(h.Reject(t.Context(), apitest.Click(id, "too much")))
	h.get(path).is(200, "decision.by", `["U0APPROVER1"]`, "decision.message", `"too much"`, "decision.args", "")

	id, path = h.ask(`{"tool":"expiring","args":{}}`)
	h.Await(id, request.Expired)
	h.get(path).is(200, "decision.type", `"expire"`, "decision.by", "[]")
}

func TestOnlyTheClaimantSeesItsClaim(t *testing.T) {
	h := start(t)
	ask := func(claimant string) answer {
		return h.send("POST", "/v1/requests", `{"tool":"get_order","args":{"id":1},"claimant":"`+claimant+`"}`, "Idempotency-Key", "k")
	}
	id := ask("first").is(201, "status", `"running"`, "claim.args", `{"id":1}`, "claim.lease_seconds", "30").text("id")
	ask("first").is(200, "claim.idempotency_key", strconv.Quote(id))
	ask("second").is(200, "status", `"running"`, "claim", "")
	ask("").is(200, "claim", "")
	h.get("/v1/requests/"+id).is(200, "claim", "")
}

func TestFiftyRacingClaimsHaveOneWinner(t *testing.T) {
	h := start(t)
	_, path := h.ask(`{"tool":"get_order","args":{}}`)
	var winners atomic.Int32
	var racers sync.WaitGroup
	for i := range 50 {
		racers.Go(func() {
			if a := h.post(path+"/claim", fmt.Sprintf(`{"claimant":"c%d"}`, i)); a.status == 200 {
				winners.Add(1)
			} else {
				a.conflicts("wrong_status", "running")
			}
		})
	}
	if racers.Wait(); winners.Load() != 1 {
		t.Errorf("%d claims won", winners.Load())
	}
}

func TestAReleasedRequestHasNoLease(t *testing.T) {
	h := start(t)
	_, path := h.ask(`{"tool":"get_order","args":{}}`)
	h.post(path+"/claim", `{"claimant":"first","release":true}`).is(200, "lease_expires_at", "null", "lease_seconds", "null")
	h.get(path).is(200, "status", `"released"`)
	h.post(path+"/result", `{"claimant":"first","ok":false}`).is(200, "status", `"failed"`, "result.output", "null")
}

func TestALostLeaseIsForAPersonToSettle(t *testing.T) {
	if testing.Short() {
		t.Skip("waits for a lease to end")
	}
	h := start(t)
	id, path := h.ask(`{"tool":"leased","args":{},"claimant":"first"}`)
	h.Await(id, request.Unknown)
	h.post(path+"/claim", first).conflicts("wrong_status", "unknown")

	click := apitest.Click(id, "")
	click.Attempt = 1
	h.Must(h.Retry(t.Context(), click))
	h.post(path+"/claim", first).conflicts("lease_lost", "approved")
	h.post(path+"/claim", second).is(200, "idempotency_key", strconv.Quote(id))

	h.Await(id, request.Unknown)
	click.Attempt = 2
	h.Must(h.Settle(t.Context(), click, true))
	h.get(path).is(200, "result.ok", "true", "result.settled_by", `"U0APPROVER1"`)
}

func TestAKeyNamesOneCall(t *testing.T) {
	h := start(t)
	ask := func(body string) answer { return h.send("POST", "/v1/requests", body, "Idempotency-Key", "k") }
	id := ask(refund).is(201).raw("id")
	ask(refund).is(200, "id", id)
	ask(`{"tool":"refund","args":{"amount":41}}`).refuses(422, "key_reused", "new key").is(422, "field", `"Idempotency-Key"`)
	h.send("POST", "/v1/requests", refund, "Idempotency-Key", "k", "Authorization", "Bearer "+apitest.OtherSecret).is(201)
}

func TestRejoinFindsTheRequestUntilItIsAcknowledged(t *testing.T) {
	h := start(t)
	const body = `{"tool":"refund","args":{},"rejoin":true}`
	id := h.send("POST", "/v1/requests", body).is(201).text("id")
	h.send("POST", "/v1/requests", body).is(200, "id", strconv.Quote(id))
	h.post("/v1/requests", body).refuses(400, "invalid", "one or the other")
	h.post("/v1/requests/"+id+"/ack", "{}").is(200)
	h.send("POST", "/v1/requests", body).is(201)
}

func TestBatch(t *testing.T) {
	h := start(t)
	const body = `{"calls":[` + refund + `,{"tool":"get_order","args":{}}]}`
	batch := h.send("POST", "/v1/batches", body, "Idempotency-Key", "k").
		is(201, "requests.0.status", `"pending"`, "requests.1.status", `"approved"`)
	h.send("POST", "/v1/batches", body, "Idempotency-Key", "k").
		is(200, "id", batch.raw("id"), "requests.0.batch_id", batch.raw("id"), "requests.1.id", batch.raw("requests.1.id"))
	h.send("POST", "/v1/batches", `{"calls":[`+refund+`]}`, "Idempotency-Key", "k").refuses(422, "key_reused")
}

func TestListPagesAndFilters(t *testing.T) {
	h := start(t)
	h.get("/v1/requests").is(200, "requests", "[]", "next_cursor", "null")
	pending, _ := h.ask(`{"tool":"refund","args":{},"run_id":"r 1"}`)
	want := []string{pending}
	for range 4 {
		id, _ := h.ask(`{"tool":"get_order","args":{}}`)
		want = append(want, id)
	}
	var got []string
	for cursor, more := "", true; more; more = cursor != "" {
		page := h.get("/v1/requests?limit=1&cursor="+cursor).is(200, "requests.1", "")
		got, cursor = append(got, page.text("requests.0.id")), page.text("next_cursor")
	}
	if slices.Sort(want); !slices.Equal(slices.Sorted(slices.Values(got)), want) {
		t.Errorf("the pages hold %v, want %v", got, want)
	}
	for _, filter := range []string{"status=pending", "run_id=r+1"} {
		h.get("/v1/requests?"+filter).is(200, "requests.0.id", strconv.Quote(pending), "requests.1", "")
	}
}

func TestARequestShowsWhatBecameOfItsCard(t *testing.T) {
	h := start(t)
	id, path := h.ask(refund)
	if err := h.SetDeliveryError(t.Context(), id, "channel_not_found"); err != nil {
		t.Fatal(err)
	}
	h.get(path).is(200, "delivery_error", `"channel_not_found"`, "permalink", "null")
	card := request.Card{Message: request.Message{Channel: "C0APPROVALS", TS: "1.2"}, Permalink: "https://slack.example/p12"}
	if err := h.CardPosted(t.Context(), h.Await(id, request.Pending), card); err != nil {
		t.Fatal(err)
	}
	h.get(path).is(200, "delivery_error", "null", "permalink", strconv.Quote(card.Permalink))
}
