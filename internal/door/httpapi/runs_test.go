package httpapi_test

import (
	"context"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/gatepost-bot/gatepost/agent"
	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/demo/modelsim"
	"github.com/gatepost-bot/gatepost/internal/testkit/apitest"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
	"github.com/gatepost-bot/gatepost/internal/tools"
	"github.com/gatepost-bot/gatepost/scheduler"
)

// hosting makes billing a hosted agent, whose model has one thing to say.
func hosting(t *testing.T, keys ...string) func(*apitest.Gate) {
	return func(g *apitest.Gate) {
		model := httptest.NewServer(modelsim.New(func(modelsim.Request) modelsim.Turn { return modelsim.Turn{Text: "All tidy."} }))
		t.Cleanup(model.Close)
		file, err := config.Parse("gatepost.yaml", []byte(`
defaults: {channel: C0APPROVALS, approvers: [U0APPROVER1]}
agents:
  billing: {model: {provider: openai, name: scripted, base_url: "`+model.URL+`"}, users: [U0APPROVER1], `+strings.Join(keys, ", ")+`}
`), func(string) (string, bool) { return "", false })
		if err != nil {
			t.Fatal(err)
		}
		pool := tools.NewPool(func() map[string]config.Server { return nil }, g.Options.Log)
		t.Cleanup(pool.Close)
		g.Options.Runs = agent.NewHost(g.Store, g.Service, pool, func() map[string]config.Agent { return file.Agents }, g.Options.Log)
	}
}

func TestARunStartsOnceAndShowsItsOutput(t *testing.T) {
	h := start(t, hosting(t))
	begin := func(body string) answer { return h.send("POST", "/v1/runs", body, "Idempotency-Key", "k") }
	run := begin(`{"input":"Tidy up."}`).is(201, "status", `"running"`, "output", "null")
	begin(`{"input":"Tidy up."}`).is(200, "id", run.raw("id"))
	begin(`{"input":"Make a mess."}`).refuses(422, "key_reused")
	begin(`{"prompt":"Tidy up."}`).refuses(400, "invalid", `Did you mean "input"?`)

	h.work(t)
	h.awaitRun(t, run.header.Get("Location"), "succeeded").is(200, "output", `"All tidy."`, "error", "null")
}

func TestRunsAreTheirOwnAgentsAndTheirCallsTheHosts(t *testing.T) {
	h := start(t, hosting(t))
	id := h.post("/v1/runs", `{"input":"Tidy up."}`).is(201).text("id")
	other := []string{"Authorization", "Bearer " + apitest.OtherSecret, "Idempotency-Key", "k"}
	h.send("GET", "/v1/runs/"+id, "", other...).refuses(404, "not_found")
	h.send("POST", "/v1/runs", `{"input":"Tidy up."}`, other...).refuses(403, "forbidden", "model")
	h.get("/v1/runs/run_nonsense").refuses(404, "not_found")

	call := request.Call{Agent: "billing", Tool: "get_order", Args: []byte("{}"), RunID: id, Hosted: true}
	r, _, err := h.Ask(t.Context(), approvals.Ask{Call: call, Key: "k"})
	h.post("/v1/requests/"+h.Must(r, err).ID+"/claim", first).refuses(403, "forbidden")
}

func TestAServiceWithoutAHostHasNoRuns(t *testing.T) {
	h := start(t)
	h.post("/v1/runs", `{"input":"Tidy up."}`).refuses(403, "forbidden", "hosts no agents")
	h.get("/v1/runs/run_nonsense").refuses(404, "not_found")
}

// work does the host's jobs until the test ends.
func (h *harness) work(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	var working sync.WaitGroup
	working.Go(func() { scheduler.New(h.Store, h.Options.Log, h.Options.Runs.Jobs()...).Run(ctx) })
	t.Cleanup(func() {
		stop()
		working.Wait()
	})
}

func (h *harness) awaitRun(t *testing.T, path, status string) answer {
	testenv.Eventually(t, "the run to be "+status, func() bool { return h.get(path).text("status") == status })
	return h.get(path)
}

func TestARunIsPausedSteeredRewoundAndStopped(t *testing.T) {
	h := start(t, hosting(t))
	path := h.post("/v1/runs", `{"input":"Tidy up."}`).header.Get("Location")
	keyed := func(route, body string) answer { return h.send("POST", path+route, body, "Idempotency-Key", "k") }
	h.post(path+"/pause", "").is(200, "pausing", "true")
	keyed("/rewind", `{"step":1,"input":"Again."}`).refuses(400, "invalid", "taken none")
	h.work(t)
	h.awaitRun(t, path, "paused")
	keyed("/messages", `{"input":"Gently."}`).is(200, "status", `"paused"`)
	keyed("/messages", `{"input":"Gently."}`).is(200)
	keyed("/messages", `{"input":"Roughly."}`).refuses(422, "key_reused")
	h.post(path+"/resume", "").is(200, "pausing", "false")
	run := h.awaitRun(t, path, "succeeded").is(200, "steps", "1")
	h.get(path+"/steps").is(200, "steps", `[{"step":1,"tools":[],"tokens":`+run.raw("tokens")+`}]`)
	h.post(path+"/stop", "").refuses(409, "wrong_status", "nothing to stop")

	keyed("/rewind", `{"step":"1","input":"Again."}`).refuses(400, "invalid", "a whole number")
	keyed("/rewind", `{"step":2,"input":"Again."}`).refuses(400, "invalid", "from 1 to 1")
	keyed("/rewind", `{"step":1}`).refuses(400, "invalid", "input is empty")
	fork := keyed("/rewind", `{"step":1,"input":"Again."}`).is(201, "forked_from", run.raw("id"))
	keyed("/rewind", `{"step":1,"input":"Again."}`).is(200, "id", fork.raw("id"))
	h.awaitRun(t, fork.header.Get("Location"), "succeeded")
	types := regexp.MustCompile(`"type":"\w+"`).FindAllString(h.get(path+"/events").is(200).raw("events"), -1)
	if got := strings.Join(types, ""); got != `"type":"paused""type":"steered""type":"resumed""type":"rewound"` {
		t.Errorf("the audit record holds %s", got)
	}

	other := []string{"Authorization", "Bearer " + apitest.OtherSecret}
	for _, route := range []string{"/pause", "/resume", "/stop"} {
		h.send("POST", path+route, "", other...).refuses(404, "not_found")
	}
	for _, route := range []string{"/steps", "/events"} {
		h.send("GET", path+route, "", other...).refuses(404, "not_found")
	}
}

func TestAHeldAnswerIsInNoAnswerOfTheAPI(t *testing.T) {
	h := start(t, hosting(t, "review_output: true"))
	h.work(t)
	path := h.post("/v1/runs", `{"input":"Tidy up."}`).header.Get("Location")
	h.awaitRun(t, path, "waiting").is(200, "output", "null")
	held, _, err := h.List(t.Context(), approvals.Filter{Agent: "billing", Limit: 1})
	if err != nil {
		t.Fatal(err)
	}
	click := request.Click{By: request.Person{ID: "U0APPROVER1"}, RequestID: held[0].ID, Revision: 1}
	h.Must(h.Edit(t.Context(), click, []byte(`{"output":"Mostly tidy."}`), false))
	request := "/v1/requests/" + held[0].ID
	for _, shown := range []string{h.get("/v1/requests").raw("requests"), h.get(request).raw("args"), h.get(request + "/events").raw("events")} {
		if strings.Contains(shown, "tidy.") {
			t.Errorf("the answer is in %s", shown)
		}
	}
	h.post(path+"/stop", "").is(200, "status", `"stopped"`, "output", "null")
	h.get(request).is(200, "status", `"cancelled"`)
	h.post(path+"/messages", `{"input":"Well?"}`).refuses(409, "wrong_status", "stopped")
}
