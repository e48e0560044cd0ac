package llm_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/agent/llm"
	"github.com/gatepost-bot/gatepost/internal/demo/modelsim"
)

var providers = []string{"openai-responses", "openai", "anthropic"}

// talkWith is newTalk in any protocol.
func talkWith(t *testing.T, provider string, handler http.Handler) *talk {
	t.Helper()
	c := newTalk(t, handler)
	c.Provider, _ = llm.Named(provider)
	c.Transcript = []json.RawMessage{c.Said("Go")}
	return c
}

func TestAConversationReadsTheSameInEveryProtocol(t *testing.T) {
	for _, provider := range providers {
		sim := modelsim.New(func(modelsim.Request) modelsim.Turn {
			return modelsim.Turn{Text: "On it.", Calls: []modelsim.Call{{ID: "a", Name: "t", Args: `{"n":1}`}}}
		})
		c := talkWith(t, provider, sim)
		c.Tuning.Effort, c.at.Headers = "high", map[string]string{"api-key": "k\n", "authorization": "Basic b"}
		turn := c.turn(t)
		c.add(c.Answered([]llm.Result{{CallID: "a", Text: "done"}})...)
		c.add(c.Said("Look", llm.Image{Type: "image/png", Data: []byte("png")}))
		var got []llm.Entry
		for _, message := range c.Transcript {
			got = append(got, c.Read(message)...)
		}
		want := []llm.Entry{
			{Kind: llm.Told, Text: "Go"}, {Kind: llm.Wrote, Text: "On it."}, {Kind: llm.Called, CallID: "a", Tool: "t", Text: `{"n":1}`},
			{Kind: llm.Returned, CallID: "a", Text: "done"}, {Kind: llm.Told, Text: "Look", Images: 1},
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s reads %+v", provider, got)
		}
		c.turn(t)
		first, second := sim.Requests()[0], sim.Requests()[1]
		if turn.Usage != (llm.Usage{Input: first.Tokens, Output: 3}) || !reflect.DeepEqual(second.Last().Images, []string{"image/png"}) {
			t.Errorf("%s used %+v, and sent %+v", provider, turn.Usage, second.Last())
		}
		if first.Header.Get("Api-Key") != "k" || first.Header.Get("Authorization") != "Basic b" || !strings.Contains(string(first.Body), `effort":"high"`) {
			t.Errorf("%s sent %v and %s", provider, first.Header, first.Body)
		}
	}
}

func TestOnlyAKnownReasonFinishesATurn(t *testing.T) {
	chat := func(reason, text string) string {
		return fmt.Sprintf(`{"choices":[{"finish_reason":%q,"message":{"content":%q}}],"usage":{"prompt_tokens":7}}`, reason, text)
	}
	response := func(status, rest string, items ...string) string {
		return fmt.Sprintf(`{"status":%q,"output":[%s],"usage":{"input_tokens":7},%s}`, status, strings.Join(items, ","), rest)
	}
	const words, thought = `{"type":"message","content":[{"type":"output_text","text":"Half"}]}`, `{"type":"reasoning"}`
	for _, test := range []struct{ provider, body, want string }{
		{"openai", chat("stop", "Whole"), "sound"},
		{"openai", chat("length", "Half"), "truncated"},
		{"openai", chat("length", ""), "tokens ran out"},
		{"openai", chat("content_filter", ""), "content filter"},
		{"openai", chat("error", "Half"), "in the middle"},
		{"openai", chat("abort", "Half"), "does not know (abort)"},
		{"openai", chat("", "Half"), "does not know (unnamed)"},
		{"openai-responses", response("completed", `"error":null`, thought, words), "sound"},
		{"openai-responses", response("incomplete", `"incomplete_details":{"reason":"max_output_tokens"}`, words, thought), "truncated"},
		{"openai-responses", response("incomplete", `"incomplete_details":{"reason":"max_output_tokens"}`, thought), "tokens ran out"},
		{"openai-responses", response("incomplete", `"incomplete_details":{"reason":"content_filter"}`), "content filter"},
		{"openai-responses", response("incomplete", `"incomplete_details":{"reason":"steered"}`, words), "does not know (steered)"},
		{"openai-responses", response("in_progress", `"error":null`, words), "does not know (in_progress)"},
		{"openai-responses", response("failed", `"error":{"code":"server_error","message":"`+key+`"}`, words), "a failure (server_error); try"},
	} {
		c := talkWith(t, test.provider, answering(http.StatusOK, test.body))
		turn, err := c.Next(t.Context(), c.at, c.Prompt)
		got := map[bool]string{false: "sound", true: "truncated"}[turn.Truncated]
		if err != nil {
			got = err.Error() + turn.Text
		}
		if !strings.Contains(got, test.want) || strings.Contains(got, "Half") || turn.Usage.Input != 7 || strings.HasSuffix(string(turn.Message), thought+"]") {
			t.Errorf("%s: got %q and %+v, want %q", test.body, got, turn, test.want)
		}
	}
}

func TestARefusalNamesItsCause(t *testing.T) {
	for _, provider := range providers {
		c := talkWith(t, provider, modelsim.New(nil))
		c.Tools = []llm.Tool{{Name: "sound"}, {Name: "tag", Schema: json.RawMessage(`{"properties":{"n":{"exclusiveMinimum":true}}}`)}}
		if _, err := c.Next(t.Context(), c.at, c.Prompt); err == nil || !strings.Contains(err.Error(), "does not take the tool tag,") {
			t.Errorf("%s: got %v", provider, err)
		}
	}
	for body, want := range map[string]string{
		`{"error":{"type":"invalid_request_error","param":"reasoning.effort"}}`:             "(invalid_request_error) about reasoning.effort",
		`{"error":{"message":"output_config.effort: not for this model"}}`:                  "about output_config.effort",
		`{"error":{"param":"reasoning_effort","message":"Please use /v1/responses."}}`:      "provider: openai-responses",
		`{"error":{"code":"hunter","param":"hunter"}}`:                                      "HTTP 400; the agent has 129 tools, and OpenAI's limit is 128",
		`[{"error":{"code":400,"message":"tools[0].function_declarations[2].parameters"}}]`: "the tool t2,",
		`{"error":{"code":400,"type":"exceed_context_size_error"}}`:                         "too long",
		`{"message":"This model's maximum context length is 9 tokens."}`:                    "too long",
	} {
		c := talkWith(t, "openai", answering(http.StatusBadRequest, body))
		c.at.Headers = map[string]string{"Proxy-Authorization": "Basic hunter"}
		for i := range 129 {
			c.Tools = append(c.Tools, llm.Tool{Name: fmt.Sprint("t", i)})
		}
		_, err := c.Next(t.Context(), c.at, c.Prompt)
		if err == nil || !strings.Contains(err.Error(), want) || errors.Is(err, llm.ErrTooLong) != (want == "too long") {
			t.Errorf("%s: got %v, want %q", body, err, want)
		}
	}
}

func TestAFieldThatOnlySomeServersTakeIsSentUnlessItIsRefused(t *testing.T) {
	for provider, field := range map[string]string{"openai": "max_tokens", "anthropic": "cache_control", "openai-responses": "include"} {
		sim := modelsim.New(func(modelsim.Request) modelsim.Turn { return modelsim.Turn{Text: "Hi"} })
		talkWith(t, provider, sim).turn(t)
		talkWith(t, provider, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			if r.Body = io.NopCloser(strings.NewReader(string(body))); strings.Contains(string(body), `"`+field+`"`) {
				answering(http.StatusBadRequest, `{"error":{"param":"`+field+`"}}`)(w, r)
			} else {
				sim.ServeHTTP(w, r)
			}
		})).turn(t)
		if sent := sim.Requests(); len(sent) != 2 || !strings.Contains(string(sent[0].Body), `"`+field+`"`) {
			t.Errorf("%s sent %s", provider, sent[0].Body)
		}
	}
}
