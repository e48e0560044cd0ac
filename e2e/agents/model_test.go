package agents

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
)

type object = map[string]any

// call is a tool call of the model. Its input is an object, or a bare text. With the zero value the model ends its turn.
type call struct {
	tool  string
	input any
}

// model answers each request with the next call that a test gives it, in the API that the request's path names.
type model struct {
	calls chan call

	mu sync.Mutex
	// news has, for each request, what the agent added to the conversation after the model's call.
	news []string
	seen int
}

func (m *model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request struct{ Tools, Messages, Input, Contents []json.RawMessage }
	var stream func(call) []object
	switch path := r.URL.Path; {
	case path == "/v1/messages":
		stream = anthropicStream
	case path == "/v1/responses":
		stream = responsesStream
	case strings.HasSuffix(path, ":streamGenerateContent"):
		stream = geminiStream
	}
	if stream == nil || json.NewDecoder(r.Body).Decode(&request) != nil {
		http.NotFound(w, r)
		return
	}
	var next call
	if len(request.Tools) > 0 { // others ask for a title or the like
		m.hear(slices.Concat(request.Messages, request.Input, request.Contents))
		select {
		case next = <-m.calls:
		case <-r.Context().Done():
			return
		}
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range stream(next) {
		if name, named := event["type"]; named {
			fmt.Fprintf(w, "event: %s\n", name)
		}
		fmt.Fprintf(w, "data: %s\n\n", encode(event))
	}
}

func (m *model) hear(conversation []json.RawMessage) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.news = append(m.news, encode(conversation[min(m.seen+1, len(conversation)):]))
	m.seen = len(conversation)
}

func (m *model) heard() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.news)
}

func encode(value any) string {
	data, _ := json.Marshal(value)
	return string(data)
}

func anthropicStream(c call) []object {
	block, delta, stop := object{"type": "text", "text": ""}, object{"type": "text_delta", "text": "Done."}, "end_turn"
	if c.tool != "" {
		block = object{"type": "tool_use", "id": "toolu_" + rand.Text(), "name": c.tool, "input": object{}}
		delta, stop = object{"type": "input_json_delta", "partial_json": encode(c.input)}, "tool_use"
	}
	usage := object{"input_tokens": 1, "output_tokens": 1}
	return []object{
		{"type": "message_start", "message": object{
			"id": "msg_" + rand.Text(), "type": "message", "role": "assistant", "model": "scripted", "content": []any{}, "usage": usage,
		}},
		{"type": "content_block_start", "index": 0, "content_block": block},
		{"type": "content_block_delta", "index": 0, "delta": delta},
		{"type": "content_block_stop", "index": 0},
		{"type": "message_delta", "delta": object{"stop_reason": stop}, "usage": usage},
		{"type": "message_stop"},
	}
}

func responsesStream(c call) []object {
	item := object{"id": rand.Text(), "call_id": "call_" + rand.Text(), "name": c.tool}
	if namespace, name, ok := strings.Cut(c.tool, "."); ok {
		item["namespace"], item["name"] = namespace, name
	}
	switch input := c.input.(type) {
	case nil:
		item = object{"id": rand.Text(), "type": "message", "role": "assistant", "content": []object{{"type": "output_text", "text": "Done.", "annotations": []any{}}}}
	case string:
		item["type"], item["input"] = "custom_tool_call", input
	default:
		item["type"], item["arguments"] = "function_call", encode(input)
	}
	id, usage := "resp_"+rand.Text(), object{"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
	return []object{
		{"type": "response.created", "response": object{"id": id, "output": []any{}}},
		{"type": "response.output_item.added", "output_index": 0, "item": item},
		{"type": "response.output_item.done", "output_index": 0, "item": item},
		{"type": "response.completed", "response": object{"id": id, "status": "completed", "output": []object{item}, "usage": usage}},
	}
}

func geminiStream(c call) []object {
	part := object{"text": "Done."}
	if c.tool != "" {
		part = object{"functionCall": object{"name": c.tool, "args": c.input}}
	}
	return []object{{"candidates": []object{{"content": object{"role": "model", "parts": []object{part}}, "finishReason": "STOP"}}}}
}
