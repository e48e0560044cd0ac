package llm

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
)

// openAI speaks the chat-completions protocol.
type openAI struct{}

type object = map[string]any

func (openAI) Said(text string, images ...Image) json.RawMessage {
	if len(images) == 0 {
		return chatMessage("user", text)
	}
	parts := []object{{"type": "text", "text": text}}
	for _, image := range images {
		parts = append(parts, object{"type": "image_url", "image_url": object{"url": image.dataURL()}})
	}
	return encode(object{"role": "user", "content": parts})
}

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

// chatFields is what this package reads of a message.
type chatFields struct {
	Role      string          `json:"role"`
	Content   json.RawMessage `json:"content"`
	Refusal   string          `json:"refusal"`
	CallID    string          `json:"tool_call_id"`
	ToolCalls []struct {
		ID       string `json:"id"`
		Function struct {
			Name      string          `json:"name"`
			Arguments json.RawMessage `json:"arguments"`
		} `json:"function"`
	} `json:"tool_calls"`
}

func (m chatFields) turn() Turn {
	text, _ := readContent(m.Content)
	turn := Turn{Text: cmp.Or(text, m.Refusal)}
	for _, call := range m.ToolCalls {
		turn.Calls = append(turn.Calls, Call{ID: call.ID, Name: call.Function.Name, Args: arguments(call.Function.Arguments)})
	}
	return turn
}

func (openAI) Read(raw json.RawMessage) []Entry {
	var m chatFields
	_ = json.Unmarshal(raw, &m) // it was read or written here before
	switch text, images := readContent(m.Content); m.Role {
	case "user":
		return []Entry{{Kind: Told, Text: text, Images: images}}
	case "tool":
		return []Entry{{Kind: Returned, CallID: m.CallID, Text: text}}
	default:
		return m.turn().entries()
	}
}

func (openAI) Next(ctx context.Context, at Endpoint, prompt Prompt) (Turn, error) {
	type function struct {
		Type     string `json:"type"`
		Function Tool   `json:"function"`
	}
	request := struct {
		Model        string            `json:"model"`
		Messages     []json.RawMessage `json:"messages"`
		Tools        []function        `json:"tools,omitempty"`
		ToolChoice   string            `json:"tool_choice,omitempty"`
		Effort       string            `json:"reasoning_effort,omitempty"`
		MaxTokens    int               `json:"max_completion_tokens,omitempty"`
		OldMaxTokens int               `json:"max_tokens,omitempty"`
	}{Model: prompt.Model, MaxTokens: prompt.Tuning.MaxTokens, Effort: prompt.Tuning.Effort}
	// Ollama knows only the old name and ignores the new one. OpenAI refuses the old one, also behind a gateway.
	if !strings.HasPrefix(at.BaseURL, "https://api.openai.com/") {
		request.OldMaxTokens = request.MaxTokens
	}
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
	send := func() ([]byte, error) { return post(ctx, at, "chat/completions", nil, request, prompt.Tools) }
	body, err := send()
	if request.OldMaxTokens > 0 && refusedFor(err, "max_tokens") {
		request.OldMaxTokens = 0
		body, err = send()
	}
	if err != nil {
		return Turn{}, err
	}
	return readCompletion(body, at)
}

func readCompletion(body []byte, at Endpoint) (Turn, error) {
	var completion struct {
		Choices []struct {
			Message      json.RawMessage `json:"message"`
			FinishReason string          `json:"finish_reason"`
		} `json:"choices"`
		Error any `json:"error"`
		Usage struct {
			Input   int          `json:"prompt_tokens"`
			Details inputDetails `json:"prompt_tokens_details"`
			Output  int          `json:"completion_tokens"`
			Total   int          `json:"total_tokens"`
		} `json:"usage"`
	}
	var message chatFields
	if json.Unmarshal(body, &completion) != nil || len(completion.Choices) == 0 || json.Unmarshal(completion.Choices[0].Message, &message) != nil {
		if completion.Error != nil {
			return Turn{}, newRefusal(http.StatusOK, body, at, nil)
		}
		return Turn{}, errors.New("its endpoint sent something other than a chat completion; check the model's base_url")
	}
	choice, used, turn := completion.Choices[0], completion.Usage, message.turn()
	turn.Message = choice.Message
	// Some servers count reasoning only in the total.
	turn.Usage = Usage{Input: used.Input, Cached: used.Details.Cached, Output: max(used.Output, used.Total-used.Input)}
	switch choice.FinishReason {
	case "stop", "tool_calls", "function_call", "eos", "eos_token", "stop_sequence", "end_turn": // the last four are compatible servers'
		return turn, nil
	case "length":
		return turn.cutOff(errOutOfTokens)
	case "content_filter":
		return turn.cutOff(errFiltered)
	case "model_length":
		return turn.discard(ErrTooLong)
	case "error":
		return turn.discard(errors.New("its endpoint failed in the middle of the answer, so that was discarded; try again"))
	default:
		return turn.discard(unknownStop(choice.FinishReason))
	}
}

type inputDetails struct {
	Cached int `json:"cached_tokens"`
}

// arguments reads a call's, which are JSON in a string. Some compatible servers send the object itself.
func arguments(raw json.RawMessage) (args string) {
	if json.Unmarshal(raw, &args) != nil {
		return string(raw)
	}
	return args
}

// readContent reads content that is a string, or a list of parts.
func readContent(content json.RawMessage) (text string, images int) {
	var parts []struct{ Type, Text, Refusal string }
	if json.Unmarshal(content, &text) != nil && json.Unmarshal(content, &parts) == nil {
		for _, part := range parts {
			switch part.Type {
			case "text", "input_text", "output_text", "refusal":
				text += part.Text + part.Refusal
			case "image_url", "input_image":
				images++
			}
		}
	}
	return text, images
}
