package llm

import (
	"encoding/json"
	"errors"
)

type messagesRequest struct {
	Model     string         `json:"model"`
	MaxTokens int            `json:"max_tokens"`
	Thinking  thinking       `json:"thinking,omitzero"`
	System    []block        `json:"system,omitempty"`
	Tools     []messagesTool `json:"tools,omitempty"`
	Messages  []message      `json:"messages"`
}

type thinking struct {
	Type   string `json:"type"`
	Budget int    `json:"budget_tokens,omitempty"`
}

type messagesTool struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Schema      json.RawMessage `json:"input_schema"`
}

// newMessagesRequest must give the same system, tools and earlier messages for
// the life of a run, across upgrades too: thinking blocks are signed over them.
func newMessagesRequest(prompt Prompt) (messagesRequest, error) {
	request := messagesRequest{
		Model:     prompt.Model,
		MaxTokens: prompt.Tuning.MaxTokens,
		Thinking:  thinking{prompt.Tuning.Thinking, prompt.Tuning.ThinkingBudget},
	}
	if !blank(prompt.Instructions) {
		request.System = []block{{Type: "text", Text: prompt.Instructions}}
	}
	for _, tool := range prompt.Tools {
		request.Tools = append(request.Tools, messagesTool{tool.Name, tool.Description, objectSchema(tool.Schema)})
	}
	for _, raw := range prompt.Transcript {
		var next message
		if json.Unmarshal(raw, &next) != nil {
			return request, errors.New("the transcript is not in Anthropic's format")
		}
		// What people said during a turn joins its results, behind them.
		if last := len(request.Messages) - 1; last >= 0 && next.Role == "user" && request.Messages[last].Role == "user" {
			request.Messages[last].Content = append(request.Messages[last].Content, next.Content...)
		} else {
			request.Messages = append(request.Messages, next)
		}
	}
	return request, nil
}
