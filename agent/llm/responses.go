package llm

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
)

// responses speaks OpenAI's Responses protocol. The provider stores nothing, so a turn's
// reasoning comes encrypted, and goes back with it. In a transcript, a turn is the list of its items.
type responses struct{}

// item is what this package reads of an item of input or output.
type item struct {
	Type      string          `json:"type"`
	Role      string          `json:"role"`
	Content   json.RawMessage `json:"content"`
	CallID    string          `json:"call_id"`
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"`
	Output    json.RawMessage `json:"output"`
}

func (responses) Said(text string, images ...Image) json.RawMessage {
	if len(images) == 0 {
		return chatMessage("user", text)
	}
	parts := []object{{"type": "input_text", "text": text}}
	for _, image := range images {
		parts = append(parts, object{"type": "input_image", "image_url": image.dataURL(), "detail": "auto"})
	}
	return encode(object{"role": "user", "content": parts})
}

func (responses) Answered(results []Result) (messages []json.RawMessage) {
	for _, result := range results {
		messages = append(messages, encode(object{"type": "function_call_output", "call_id": result.CallID, "output": result.Text}))
	}
	return messages
}

// itemsOf returns the items of a turn, or nil for any other message.
func itemsOf(message json.RawMessage) (items []json.RawMessage) {
	if bytes.HasPrefix(message, []byte("[")) {
		_ = json.Unmarshal(message, &items) // it was written here
	}
	return items
}

func (responses) Read(raw json.RawMessage) []Entry {
	if items := itemsOf(raw); items != nil {
		turn, _ := readItems(items)
		return turn.entries()
	}
	var one item
	_ = json.Unmarshal(raw, &one) // it was written here
	if one.Role != "user" {
		text, _ := readContent(one.Output)
		return []Entry{{Kind: Returned, CallID: one.CallID, Text: text}}
	}
	text, images := readContent(one.Content)
	return []Entry{{Kind: Told, Text: text, Images: images}}
}

func (responses) Next(ctx context.Context, at Endpoint, prompt Prompt) (Turn, error) {
	type function struct {
		Tool
		Type string `json:"type"`
		// Strict is on unless it is said to be off, and would make every argument required.
		Strict bool `json:"strict"`
	}
	request := struct {
		Model        string            `json:"model"`
		Instructions string            `json:"instructions,omitempty"`
		Input        []json.RawMessage `json:"input"`
		Tools        []function        `json:"tools,omitempty"`
		ToolChoice   string            `json:"tool_choice,omitempty"`
		MaxTokens    int               `json:"max_output_tokens,omitempty"`
		Reasoning    effort            `json:"reasoning,omitzero"`
		Store        bool              `json:"store"`
		Include      []string          `json:"include,omitempty"`
	}{
		Model: prompt.Model, Instructions: prompt.Instructions, MaxTokens: prompt.Tuning.MaxTokens,
		Reasoning: effort{prompt.Tuning.Effort}, Include: []string{"reasoning.encrypted_content"},
	}
	for _, message := range prompt.Transcript {
		if items := itemsOf(message); items != nil {
			request.Input = append(request.Input, items...)
		} else {
			request.Input = append(request.Input, message)
		}
	}
	for _, tool := range prompt.Tools {
		tool.Schema = objectSchema(tool.Schema)
		request.Tools = append(request.Tools, function{Tool: tool, Type: "function"})
	}
	if prompt.WordsOnly && len(request.Tools) > 0 {
		request.ToolChoice = "none"
	}
	send := func() ([]byte, error) { return post(ctx, at, "responses", nil, request, prompt.Tools) }
	body, err := send()
	if refusedFor(err, "include") { // for a model that does not reason
		request.Include = nil
		body, err = send()
	}
	if err != nil {
		return Turn{}, err
	}
	return readResponse(body, at)
}

func readResponse(body []byte, at Endpoint) (Turn, error) {
	var response struct {
		Status     string                  `json:"status"`
		Output     []json.RawMessage       `json:"output"`
		Incomplete struct{ Reason string } `json:"incomplete_details"`
		Usage      struct {
			Input   int          `json:"input_tokens"`
			Details inputDetails `json:"input_tokens_details"`
			Output  int          `json:"output_tokens"`
		} `json:"usage"`
	}
	err := json.Unmarshal(body, &response)
	turn, readable := readItems(response.Output)
	turn.Usage = Usage{Input: response.Usage.Input, Cached: response.Usage.Details.Cached, Output: response.Usage.Output}
	switch status, reason := response.Status, response.Incomplete.Reason; {
	case err != nil || !readable || status == "":
		return turn.discard(errors.New("its endpoint sent something other than a response; check the model's provider and base_url"))
	case status == "completed":
		return turn, nil
	case status == "failed":
		return turn.discard(newRefusal(http.StatusOK, body, at, nil))
	case reason == "max_output_tokens":
		return turn.cutOff(errOutOfTokens)
	case reason == "content_filter":
		return turn.cutOff(errFiltered)
	default:
		return turn.discard(unknownStop(cmp.Or(reason, status)))
	}
}

// readItems leaves out reasoning that nothing follows, since the API refuses to read that.
func readItems(items []json.RawMessage) (turn Turn, readable bool) {
	var texts []string
	kept := 0
	for i, raw := range items {
		var one item
		if json.Unmarshal(raw, &one) != nil || one.Type == "" {
			return Turn{}, false
		}
		switch text, _ := readContent(one.Content); {
		case one.Type == "reasoning":
			continue
		case one.Type == "function_call":
			turn.Calls = append(turn.Calls, Call{ID: one.CallID, Name: one.Name, Args: arguments(one.Arguments)})
		case one.Type == "message" && !blank(text):
			texts = append(texts, text)
		}
		kept = i + 1
	}
	turn.Text, turn.Message = strings.Join(texts, "\n\n"), encode(items[:kept])
	return turn, true
}
