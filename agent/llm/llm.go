// Package llm asks a language model for its next turn.
//
// A transcript is a list of messages in one provider's own JSON. Only that
// provider reads or writes them, and it sends each back as it came, because
// models sign parts of their turns and vendors add fields of their own.
package llm

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
)

// Provider is one wire protocol.
type Provider interface {
	// Said is the message that carries a person's words, and the images that came with them.
	Said(text string, images ...Image) json.RawMessage
	// Answered is the messages that must follow a turn, given a result for each of its calls.
	Answered(results []Result) []json.RawMessage
	// Next asks for a turn, backing off while the endpoint is busy. Its errors
	// hold no secret and nothing of the transcript. A turn that is discarded still has its Usage.
	Next(ctx context.Context, at Endpoint, prompt Prompt) (Turn, error)
	// Read lists what one of this provider's messages holds, but for reasoning.
	Read(message json.RawMessage) []Entry
}

// Named returns the provider that a config names.
func Named(name string) (Provider, error) {
	switch name {
	case "openai":
		return openAI{}, nil
	case "openai-responses":
		return responses{}, nil
	case "anthropic":
		return anthropic{}, nil
	default:
		return nil, fmt.Errorf("this version has no model provider %q", name)
	}
}

// SameVendor reports whether two providers are served at one address, with one key.
func SameVendor(a, b string) bool {
	return strings.TrimSuffix(a, "-responses") == strings.TrimSuffix(b, "-responses")
}

// Endpoint is where a model is served, and the credentials for that place.
type Endpoint struct {
	BaseURL, APIKey string
	// Headers win over those of the protocol.
	Headers map[string]string
}

// MaxImageBytes is the largest image that every provider takes: 5 MiB in base64.
const MaxImageBytes = 5 << 20 / 4 * 3

// ImageTypes are the media types that every provider takes.
var ImageTypes = []string{"image/png", "image/jpeg", "image/gif", "image/webp"}

// Image is a picture of one of the ImageTypes.
type Image struct {
	Type string
	Data []byte
}

func (i Image) dataURL() string {
	return "data:" + i.Type + ";base64," + base64.StdEncoding.EncodeToString(i.Data)
}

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
	// Effort is how hard the model reasons, in its provider's words. Empty leaves it to the model.
	Effort string `json:"effort,omitempty"`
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
	Usage     Usage
}

// Usage counts tokens. Cached is the part of Input that came from the provider's cache.
type Usage struct{ Input, Cached, Output int }

// Kind says what an Entry is.
type Kind string

// The kinds of entry.
const (
	Told     Kind = "message to you"
	Wrote    Kind = "your words"
	Called   Kind = "your call"
	Returned Kind = "result"
)

// Entry is a part of a conversation, in no provider's format.
type Entry struct {
	Kind Kind `json:"kind"`
	// CallID ties a result to its call, of which Text is the arguments.
	CallID string `json:"call,omitempty"`
	Tool   string `json:"tool,omitempty"`
	Text   string `json:"text"`
	// Images counts those that came with the text, which an entry does not hold.
	Images int `json:"images_left_out,omitempty"`
}

func (t Turn) empty() bool { return blank(t.Text) && len(t.Calls) == 0 }

func (t Turn) entries() (entries []Entry) {
	if !blank(t.Text) {
		entries = append(entries, Entry{Kind: Wrote, Text: t.Text})
	}
	for _, call := range t.Calls {
		entries = append(entries, Entry{Kind: Called, CallID: call.ID, Tool: call.Name, Text: call.Args})
	}
	return entries
}

// discard keeps only what the turn cost.
func (t Turn) discard(why error) (Turn, error) { return Turn{Usage: t.Usage}, why }

// cutOff marks a turn that the model did not finish. If nothing is left of it, why says what took it.
func (t Turn) cutOff(why error) (Turn, error) {
	if t.empty() {
		return t.discard(why)
	}
	t.Truncated = true
	return t, nil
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

func blank(text string) bool { return strings.TrimSpace(text) == "" }

// encode is for values that hold only strings, and JSON that was just decoded or encoded.
func encode(v any) json.RawMessage {
	encoded, _ := jsonarg.Marshal(v)
	return encoded
}
