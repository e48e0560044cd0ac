package requests

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/base/figures"
	"github.com/gatepost-bot/gatepost/internal/demo/modelsim"
	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

func TestAHostedAgentsTokensAreShownAndBounded(t *testing.T) {
	t.Parallel()
	sim := modelsim.New(func(modelsim.Request) modelsim.Turn { return modelsim.Turn{Text: "Hello."} })
	model := httptest.NewServer(sim)
	t.Cleanup(model.Close)
	s := stack.Start(t, stack.Options{Config: fmt.Sprintf(`
defaults: {channel: C0APPROVALS, approvers: [U0ANA]}
agents:
  helper:
    model: {provider: openai-responses, name: scripted, base_url: %q}
    users: [U0CY]
    max_tokens_per_day: 10
`, model.URL)})
	s.Key = stack.HelperKey

	var run struct {
		ID, Status string
		Tokens     struct{ Input, Output int }
	}
	s.Call(http.MethodPost, "/v1/runs", `{"input": "Hi", "channel": "C0GENERAL"}`, &run)
	s.Eventually("the run to succeed", func() bool {
		s.Call(http.MethodGet, "/v1/runs/"+run.ID, "", &run)
		return run.Status == "succeeded"
	})
	read := sim.Requests()[0].Tokens
	equal(t, "the run's tokens", fmt.Sprint(run.Tokens), fmt.Sprintf("{%d 2}", read))
	s.Message("C0GENERAL", slacksim.Says(figures.Count(read+2, "token")))
	s.Contains(s.Send(http.MethodGet, "/metrics", "").Body, fmt.Sprintf(`gatepost_model_tokens_total{agent="helper",kind="input"} %d`, read))
	report, _, _ := s.Run("report")
	s.Contains(report, fmt.Sprintf("The model of helper read %d tokens", read))

	s.Message("C0GENERAL", tell(s, "And again"), slacksim.Says("limit of 10 tokens a day"))
	equal(t, "the model's calls", len(sim.Requests()), 1)
}
