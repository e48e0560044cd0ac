package patterns

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/demo/modelsim"
	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

// startAsker hosts an agent that does nothing but ask a question.
func startAsker(t *testing.T, keys string) *stack.Stack {
	t.Parallel()
	model := httptest.NewServer(modelsim.New(func(modelsim.Request) modelsim.Turn { return calls(call("ask_human", `{"question":"Well?"}`)) }))
	t.Cleanup(model.Close)
	return stack.Start(t, stack.Options{Config: stack.Defaults + fmt.Sprintf(
		"agents: {billing: {model: {name: scripted, base_url: %q}, users: U0CY, human_tools: ask_human, %s}}", model.URL, keys)})
}

func TestOnlyAnAgentsUsersCommandItsRuns(t *testing.T) {
	s := startAsker(t, "")
	var run struct{ ID string }
	s.Call(http.MethodPost, "/v1/runs", `{"input": "Go", "channel": "#general"}`, &run)
	status := s.Message("#general", slacksim.TopLevel, slacksim.Says("Waiting for a person"))
	for label, verb := range map[string]string{"Pause": "pause", "Stop": "stop", "Rewind": "rewind"} {
		s.Check(s.Ana.Click(status, label))
		s.Told(s.Ana, "may "+verb+" its runs")
	}
	s.Check(s.Cy.Click(status, "Stop"))
	s.Message("#general", slacksim.Is(status), slacksim.Says("Stopped by"))
	s.Check(s.Cy.Click(status, "Pause"))
	s.Told(s.Cy, "nothing to pause")
	_, err := s.Cy.Reply(status, "Carry on")
	s.Check(err)
	s.Told(s.Cy, "This run was stopped")

	var record struct{ Events []stack.Event }
	s.Call(http.MethodGet, "/v1/runs/"+run.ID+"/events", "", &record)
	refused := stack.Event{Type: "refused", Actor: "U0ANA", Name: "Ana Example", Email: "ana@example.com"}
	stopped := stack.Event{Type: "stopped", Actor: "U0CY", Name: "Cy Example", Email: "cy@example.com"}
	if !slices.Equal(record.Events, []stack.Event{refused, refused, refused, stopped}) {
		t.Errorf("the audit record is %+v", record.Events)
	}
	if posted := s.Sim.Messages("#general", slacksim.Says(run.ID), slacksim.TopLevel); len(posted) != 1 {
		t.Errorf("the run has %d status messages", len(posted))
	}
}

func TestAScheduledRunOpensAThread(t *testing.T) {
	s := startAsker(t, `schedules: {cron: "@every 2s", input: Go, channel: "#finance"}`)
	status := s.Message("#finance", slacksim.TopLevel, slacksim.HasButton("Stop"))
	s.Message("#finance", slacksim.InThread(status), slacksim.Says("Well?"))
}
