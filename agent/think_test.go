package agent_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/agent"
	"github.com/gatepost-bot/gatepost/internal/demo/modelsim"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

func saying(turn modelsim.Turn) modelsim.Script {
	return func(modelsim.Request) modelsim.Turn { return turn }
}

func TestFlawedCallsBotherNobody(t *testing.T) {
	for want, turn := range map[string]modelsim.Turn{
		"was cut off":             {Calls: []modelsim.Call{call("refund", 1), call("lookup", 1)}, Truncated: true},
		"no tool named":           {Calls: []modelsim.Call{call("invented", 1)}},
		"not valid JSON":          {Calls: []modelsim.Call{{Name: "refund", Args: `{"id":1`}}},
		"repeats the key":         {Calls: []modelsim.Call{{Name: "refund", Args: `{"id":1,"id":2}`}}},
		"must be a JSON object":   {Calls: []modelsim.Call{{Name: "refund", Args: `[1]`}}},
		"id: Must be of type":     {Calls: []modelsim.Call{call("refund", `"one"`)}},
		"id: The tool requires t": {Calls: []modelsim.Call{{Name: "refund"}}},
	} {
		t.Run(want, func(t *testing.T) {
			w := newWorld(t, func(r modelsim.Request) modelsim.Turn {
				if r.Last().Role == "user" {
					return turn
				}
				return calling()(r)
			})
			id := w.say("1.000", "Go")
			wantIn(t, w.await(id, agent.Succeeded).Output, "never ran", want)
			w.wantCalls()
			if asked := w.requests(id, ""); len(asked) > 0 {
				t.Errorf("asked %+v", asked[0].Call)
			}
		})
	}
}

func TestCallsBeyondABatchAreHandedBack(t *testing.T) {
	var calls []modelsim.Call
	for i := range 51 {
		calls = append(calls, call("wipe", i))
	}
	w := newWorld(t, calling(calls...))
	results := strings.Split(w.await(w.say("1.000", "Go"), agent.Succeeded).Output, " | ")
	wantIn(t, results[49], "Policy forbids it")
	wantIn(t, results[50], "in your next turn")
}

func TestClashingAndIllegalNamesLeadBackToTheirTools(t *testing.T) {
	const long = "a.server.whose.name.is.so.long.that.no.tool.would.fit.behind.it"
	w := newWorld(t, func(r modelsim.Request) modelsim.Turn {
		var all []modelsim.Call
		for _, tool := range r.Tools {
			all = append(all, call(tool.Name, 1))
		}
		return modelsim.Turn{Calls: all}
	}, "\nservers:\n", "\nservers:\n  "+long+": {url: \"SHOP_URL\"}\n", "    servers: [shop]", "    servers: [shop, "+long+"]")
	id := w.say("1.000", "Go")
	w.await(id, agent.Waiting)
	asked := map[string]bool{}
	for _, r := range w.requests(id, "") {
		asked[r.Server+" "+r.Tool] = true
	}
	if len(asked) != 6 || !asked["shop orders.cancel"] || !asked[long+" refund"] {
		t.Errorf("asked for %v", asked)
	}
}

func TestARunKeepsItsBriefButUsesTodaysEndpointAndKey(t *testing.T) {
	w := newWorld(t, saying(modelsim.Turn{Text: "Hello."}))
	id := w.say("1.000", "Hi")
	w.await(id, agent.Succeeded)
	moved := modelsim.New(saying(modelsim.Turn{Text: "Again."}))
	w.reload(w.today.Load().Agents["clerk"].Model.BaseURL, w.serve(moved), "sk-FAKE", "sk-NEW",
		"first-model", "second-model", "Be brief.", "Ramble.", "    servers: [shop]\n", "")
	w.await(w.say("2.000", "Hi again"), agent.Succeeded)

	got := moved.Requests()[0]
	if got.APIKey != "sk-NEW" || got.Model != "first-model" || got.Messages[0].Content != "Be brief." || len(got.Tools) != 3 || len(w.model.Requests()) != 1 {
		t.Errorf("sent %+v", got)
	}
}

func TestAFailureIsExplainedAndAMessageRevivesTheRun(t *testing.T) {
	for want, test := range map[string]struct {
		first   modelsim.Turn
		changes []string
		impair  func(*world) (repair func())
	}{
		"limit of 2 steps": {first: modelsim.Turn{Calls: []modelsim.Call{call("lookup", 1)}}, changes: []string{"max_steps: 25", "max_steps: 2"}},
		"empty answer":     {},
		"cut off":          {first: modelsim.Turn{Text: "Half a", Truncated: true}},
		"limit of 2s":      {changes: []string{"max_time: 10m", "max_time: 2s"}, impair: func(w *world) func() { return w.model.Hold() }},
		"check the model's api_key": {impair: func(w *world) func() {
			w.model.Fail(http.StatusTooManyRequests, http.StatusUnauthorized)
			return func() {}
		}},
		`"shop" could not be reached`: {impair: func(w *world) func() {
			w.shopClosed.Store(true)
			return func() { w.shopClosed.Store(false) }
		}},
	} {
		t.Run(want, func(t *testing.T) {
			if want == "limit of 2s" || want == "check the model's api_key" {
				testenv.SkipIfShort(t, "a wait of a second or more")
			}
			w := newWorld(t, func(r modelsim.Request) modelsim.Turn {
				if r.Last().Content == "Carry on" {
					return modelsim.Turn{Text: "Done."}
				}
				return test.first
			}, test.changes...)
			repair := func() {}
			if test.impair != nil {
				repair = test.impair(w)
			}
			run := w.await(w.say("1.000", "A private wish"), agent.Failed)
			repair()
			w.reload("max_time: 2s", "max_time: 10m")
			wantIn(t, run.Error, want)
			if last := run.Replies[len(run.Replies)-1]; last.Text != run.Error || last.FromModel {
				t.Errorf("the thread is told %+v", last)
			}
			if told := run.Error + w.logged(); strings.Contains(told, "sk-FAKE") || strings.Contains(told, "private") {
				t.Errorf("a secret is in %s", told)
			}
			if run = w.await(w.say("2.000", "Carry on"), agent.Succeeded); run.Output != "Done." || run.Error != "" {
				t.Errorf("then got %+v", run)
			}
		})
	}
}

func TestATranscriptIsNeverSentToAnotherProvider(t *testing.T) {
	w := newWorld(t, saying(modelsim.Turn{Text: "Hello."}))
	w.await(w.say("1.000", "Hi"), agent.Succeeded)
	w.reload("provider: openai", "provider: anthropic")
	wantIn(t, w.await(w.say("2.000", "Hi again"), agent.Failed).Error, "is with openai", "now uses anthropic")
	if n := len(w.model.Requests()); n != 1 {
		t.Errorf("the model was asked %d times", n)
	}
}
