package llm_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gatepost-bot/gatepost/agent/llm"
	"github.com/gatepost-bot/gatepost/internal/demo/modelsim"
)

// talk is a conversation with an endpoint in Anthropic's protocol.
type talk struct {
	llm.Provider
	llm.Prompt
	at llm.Endpoint
}

func newTalk(t *testing.T, handler http.Handler) *talk {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	provider, err := llm.Named("anthropic")
	if err != nil {
		t.Fatal(err)
	}
	return &talk{provider, llm.Prompt{
		Model: "m", Tuning: llm.Tuning{MaxTokens: 2000}, Transcript: []json.RawMessage{provider.Said("Go")},
	}, llm.Endpoint{BaseURL: server.URL, APIKey: key}}
}

func (c *talk) add(messages ...json.RawMessage) { c.Transcript = append(c.Transcript, messages...) }

func (c *talk) turn(t *testing.T) llm.Turn {
	t.Helper()
	turn, err := c.Next(t.Context(), c.at, c.Prompt)
	if err != nil {
		t.Fatal(err)
	}
	c.add(turn.Message)
	return turn
}

func stopping(reason, blocks string) http.HandlerFunc {
	return answering(http.StatusOK, `{"role":"assistant","content":[`+blocks+`],"stop_reason":"`+reason+`"}`)
}

func TestBlocksGoBackAsTheyCame(t *testing.T) {
	const blocks = `{"signature":"c2ln","type":"thinking","thinking":"<b> \u00e9"},{"type":"redacted_thinking","data":"ZA=="},` +
		`{"type":"new","content":7},{"type":"tool_use","id":"a","name":"t","input":{"z":9007199254740993,"a":1.0}}`
	var sent []byte
	c := newTalk(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		sent, _ = io.ReadAll(r.Body)
		stopping("tool_use", blocks+`,{"type":"text","text":"\n"}`)(w, r)
	}))
	if got, want := c.turn(t).Calls, []llm.Call{{ID: "a", Name: "t", Args: `{"z":9007199254740993,"a":1.0}`}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
	c.turn(t)
	if !strings.Contains(string(sent), `{"role":"assistant","content":[`+blocks+`]}`) {
		t.Errorf("sent %s", sent)
	}
}

func TestResultsAndWordsShareTheNextMessage(t *testing.T) {
	sim := modelsim.New(func(modelsim.Request) modelsim.Turn {
		return modelsim.Turn{Calls: []modelsim.Call{{Name: "a"}, {Name: "b"}}}
	})
	c := newTalk(t, sim)
	c.at.BaseURL += "/v1/"
	c.Instructions, c.Tools = "Be brief.", []llm.Tool{{Name: "a"}, {Name: "b", Schema: json.RawMessage(`{"anyOf":[{}]}`)}}
	for range 2 {
		calls := c.turn(t).Calls
		c.add(c.Answered([]llm.Result{{CallID: calls[0].ID, Text: "one"}, {CallID: calls[1].ID}})...)
		c.add(c.Said("Wait"), c.Said(" "))
	}
	c.turn(t)

	request := sim.Requests()[2]
	var wire struct{ Messages []struct{ Role string } }
	var roles []string
	for _, message := range request.Messages {
		roles = append(roles, message.Role)
	}
	want := "system user" + strings.Repeat(" assistant tool tool user user", 2)
	if err := json.Unmarshal(request.Body, &wire); err != nil || len(wire.Messages) != 5 || strings.Join(roles, " ") != want || request.APIKey != key {
		t.Errorf("sent %s", request.Body)
	}
}

func TestOnlyAFinishedTurnHasCallsThatMayRun(t *testing.T) {
	const call = `{"type":"tool_use","id":"a","name":"t","input":{}}`
	for _, test := range []struct{ reason, blocks, want string }{
		{"tool_use", call, "sound"},
		{"end_turn", call, "sound"},
		{"stop_sequence", call, "sound"},
		{"max_tokens", call, "truncated"},
		{"pause_turn", call, "truncated"},
		{"max_tokens", `{"type":"thinking"}`, "raise the model's max_tokens"},
		{"pause_turn", `{"type":"thinking"}`, "paused its turn more than"},
		{"refusal", call, "refused to go on"},
		{"model_context_window_exceeded", call, "too long"},
		{"schema_enforcement_failed", call, "discarded"},
		{"novel_reason", call, "does not know (novel_reason)"},
		{key, call, "does not know (unnamed)"},
		{"", call, "does not know"},
		{"tool_use", "7", "other than a message"},
	} {
		c := newTalk(t, stopping(test.reason, test.blocks))
		turn, err := c.Next(t.Context(), c.at, c.Prompt)
		got := map[bool]string{false: "sound", true: "truncated"}[turn.Truncated]
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, test.want) || (err == nil) != (len(turn.Calls) == 1) {
			t.Errorf("%s: got %q and %+v, want %q", test.reason, got, turn.Calls, test.want)
		}
	}
}

func TestAPausedTurnIsTakenUpAndKeptWhole(t *testing.T) {
	c := newTalk(t, modelsim.New(func(r modelsim.Request) modelsim.Turn {
		if r.Last().Role == "user" {
			return modelsim.Turn{Text: "One, ", Stop: "pause_turn"}
		}
		return modelsim.Turn{Text: "two."}
	}))
	for range 2 {
		if turn := c.turn(t); turn.Text != "One, two." || turn.Truncated {
			t.Errorf("got %+v", turn)
		}
		c.add(c.Said("Again"))
	}
}

func TestABusyEndpointIsRetriedAndThenExplained(t *testing.T) {
	for want, test := range map[string]struct {
		status       int
		error, retry string
		attempts     int32
	}{
		"HTTP 529 (overloaded_error); try again later": {529, `"type":"overloaded_error"`, "", 5},
		"(rate_limit_error); the account is at its":    {429, `"type":"rate_limit_error"`, "", 5},
		"HTTP 408":                   {408, "", "", 5},
		"HTTP 500":                   {500, "", "false", 1},
		"check the account's credit": {402, `"type":"billing_error"`, "", 1},
		"check the model's api_key":  {401, `"type":"authentication_error","message":"` + key + `"`, "", 1},
		"too long for it":            {400, `"type":"invalid_request_error","message":"prompt is too long: 9 > 8"`, "", 1},
	} {
		var attempts atomic.Int32
		c := newTalk(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			attempts.Add(1)
			w.Header().Set("X-Should-Retry", test.retry)
			answering(test.status, `{"type":"error","error":{`+test.error+`}}`)(w, r)
		}))
		_, err := c.Next(t.Context(), c.at, c.Prompt)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), key) || attempts.Load() != test.attempts {
			t.Errorf("got %v after %d attempts, want %q after %d", err, attempts.Load(), want, test.attempts)
		}
	}
}
