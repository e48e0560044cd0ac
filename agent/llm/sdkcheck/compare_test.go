package sdkcheck

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/gatepost-bot/gatepost/agent/llm"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/demo/modelsim"
)

// Each test holds one conversation through an SDK and through Gatepost: a
// question, a turn with two calls, their results and a remark with an image, and an answer.
const (
	key          = "sk-FAKE"
	model        = "scripted"
	instructions = "Be brief."
	question     = "Refund <both> orders, s'il te plaît."
	remark       = "Thanks."
	result       = "Refunded."
	answer       = "Done."
	description  = "Pays an order back."
	properties   = `{"id":{"type":"integer"}}`
	args         = `{"id":9007199254740993}`
	maxTokens    = 4096
	effort       = "high"
	imageURL     = "data:image/png;base64,cG5n"
)

func script(r modelsim.Request) modelsim.Turn {
	if r.Last().Content == remark {
		return modelsim.Turn{Text: answer}
	}
	return modelsim.Turn{Text: "On it.", Calls: []modelsim.Call{{Name: "refund", Args: args}, {Name: "refund", Args: `{"id":2}`}}}
}

// tap is the stand-in, and what it was sent besides the bodies.
type tap struct {
	*modelsim.Sim
	url string

	mu        sync.Mutex
	envelopes []string
}

func newTap(t *testing.T) *tap {
	p := &tap{Sim: modelsim.New(script)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		envelope := r.Method + " " + r.RequestURI
		for _, name := range []string{"Authorization", "X-Api-Key", "Anthropic-Version", "Anthropic-Beta", "Content-Type"} {
			envelope += fmt.Sprintf("\n%s: %s", name, r.Header.Get(name))
		}
		p.mu.Lock()
		p.envelopes = append(p.envelopes, envelope)
		p.mu.Unlock()
		p.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	p.url = server.URL
	return p
}

// matchGatepost has Gatepost hold the conversation that an SDK has held with
// theirs, and requires the same requests but for the order of keys.
func matchGatepost(t *testing.T, theirs *tap, name, path string, tuning llm.Tuning) {
	t.Helper()
	provider, err := llm.Named(name)
	check(t, err)
	ours := newTap(t)
	tuning.Effort = effort
	at := llm.Endpoint{BaseURL: ours.url + path, APIKey: key}
	schema := json.RawMessage(`{"type":"object","properties":` + properties + `}`)
	prompt := llm.Prompt{
		Model: model, Tuning: tuning, Instructions: instructions, Transcript: []json.RawMessage{provider.Said(question)},
		Tools: []llm.Tool{{Name: "refund", Description: description, Schema: schema}},
	}
	turn, err := provider.Next(t.Context(), at, prompt)
	check(t, err)
	var results []llm.Result
	for _, call := range turn.Calls {
		results = append(results, llm.Result{CallID: call.ID, Text: result})
	}
	prompt.Transcript = append(append(prompt.Transcript, turn.Message), provider.Answered(results)...)
	prompt.Transcript = append(prompt.Transcript, provider.Said(remark, llm.Image{Type: "image/png", Data: []byte("png")}))
	_, err = provider.Next(t.Context(), at, prompt)
	check(t, err)

	for i, sent := range ours.Requests() {
		equal(t, ours.envelopes[i], theirs.envelopes[i])
		equal(t, string(jsonarg.Canonical(sent.Body)), string(jsonarg.Canonical(theirs.Requests()[i].Body)))
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("\n got %v\nwant %v", got, want)
	}
}
