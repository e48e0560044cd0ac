// Package llm asks a language model for its next turn.
//
// A transcript is a list of messages in one provider's own JSON. Only that
// provider reads or writes them, and it sends each back as it came, because
// models sign parts of their turns and vendors add fields of their own.
package llm

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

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
