package llm

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
)

// openAI speaks the chat-completions protocol.
type openAI struct{}

func (openAI) Said(text string) json.RawMessage { return chatMessage("user", text) }

func (openAI) Answered(results []Result) (messages []json.RawMessage) {
	for _, result := range results {
		messages = append(messages, chatMessage("tool", result.Text, jsonarg.Field{Name: "tool_call_id", Value: jsonarg.String(result.CallID)}))
	}
	return messages
}

func chatMessage(role, content string, more ...jsonarg.Field) json.RawMessage {
	fields := []jsonarg.Field{{Name: "role", Value: jsonarg.String(role)}, {Name: "content", Value: jsonarg.String(content)}}
	return jsonarg.Object(append(fields, more...))
}

func (openAI) Next(ctx context.Context, at Endpoint, prompt Prompt) (Turn, error) {
	type function struct {
		Type     string `json:"type"`
		Function Tool   `json:"function"`
	}
	request := struct {
		Model      string            `json:"model"`
		Messages   []json.RawMessage `json:"messages"`
		Tools      []function        `json:"tools,omitempty"`
		ToolChoice string            `json:"tool_choice,omitempty"`
		MaxTokens  int               `json:"max_completion_tokens,omitempty"`
	}{Model: prompt.Model, MaxTokens: prompt.Tuning.MaxTokens}
	if prompt.Instructions != "" {
		request.Messages = append(request.Messages, chatMessage("system", prompt.Instructions))
	}
	request.Messages = append(request.Messages, prompt.Transcript...)
	for _, tool := range prompt.Tools {
		tool.Schema = objectSchema(tool.Schema)
		request.Tools = append(request.Tools, function{"function", tool})
	}
	if prompt.WordsOnly && len(request.Tools) > 0 {
		request.ToolChoice = "none"
	}
	body, err := post(ctx, at, "chat/completions", http.Header{}, request)
	if err != nil {
		return Turn{}, err
	}
	return readCompletion(body)
}

func readCompletion(body []byte) (Turn, error) {
	var completion struct {
		Choices []struct {
			Message      json.RawMessage `json:"message"`
			FinishReason string          `json:"finish_reason"`
		} `json:"choices"`
	}
	var message struct {
		Content   json.RawMessage `json:"content"`
		Refusal   string          `json:"refusal"`
		ToolCalls []struct {
			ID       string `json:"id"`
			Function struct {
				Name      string          `json:"name"`
				Arguments json.RawMessage `json:"arguments"`
			} `json:"function"`
		} `json:"tool_calls"`
	}
	if json.Unmarshal(body, &completion) != nil || len(completion.Choices) == 0 || json.Unmarshal(completion.Choices[0].Message, &message) != nil {
		return Turn{}, errors.New("its endpoint sent something other than a chat completion; check the model's base_url")
	}
	choice := completion.Choices[0]
	turn := Turn{
		Message:   choice.Message,
		Text:      cmp.Or(textOf(message.Content), message.Refusal),
		Truncated: choice.FinishReason == "length" || choice.FinishReason == "content_filter",
	}
	for _, call := range message.ToolCalls {
		var args string
		if json.Unmarshal(call.Function.Arguments, &args) != nil {
			args = string(call.Function.Arguments) // some compatible servers send the object itself
		}
		turn.Calls = append(turn.Calls, Call{ID: call.ID, Name: call.Function.Name, Args: args})
	}
	return turn, nil
}

// textOf reads content that is a string, or a list of parts.
func textOf(content json.RawMessage) (text string) {
	var parts []struct{ Type, Text string }
	if json.Unmarshal(content, &text) != nil && json.Unmarshal(content, &parts) == nil {
		for _, part := range parts {
			if part.Type == "text" {
				text += part.Text
			}
		}
	}
	return text
}
