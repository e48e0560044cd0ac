package httpapi_test

import (
	"bytes"
	"context"
	"log/slog"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/config/environ"
	"github.com/gatepost-bot/gatepost/internal/door/httpapi"
	"github.com/gatepost-bot/gatepost/internal/testkit/apitest"
)

func TestEveryV1RouteNeedsAKey(t *testing.T) {
	h := start(t, func(g *apitest.Gate) {
		g.Options.Keys.Set([]environ.APIKey{{Agent: "billing", Secret: apitest.Secret}, {Agent: "billing", Secret: "rotated"}, {Agent: "blank"}})
	})
	id, path := h.ask(refund)
	for route := range httpapi.Routes() {
		method, path, _ := strings.Cut(strings.Replace(route, "{id}", id, 1), " ")
		if !strings.HasPrefix(path, "/v1/") || route == "POST /v1/login" {
			continue
		}
		for _, header := range []string{"", "Bearer", apitest.Secret, "Basic " + apitest.Secret, "Bearer " + apitest.Secret + "x", "Bearer billing:" + apitest.Secret} {
			a := h.send(method, path, "", "Authorization", header).refuses(401, "unauthorized")
			if strings.Contains(a.body, apitest.Secret) || a.header.Get("WWW-Authenticate") == "" {
				t.Errorf("%s: %v %s", route, a.header, a.body)
			}
		}
	}
	h.send("GET", path, "", "Authorization", "bearer  rotated").is(200, "status", `"pending"`)
}

func TestAnotherAgentsRequestDoesNotExist(t *testing.T) {
	h := start(t)
	id, path := h.ask(`{"tool":"get_order","args":{}}`)
	for _, try := range [][3]string{
		{"GET", "", ""}, {"GET", "?wait=1s", ""}, {"GET", "/events", ""}, {"POST", "/claim", first},
		{"POST", "/result", `{"claimant":"first","ok":true}`}, {"POST", "/cancel", ""}, {"POST", "/ack", ""},
	} {
		h.send(try[0], path+try[1], try[2], "Authorization", "Bearer "+apitest.OtherSecret).refuses(404, "not_found")
		h.send(try[0], "/v1/requests/req_nonsense"+try[1], try[2]).refuses(404, "not_found")
	}
	h.send("GET", "/v1/requests", "", "Authorization", "Bearer "+apitest.OtherSecret).is(200, "requests", "[]")
	h.get("/v1/requests/"+id).is(200, "status", `"approved"`)
}

func TestUnknownRoutesAndMethodsAreProblems(t *testing.T) {
	h := start(t)
	_, path := h.ask(refund)
	for _, wrong := range []string{"/", "/v1/request", "/v1/requests/", "//v1/requests", path + "/approve", path + "/decide"} {
		h.post(wrong, "{}").refuses(404, "no_such_route")
	}
	if a := h.get(path+"/claim").refuses(405, "method_not_allowed", "POST"); a.header.Get("Allow") != "POST" {
		t.Errorf("Allow is %q", a.header.Get("Allow"))
	}
}

func TestAFreezeIsWorthARetry(t *testing.T) {
	h := start(t)
	if err := h.Freeze(t.Context(), apitest.Approver, "billing"); err != nil {
		t.Fatal(err)
	}
	id := h.post("/v1/requests", `{"tool":"get_order","args":{},"claimant":"first"}`).is(201, "status", `"approved"`, "claim", "").text("id")
	h.post("/v1/requests/"+id+"/claim", first).conflicts("frozen", "approved").asksForRetry()
}

func TestTooManyPendingIsWorthARetry(t *testing.T) {
	h := start(t)
	for range 8 {
		h.ask(refund)
	}
	h.post("/v1/requests", refund).refuses(429, "too_many", "pending_per_agent").asksForRetry()
}

func TestOutagesAreWorthARetryAndLeakNothing(t *testing.T) {
	var log bytes.Buffer
	h := start(t, func(g *apitest.Gate) { g.Options.Log = slog.New(slog.NewTextHandler(&log, nil)) })
	const body = `{"tool":"refund","args":{"card":"` + private + `"}}`
	id, path := h.ask(body)
	h.Must(h.Approve(t.Context(), apitest.Click(id, "")))
	h.SlackDown.Store(true)
	h.post(path+"/claim", first).refuses(503, "unavailable", "Slack").asksForRetry()
	h.Await(id, request.Approved)

	if err := h.Store.Close(); err != nil {
		t.Fatal(err)
	}
	h.post("/v1/requests", body).refuses(503, "unavailable", "store").asksForRetry()
	h.get(path).refuses(503, "unavailable").asksForRetry()
	h.get("/readyz").refuses(503, "unavailable")
	h.get("/healthz").is(200)
	if text := log.String(); !strings.Contains(text, "redis is unavailable") || strings.Contains(text, private) || strings.Contains(text, apitest.Secret) {
		t.Errorf("want the cause alone in the log: %s", text)
	}
}

func TestAPanicIsAProblemWithoutItsValue(t *testing.T) {
	var log bytes.Buffer
	h := start(t, func(g *apitest.Gate) {
		g.Options.Log = slog.New(slog.NewTextHandler(&log, nil))
		g.Options.Ready = func(context.Context) error { panic(private) }
	})
	a := h.get("/readyz").refuses(500, "internal")
	if !strings.Contains(log.String(), "problem_test.go") || strings.Contains(log.String()+a.body, private) {
		t.Errorf("want the stack without the value: %s", &log)
	}
}
