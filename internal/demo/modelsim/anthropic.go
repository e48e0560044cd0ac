package modelsim

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
)

const (
	minThinkingBudget = 1024
	thought           = "Let me think <carefully> about this — étape par étape."
	// pausedThought marks the only kind of turn that may end a request.
	pausedThought = "This will take a while."
)

// messages is Anthropic's protocol. Every turn opens with a thinking block and
// a redacted one, both signed over all that precedes them.
type messages struct{}

type block struct {
	Type      string          `json:"type"`
	Text      string          `json:"text,omitempty"`
	Thinking  string          `json:"thinking,omitempty"`
	Signature string          `json:"signature,omitempty"`
	Data      string          `json:"data,omitempty"`
	ID        string          `json:"id,omitempty"`
	Name      string          `json:"name,omitempty"`
	Input     json.RawMessage `json:"input,omitempty"`
	ToolUseID string          `json:"tool_use_id,omitempty"`
	Content   blocks          `json:"content,omitempty"`
	Source    struct {
		Type      string `json:"type"`
		MediaType string `json:"media_type"`
		Data      []byte `json:"data"`
	} `json:"source,omitzero"`
}

// blocks is content: a list of blocks, or a string that stands for one.
type blocks []block

func (b *blocks) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return json.Unmarshal(data, (*[]block)(b))
	}
	*b = blocks{{Type: "text"}}
	return json.Unmarshal(data, &(*b)[0].Text)
}

func (b blocks) text() (text string) {
	for _, block := range b {
		text += block.Text
	}
	return text
}

// historyHash is a digest of a conversation so far, with which thinking blocks are signed.
type historyHash string

func (s historyHash) after(v any) historyHash {
	encoded, _ := json.Marshal(v) // it was decoded from JSON
	digest := sha256.Sum256(append([]byte(s), jsonarg.Canonical(encoded)...))
	return historyHash(base64.StdEncoding.EncodeToString(digest[:]))
}

func (messages) read(header http.Header, body []byte) (Request, func(Turn) object, error) {
	var wire struct {
		Model     string
		MaxTokens int `json:"max_tokens"`
		Thinking  struct {
			Type   string
			Budget int `json:"budget_tokens"`
		}
		Cache  struct{ Type string } `json:"cache_control"`
		System blocks
		Tools  []struct {
			Name, Description string
			Schema            json.RawMessage `json:"input_schema"`
		}
		Messages []struct {
			Role    string
			Content blocks
		}
	}
	switch err := json.Unmarshal(body, &wire); {
	case err != nil:
		return Request{}, nil, err
	case header.Get("Anthropic-Version") == "":
		return Request{}, nil, errors.New("the anthropic-version header is required")
	case wire.Model == "" || wire.MaxTokens < 1 || len(wire.Messages) == 0:
		return Request{}, nil, errors.New("model, max_tokens and messages are required")
	case wire.Thinking.Type == "enabled" && (wire.Thinking.Budget < minThinkingBudget || wire.Thinking.Budget >= wire.MaxTokens):
		return Request{}, nil, fmt.Errorf("thinking.budget_tokens must be at least %d, and less than max_tokens", minThinkingBudget)
	}
	c := conversation{
		Request:     Request{Provider: "anthropic", Model: wire.Model, Tokens: len(body) / bytesPerToken},
		caches:      wire.Cache.Type == "ephemeral",
		historyHash: historyHash("").after(wire.System).after(wire.Tools),
	}
	if wire.System != nil {
		c.Messages = []Message{{Role: "system", Content: wire.System.text()}}
	}
	for i, tool := range wire.Tools {
		if err := cmp.Or(checkSchema(tool.Schema), c.addTool(Tool(tool))); err != nil {
			return Request{}, nil, fmt.Errorf("tools.%d.custom.input_schema: %w", i, err)
		}
	}
	for i, message := range wire.Messages {
		if err := c.addMessage(message.Role, message.Content); err != nil {
			return Request{}, nil, fmt.Errorf("messages[%d] %w", i, err)
		}
	}
	if c.Last().Role == "assistant" && !c.paused {
		return Request{}, nil, errors.New("the conversation must end with a user message")
	}
	return c.Request, c.answer, checkOrder(c.Messages)
}

func checkSchema(schema json.RawMessage) error {
	var top struct {
		Type, OneOf, AnyOf, AllOf any
		Properties                map[string]any
	}
	if json.Unmarshal(schema, &top) != nil || top.Type != "object" || top.OneOf != nil || top.AnyOf != nil || top.AllOf != nil {
		return errors.New("an input_schema must be of type object, without oneOf, anyOf or allOf at its top")
	}
	for name := range top.Properties {
		if !propertyName.MatchString(name) {
			return fmt.Errorf("property keys should match %s", propertyName)
		}
	}
	return checkSubschema(schema, false)
}

var propertyName = regexp.MustCompile(`^[a-zA-Z0-9_.-]{1,64}$`)

// conversation is a request as far as it has been read.
type conversation struct {
	Request
	historyHash historyHash
	callIDs     []string
	paused      bool
	caches      bool
}

func (c *conversation) addMessage(role string, content blocks) error {
	switch {
	case role != "user" && role != "assistant":
		return errors.New("has an unknown role")
	case len(content) == 0:
		return errors.New("has no content")
	case role == "assistant" && (len(content) < 2 || content[0].Type != "thinking" || content[1].Type != "redacted_thinking"):
		return errors.New("must start with the thinking blocks that it came with")
	case role == "assistant":
		c.Messages = append(c.Messages, Message{Role: role, Content: content.text()})
	}
	for _, b := range content {
		if err := c.addBlock(role, b); err != nil {
			return err
		}
		c.historyHash = c.historyHash.after(b)
	}
	if role == "user" {
		return checkOrder(c.Messages) // results may not be spread over several messages
	}
	return nil
}

func (c *conversation) addBlock(role string, b block) error {
	if slices.ContainsFunc(append(blocks{b}, b.Content...), func(b block) bool { return b.Type == "text" && strings.TrimSpace(b.Text) == "" }) {
		return errors.New("has a blank text block")
	}
	switch role + " " + b.Type {
	case "user text":
		c.Messages = append(c.Messages, Message{Role: "user", Content: b.Text})
	case "user image":
		if b.Source.Type != "base64" || len(b.Source.Data) == 0 || len(c.Messages) == 0 {
			return errors.New("has an image without its data, or before any text")
		}
		last := &c.Messages[len(c.Messages)-1]
		last.Images = append(last.Images, b.Source.MediaType)
	case "user tool_result":
		c.Messages = append(c.Messages, Message{Role: "tool", Content: b.Content.text(), CallID: b.ToolUseID})
	case "assistant text":
	case "assistant thinking", "assistant redacted_thinking":
		if b.Signature+b.Data != string(c.historyHash.after(b.Thinking)) {
			return errors.New("has a thinking block that was altered, or that followed another system prompt, other tools or other messages")
		}
		c.paused = b.Thinking == pausedThought || (c.paused && b.Data != "")
	case "assistant tool_use":
		if b.ID == "" || slices.Contains(c.callIDs, b.ID) || !isObject(string(b.Input)) {
			return errors.New("has a tool_use without an id of its own, or whose input is no object")
		}
		c.callIDs = append(c.callIDs, b.ID)
		last := &c.Messages[len(c.Messages)-1]
		last.Calls = append(last.Calls, Call{ID: b.ID, Name: b.Name, Args: string(b.Input)})
	default:
		return fmt.Errorf("has a block of type %q, which its role may not", b.Type)
	}
	return nil
}

func isObject(text string) bool {
	return json.Valid([]byte(text)) && strings.HasPrefix(strings.TrimSpace(text), "{")
}

func (c *conversation) answer(t Turn) object {
	thinking := block{Type: "thinking", Thinking: thought}
	if t.Stop == "pause_turn" {
		thinking.Thinking = pausedThought
	}
	thinking.Signature = string(c.historyHash.after(thinking.Thinking))
	content, stop := blocks{thinking, {Type: "redacted_thinking", Data: string(c.historyHash.after(thinking).after(""))}}, "end_turn"
	if t.Text != "" {
		content = append(content, block{Type: "text", Text: t.Text})
	}
	for i, call := range t.Calls {
		input := cmp.Or(call.Args, "{}")
		if !isObject(input) {
			input, t.Truncated = "{}", true
		}
		id := cmp.Or(call.ID, fmt.Sprintf("toolu_%d", len(c.callIDs)+i))
		content, stop = append(content, block{Type: "tool_use", ID: id, Name: call.Name, Input: json.RawMessage(input)}), "tool_use"
	}
	if t.Truncated {
		stop = "max_tokens"
	}
	cached := 0
	if c.caches && slices.ContainsFunc(c.Messages, func(m Message) bool { return m.Role == "assistant" }) {
		cached = c.Tokens / 2 // stands for what the turn before has put in the cache
	}
	return object{
		"id": "msg_scripted", "type": "message", "role": "assistant", "model": c.Model, "content": content,
		"stop_reason": cmp.Or(t.Stop, stop), "stop_sequence": nil,
		"usage": object{"input_tokens": c.Tokens - cached, "cache_read_input_tokens": cached, "output_tokens": t.tokens()},
	}
}

var errorTypes = map[int]string{
	http.StatusBadRequest:      "invalid_request_error",
	http.StatusUnauthorized:    "authentication_error",
	http.StatusPaymentRequired: "billing_error",
	http.StatusForbidden:       "permission_error",
	http.StatusNotFound:        "not_found_error",
	http.StatusTooManyRequests: "rate_limit_error",
	StatusOverloaded:           "overloaded_error",
}

func (messages) refusal(status int, why fault) object {
	return object{"type": "error", "error": object{"type": cmp.Or(errorTypes[status], "api_error"), "message": why.message}}
}
