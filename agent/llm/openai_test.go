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
)

const key = "sk-FAKE"

func next(t *testing.T, handler http.HandlerFunc, transcript ...json.RawMessage) (llm.Turn, error) {
	t.Helper()
	server := httptest.NewServer(handler)
	defer server.Close()
	provider, err := llm.Named("openai")
	if err != nil {
		t.Fatal(err)
	}
	return provider.Next(t.Context(), llm.Endpoint{BaseURL: server.URL + "/v1/?key=" + key, APIKey: key}, llm.Prompt{Model: "m", Transcript: transcript})
}

func answering(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "0")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func completion(message string) http.HandlerFunc {
	return answering(http.StatusOK, `{"choices":[{"finish_reason":"stop","message":`+message+`}]}`)
}

func TestATurnGoesBackAsItCame(t *testing.T) {
	const message = `{"z":9007199254740993,"role":"assistant","content":"<b> \u00e9","reasoning_content":"hm","extra":{"signature":"c2ln"}}`
	turn, err := next(t, completion(message))
	if err != nil {
		t.Fatal(err)
	}
	_, err = next(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if want := `{"model":"m","messages":[` + message + `]}`; string(body) != want || r.URL.Path != "/v1/chat/completions" {
			t.Errorf("sent %s to %s", body, r.URL.Path)
		}
		completion(message)(w, r)
	}, turn.Message)
	if err != nil {
		t.Fatal(err)
	}
}

func TestVariantsOfATurnAreRead(t *testing.T) {
	for message, want := range map[string]llm.Turn{
		`{"content":null,"refusal":"No."}`:                                         {Text: "No."},
		`{"content":[{"type":"thinking","text":"x"},{"type":"text","text":"Hi"}]}`: {Text: "Hi"},
		`{"tool_calls":[{"id":"1","function":{"name":"t","arguments":{"n":1.0}}}]}`: {
			Calls: []llm.Call{{ID: "1", Name: "t", Args: `{"n":1.0}`}},
		},
	} {
		want.Message = json.RawMessage(message)
		if got, err := next(t, completion(message)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", message, got, err)
		}
	}
}

func TestErrorsAreClearAndHoldNoSecret(t *testing.T) {
	for want, test := range map[string]struct {
		answer   http.HandlerFunc
		attempts int32
	}{
		"HTTP 401 (invalid_api_key); check the model's api_key": {
			answering(http.StatusUnauthorized, `{"error":{"code":"invalid_api_key","message":"Wrong key `+key+`"}}`), 1,
		},
		"HTTP 503; try again later":    {answering(http.StatusServiceUnavailable, `{"error":{"code":"`+key+`"}}`), 5},
		"too long for it":              {answering(http.StatusBadRequest, `{"error":{"code":"context_length_exceeded"}}`), 1},
		"other than a chat completion": {answering(http.StatusOK, "<html>"+key), 1},
		"HTTP 307":                     {http.RedirectHandler("/elsewhere", http.StatusTemporaryRedirect).ServeHTTP, 1},
	} {
		var attempts atomic.Int32
		_, err := next(t, func(w http.ResponseWriter, r *http.Request) {
			attempts.Add(1)
			test.answer(w, r)
		})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), key) || attempts.Load() != test.attempts {
			t.Errorf("got %v after %d attempts, want %q after %d", err, attempts.Load(), want, test.attempts)
		}
	}
}

func TestAToolsSchemaIsOfferedInAFormThatProvidersTake(t *testing.T) {
	for schema, want := range map[string]string{
		``:                  `{"type":"object","properties":{}}`,
		`{"type":"object"}`: `{"type":"object","properties":{}}`,
		`{"properties":null,"anyOf":[{}],"oneOf":[{}],"allOf":[{}],"enum":[{}],"not":{}}`: `{"type":"object","properties":{}}`,
		`{"required":["n"],"properties":{"n":{"anyOf":[{"maximum":9007199254740993}]}}}`:  `{"type":"object","required":["n"],"properties":{"n":{"anyOf":[{"maximum":9007199254740993}]}}}`,
	} {
		for _, name := range []string{"openai", "anthropic"} {
			sent := make(chan []byte, 1)
			server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				sent <- body
			}))
			provider, _ := llm.Named(name)
			_, _ = provider.Next(t.Context(), llm.Endpoint{BaseURL: server.URL}, llm.Prompt{Tools: []llm.Tool{{Name: "t", Schema: json.RawMessage(schema)}}})
			server.Close()
			if body := string(<-sent); !strings.Contains(body, `":`+want+`}`) {
				t.Errorf("for %s, %s was sent %s", schema, name, body)
			}
		}
	}
}
