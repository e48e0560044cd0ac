// Package llm asks a language model for its next turn.
//
// A transcript is a list of messages in one provider's own JSON. Only that
// provider reads or writes them, and it sends each back as it came, because
// models sign parts of their turns and vendors add fields of their own.
package llm

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
)

// Provider is one wire protocol.
type Provider interface {
	// Said is the message that carries a person's words.
	Said(text string) json.RawMessage
	// Answered is the messages that must follow a turn, given a result for each of its calls.
	Answered(results []Result) []json.RawMessage
	// Next asks for a turn, backing off while the endpoint is busy. Its errors
	// hold no secret and nothing of the transcript.
	Next(ctx context.Context, at Endpoint, prompt Prompt) (Turn, error)
}

// Named returns the provider that a config names.
func Named(name string) (Provider, error) {
	switch name {
	case "openai":
		return openAI{}, nil
	case "anthropic":
		return anthropic{}, nil
	default:
		return nil, fmt.Errorf("this version has no model provider %q", name)
	}
}

// Endpoint is where a model is served, and the key for that place.
type Endpoint struct{ BaseURL, APIKey string }

// Prompt is all that a model is shown. A run stores its settings as JSON.
type Prompt struct {
	Model        string            `json:"model"`
	Instructions string            `json:"instructions,omitempty"`
	Tuning       Tuning            `json:"tuning,omitzero"`
	Tools        []Tool            `json:"-"`
	Transcript   []json.RawMessage `json:"-"`
	// WordsOnly asks for a turn without calls. The tools are still sent, since the transcript refers to them.
	WordsOnly bool `json:"-"`
}

// Tuning is how much a model may write and think. Runs store it.
type Tuning struct {
	// MaxTokens bounds one turn. Anthropic requires it.
	MaxTokens int `json:"max_tokens,omitempty"`
	// Thinking is Anthropic's: adaptive, disabled, or enabled with a
	// ThinkingBudget. Empty leaves it to the model.
	Thinking       string `json:"thinking,omitempty"`
	ThinkingBudget int    `json:"thinking_budget,omitempty"`
}

// Tool is a tool as a model is offered it.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Schema      json.RawMessage `json:"parameters,omitempty"`
}

// Turn is a model's answer.
type Turn struct {
	// Message is the turn as it goes into the transcript.
	Message json.RawMessage
	Text    string
	Calls   []Call
	// Truncated is set if the model was stopped before it had finished.
	Truncated bool
}

// Call is a model's attempt to use a tool. Its id may not be unique, and its
// arguments may not be JSON.
type Call struct{ ID, Name, Args string }

// Result answers a call.
type Result struct{ CallID, Text string }

// objectSchema is a tool's schema in the form that providers take: of type
// object, with properties, and with no alternatives at its top. For one tool
// that differs they refuse the whole request. Calls are still checked against the whole.
func objectSchema(schema json.RawMessage) json.RawMessage {
	rest := slices.DeleteFunc(jsonarg.Fields(schema), func(field jsonarg.Field) bool {
		return slices.Contains([]string{"type", "oneOf", "anyOf", "allOf", "enum", "not"}, field.Name) ||
			field.Name == "properties" && field.Value[0] != '{'
	})
	if !slices.ContainsFunc(rest, func(field jsonarg.Field) bool { return field.Name == "properties" }) {
		rest = append(rest, jsonarg.Field{Name: "properties", Value: json.RawMessage("{}")})
	}
	return jsonarg.Object(append([]jsonarg.Field{{Name: "type", Value: jsonarg.String("object")}}, rest...))
}

const (
	retries   = 4
	maxWait   = time.Minute
	maxAnswer = 16 << 20

	tooLong = "this conversation is too long for it, so start a new one"
)

var client = newClient()

func newClient() *retryablehttp.Client {
	c := retryablehttp.NewClient()
	c.Logger = nil // it would log URLs, which can hold a key
	c.RetryMax, c.RetryWaitMax = retries, maxWait
	c.CheckRetry, c.Backoff = worthRetrying, backoff
	c.ErrorHandler = retryablehttp.PassthroughErrorHandler
	// The key and the transcript go to the configured address and nowhere else.
	c.HTTPClient.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return c
}

// worthRetrying lets the endpoint say so, as both providers' SDKs do.
func worthRetrying(ctx context.Context, response *http.Response, err error) (bool, error) {
	if ctx.Err() == nil && response != nil && response.StatusCode >= http.StatusBadRequest {
		if verdict := response.Header.Get("X-Should-Retry"); verdict == "true" || verdict == "false" {
			return verdict == "true", nil
		}
		if response.StatusCode == http.StatusRequestTimeout || response.StatusCode == http.StatusConflict {
			return true, nil
		}
	}
	return retryablehttp.DefaultRetryPolicy(ctx, response, err)
}

// backoff honours Retry-After, within a bound, whatever the status. The library
// does so only for 429 and 503, and Anthropic reports overload with 529.
func backoff(least, most time.Duration, attempt int, response *http.Response) time.Duration {
	if response != nil {
		response = &http.Response{StatusCode: http.StatusTooManyRequests, Header: response.Header}
	}
	return min(retryablehttp.DefaultBackoff(least, most, attempt, response), most)
}

// post sends JSON and returns the body of a successful answer. It drops the
// errors of net/http, which quote the URL.
func post(ctx context.Context, at Endpoint, path string, header http.Header, payload any) ([]byte, error) {
	body, err := jsonarg.Marshal(payload)
	if err != nil {
		return nil, errors.New("the transcript is not valid JSON")
	}
	var request *retryablehttp.Request
	address, err := url.JoinPath(at.BaseURL, path)
	if err == nil {
		request, err = retryablehttp.NewRequestWithContext(ctx, http.MethodPost, address, body)
	}
	if err != nil {
		return nil, errors.New("its base_url is not a web address")
	}
	request.Header = header
	request.Header.Set("Content-Type", "application/json")
	if at.APIKey != "" {
		request.Header.Set("Authorization", "Bearer "+at.APIKey)
	}

	response, _ := client.Do(request) // once retries run out, the last response comes with an error
	if response == nil {
		return nil, errors.New("its endpoint could not be reached; check the model's base_url")
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxAnswer))
	switch {
	case response.StatusCode != http.StatusOK:
		return nil, refusal(response.StatusCode, errorCode(answer, at.APIKey))
	case err != nil:
		return nil, errors.New("its answer broke off")
	default:
		return answer, nil
	}
}

var plainCode = regexp.MustCompile(`^[a-z_]{1,50}$`)

// errorCode is the one part of an error that is safe to repeat. The message
// beside it may quote the key or the transcript.
func errorCode(body []byte, key string) string {
	var answer struct {
		Error struct{ Code, Type, Message string }
	}
	_ = json.Unmarshal(body, &answer) // what does not fit stays empty
	code := cmp.Or(answer.Error.Code, answer.Error.Type)
	switch {
	case strings.HasPrefix(answer.Error.Message, "prompt is too long"): // Anthropic has no code for it
		return "context_length_exceeded"
	case !plainCode.MatchString(code), key != "" && strings.Contains(code, key):
		return ""
	default:
		return code
	}
}

func refusal(status int, code string) error {
	problem := fmt.Sprintf("its endpoint answered HTTP %d", status)
	if code != "" {
		problem += " (" + code + ")"
	}
	switch {
	case code == "context_length_exceeded":
		problem += "; " + tooLong
	case status == http.StatusPaymentRequired, code == "insufficient_quota":
		problem += "; check the account's credit"
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		problem += "; check the model's api_key"
	case status == http.StatusNotFound, status < http.StatusBadRequest:
		problem += "; check the model's name and base_url"
	case status == http.StatusBadRequest:
		problem += "; check that the model takes these settings and tools"
	case status == http.StatusTooManyRequests:
		problem += "; the account is at its rate limit, so try again later"
	case status >= http.StatusInternalServerError:
		problem += "; try again later"
	}
	return errors.New(problem)
}
