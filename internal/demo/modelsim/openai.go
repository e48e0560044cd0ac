package modelsim

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
)

const maxTools = 128

// openAI is OpenAI's chat-completions protocol.
type openAI struct{}

func (openAI) read(_ http.Header, body []byte) (Request, func(Turn) object, error) {
	request, err := parseChat(body)
	return request, func(t Turn) object { return t.completion(request) }, err
}

type wireMessage struct {
	Role       string `json:"role"`
	Content    *parts `json:"content"`
	ToolCallID string `json:"tool_call_id"`
	ToolCalls  []struct {
		ID       string
		Function struct{ Name, Arguments string }
	} `json:"tool_calls"`
}

// parts is content in either of OpenAI's protocols: a list of parts, or a string that stands for one.
type parts []part

type part struct {
	Type, Text string
	// ImageURL is a string in Responses, and an object in chat completions.
	ImageURL json.RawMessage `json:"image_url"`
}

func (p *parts) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return json.Unmarshal(data, (*[]part)(p))
	}
	*p = parts{{Type: "text"}}
	return json.Unmarshal(data, &(*p)[0].Text)
}

var imageURL = regexp.MustCompile(`"data:(image/(?:png|jpeg|gif|webp));base64,[A-Za-z0-9+/=]+"`)

func (p parts) into(message Message) (Message, error) {
	for _, part := range p {
		if message.Content += part.Text; part.ImageURL == nil {
			continue
		}
		found := imageURL.FindSubmatch(part.ImageURL)
		if found == nil || message.Role != "user" {
			return message, errors.New("has an image that is not a user's data URL")
		}
		message.Images = append(message.Images, string(found[1]))
	}
	return message, nil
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
	case wire.Tools != nil && len(wire.Tools) == 0:
		return Request{}, fault{"empty_array", "tools", "tools must not be empty"}
	case len(wire.Tools) > maxTools:
		return Request{}, fault{"array_above_max_length", "tools", fmt.Sprintf("tools must hold at most %d tools", maxTools)}
	}
	request := Request{Provider: "openai", Model: wire.Model, Tokens: len(body) / bytesPerToken}
	for i, tool := range wire.Tools {
		if tool.Type != "function" {
			return Request{}, fmt.Errorf("tools[%d] must be a function", i)
		}
		if err := cmp.Or(checkParameters(tool.Function, fmt.Sprintf("tools[%d].function.parameters", i)), request.addTool(tool.Function)); err != nil {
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
		return w.Content.into(message)
	case w.ToolCalls == nil:
		return message, errors.New("has no content")
	}
	return message, nil
}

func (t Turn) completion(request Request) object {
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
		"id": "chatcmpl-scripted", "object": "chat.completion", "created": 1, "model": request.Model,
		"usage":   object{"prompt_tokens": request.Tokens, "completion_tokens": t.tokens(), "total_tokens": request.Tokens + t.tokens()},
		"choices": []object{{"index": 0, "message": message, "finish_reason": cmp.Or(t.Stop, finish)}},
	}
}

func (openAI) refusal(_ int, why fault) object {
	return object{"error": object{"type": "invalid_request_error", "code": why.code, "param": why.param, "message": why.message}}
}
