package replicas_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"sync/atomic"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/demo/modelsim"
	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

// counted is a server that counts its requests.
func counted(t *testing.T, handler http.Handler) (url string, count *atomic.Int32) {
	count = new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		count.Add(1)
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL, count
}

func TestAReplicaThatLacksASecretLeavesRunsUndosAndWebhooksToOneThatHasIt(t *testing.T) {
	t.Parallel()
	ok := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{}`) })
	model, modelCalls := counted(t, modelsim.New(func(modelsim.Request) modelsim.Turn { return modelsim.Turn{Text: "At your service."} }))
	shop, undos := counted(t, ok)
	receiver, webhooks := counted(t, ok)

	s := stack.Start(t, stack.Options{Config: lax})
	old := s.Replicas[0]
	write(s, "new.yaml", stack.Defaults+fmt.Sprintf(`
servers: {shop: {headers: {X-Token: "${SHOP_TOKEN}"}, endpoints: {remove_label: {url: %q, schema: {type: object}}}}}
agents:
  billing: {webhook: {url: %q, secret: "${WEBHOOK_SECRET}"}}
  helper: {model: {provider: openai, name: scripted, base_url: %q, api_key: "${MODEL_KEY}"}, instructions: Be brief., users: [U0CY]}
rules:
  - {tools: add_label, risk: soft_write, action: review, undo: {server: shop, tool: remove_label, args: {id: "{{args.id}}"}}}
`, shop, receiver, model))
	fresh := s.AddReplica("GATEPOST_CONFIG=new.yaml",
		"SHOP_TOKEN=shop-token", "MODEL_KEY=model-key", "WEBHOOK_SECRET=whsec_Z2F0ZXBvc3QtdGVzdC13ZWJob29rLXNlY3JldA==")
	want(s, "the exit status", fresh.Stop(), 0)
	s.Use(old)

	s.Click(s.Ana, s.Ask("refund", `{}`).ID, "Approve")
	labelled := s.Ask("add_label", `{"id": 7}`, `"server": "shop"`).ID
	want(s, "the claim", s.Claim(labelled, "one").Status, http.StatusOK)
	want(s, "the result", s.Report(labelled, "one", true).Status, http.StatusOK)
	mention, err := s.Cy.Mention("#general", "hello")
	s.Check(err)

	// The jobs wait where an operator's alert sees them.
	for _, kind := range []string{"run", "undo", "webhook"} {
		overdue := regexp.MustCompile(`job_overdue_seconds\{kind="` + kind + `"\} [1-9]`)
		s.Eventually("an overdue "+kind, func() bool { return overdue.MatchString(s.Send(http.MethodGet, "/metrics", "").Body) })
	}
	want(s, "calls made without the secrets", modelCalls.Load()+undos.Load()+webhooks.Load(), 0)

	fresh.Start()
	s.Message("C0GENERAL", slacksim.InThread(mention), slacksim.Says("At your service."))
	s.Eventually("the webhook", func() bool { return webhooks.Load() > 0 })
	var reviewed struct {
		UndoID string `json:"undo_id"`
	}
	s.Eventually("the undo's offer", func() bool {
		s.Call(http.MethodGet, "/v1/requests/"+labelled, "", &reviewed)
		return reviewed.UndoID != ""
	})
	s.Click(s.Ana, reviewed.UndoID, "Undo")
	s.Await(reviewed.UndoID, "succeeded")
	want(s, "undos", undos.Load(), 1)
}
