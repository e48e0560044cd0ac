package modelsim

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
)

const maxTools = 128

// openAI is OpenAI's chat-completions protocol.
type openAI struct{}

func (openAI) read(_ http.Header, body []byte) (Request, func(Turn) object, error) {
	request, err := parseChat(body)
	return request, func(t Turn) object { return t.completion(request.Model) }, err
}

type wireMessage struct {
	Role       string  `json:"role"`
	Content    *string `json:"content"`
	ToolCallID string  `json:"tool_call_id"`
	ToolCalls  []struct {
		ID       string
		Function struct{ Name, Arguments string }
	} `json:"tool_calls"`
}

func parseChat(body []byte) (Request, error) {
	var wire struct {
		Model    string
		Messages []wireMessage
		Tools    []struct {
			Type     string
			Function Tool
		}
	}
	if err := json.Unmarshal(body, &wire); err != nil {
		return Request{}, err
	}
	switch {
	case wire.Model == "" || len(wire.Messages) == 0:
		return Request{}, errors.New("model and messages are required")
	case wire.Tools != nil && len(wire.Tools) == 0, len(wire.Tools) > maxTools:
		return Request{}, fmt.Errorf("tools must hold from 1 to %d tools", maxTools)
	}
	request := Request{Provider: "openai", Model: wire.Model}
	for i, tool := range wire.Tools {
		if tool.Type != "function" {
			return Request{}, fmt.Errorf("tools[%d] must be a function", i)
		}
		if err := request.addTool(tool.Function); err != nil {
			return Request{}, err
		}
	}
	for i, message := range wire.Messages {
		read, err := message.read()
		if err != nil {
			return Request{}, fmt.Errorf("messages[%d] %w", i, err)
		}
		request.Messages = append(request.Messages, read)
	}
	return request, checkOrder(request.Messages)
}

func (w wireMessage) read() (Message, error) {
	message := Message{Role: w.Role, CallID: w.ToolCallID}
	for _, call := range w.ToolCalls {
		message.Calls = append(message.Calls, Call{ID: call.ID, Name: call.Function.Name, Args: call.Function.Arguments})
	}
	switch {
	case !slices.Contains([]string{"system", "developer", "user", "assistant", "tool"}, w.Role):
		return message, errors.New("has an unknown role")
	case w.ToolCalls != nil && (w.Role != "assistant" || len(w.ToolCalls) == 0):
		return message, errors.New("has tool_calls that are empty or not an assistant's")
	case w.Content != nil:
		message.Content = *w.Content
	case w.ToolCalls == nil:
		return message, errors.New("has no content")
	}
	return message, nil
}

func (t Turn) completion(model string) object {
	message, finish := object{"role": "assistant", "content": nil}, "stop"
	if t.Text != "" {
		message["content"] = t.Text
	}
	var calls []object
	for i, call := range t.Calls {
		if call.ID == "" {
			call.ID = fmt.Sprintf("call_%d", i)
		}
		calls = append(calls, object{"id": call.ID, "type": "function", "function": object{"name": call.Name, "arguments": call.Args}})
	}
	if calls != nil {
		message["tool_calls"], finish = calls, "tool_calls"
	}
	if t.Truncated {
		finish = "length"
	}
	return object{
		"id": "chatcmpl-scripted", "object": "chat.completion", "created": 1, "model": model,
		"choices": []object{{"index": 0, "message": message, "finish_reason": cmp.Or(t.Stop, finish)}},
	}
}

func (openAI) refusal(_ int, code, message string) object {
	return object{"error": object{"type": "invalid_request_error", "code": code, "message": message}}
}
