package llm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/gatepost-bot/gatepost/internal/base/lists"
)

const (
	anthropicVersion = "2026-10-21"
	// maxPauses is how often one turn is taken up again after the API paused it.
	maxPauses = 5
)

// anthropic speaks the Messages protocol.
type anthropic struct{}

// message is a message of that protocol. Its blocks stay raw, since they are signed.
type message struct {
	Role    string            `json:"role"`
	Content []json.RawMessage `json:"content"`
}

// block is what this package reads or writes of a content block.
type block struct {
	Type      string          `json:"type"`
	Text      string          `json:"text,omitempty"`
	ID        string          `json:"id,omitempty"`
	Name      string          `json:"name,omitempty"`
	Input     json.RawMessage `json:"input,omitempty"`
	ToolUseID string          `json:"tool_use_id,omitempty"`
	Content   json.RawMessage `json:"content,omitempty"`
	Source    imageSource     `json:"source,omitzero"`
}

type imageSource struct {
	Type      string `json:"type"`
	MediaType string `json:"media_type"`
	Data      []byte `json:"data"`
}

func (anthropic) Said(text string, images ...Image) json.RawMessage {
	if blank(text) {
		text = "(empty)" // the API refuses blank text, and would for the rest of the run
	}
	said := message{"user", []json.RawMessage{encode(block{Type: "text", Text: text})}}
	for _, image := range images {
		said.Content = append(said.Content, encode(block{Type: "image", Source: imageSource{"base64", image.Type, image.Data}}))
	}
	return encode(said)
}

func (anthropic) Answered(results []Result) []json.RawMessage {
	if len(results) == 0 {
		return nil
	}
	together := message{Role: "user"}
	for _, result := range results {
		answer := block{Type: "tool_result", ToolUseID: result.CallID}
		if !blank(result.Text) {
			answer.Content = encode([]block{{Type: "text", Text: result.Text}})
		}
		together.Content = append(together.Content, encode(answer))
	}
	return []json.RawMessage{encode(together)}
}

func (anthropic) Read(raw json.RawMessage) (entries []Entry) {
	var m struct {
		Role    string
		Content []block
	}
	_ = json.Unmarshal(raw, &m) // a block of an unknown shape adds nothing
	var turn Turn
	images := 0
	for _, b := range m.Content {
		switch b.Type {
		case "text":
			turn.Text += b.Text
		case "image":
			images++
		case "tool_use":
			turn.Calls = append(turn.Calls, Call{ID: b.ID, Name: b.Name, Args: string(b.Input)})
		case "tool_result":
			text, _ := readContent(b.Content)
			entries = append(entries, Entry{Kind: Returned, CallID: b.ToolUseID, Text: text})
		}
	}
	switch {
	case m.Role == "assistant":
		return turn.entries()
	case entries == nil:
		return []Entry{{Kind: Told, Text: turn.Text, Images: images}}
	default:
		return entries
	}
}

func (anthropic) Next(ctx context.Context, at Endpoint, prompt Prompt) (Turn, error) {
	request, err := newMessagesRequest(prompt)
	if err != nil {
		return Turn{}, err
	}
	send := func() ([]byte, error) {
		return post(ctx, at, messagesPath(at.BaseURL), http.Header{"Anthropic-Version": {anthropicVersion}}, request, prompt.Tools)
	}
	history, said := request.Messages, message{Role: "assistant"}
	var turn Turn
	for range maxPauses + 1 {
		body, err := send()
		if refusedFor(err, "cache_control") { // by a gateway that does not know the field
			request.Cache = nil
			body, err = send()
		}
		if err != nil {
			return turn.discard(err)
		}
		longer, stop, err := said.extend(body, turn.Usage)
		if err != nil {
			return turn.discard(err)
		}
		// A paused turn goes back as it is, unless it has calls, which the API wants answered.
		if turn = longer; stop != "pause_turn" || len(turn.Calls) > 0 {
			return conclude(turn, stop)
		}
		if len(said.Content) > 0 {
			request.Messages = append(slices.Clip(history), said)
		}
	}
	return turn.discard(fmt.Errorf("it paused its turn more than %d times; try again later", maxPauses))
}

// messagesPath accepts a base_url with or without /v1, since gateways document both.
func messagesPath(base string) string {
	if address, err := url.Parse(base); err == nil && strings.HasSuffix(strings.TrimRight(address.Path, "/"), "/v1") {
		return "messages"
	}
	return "v1/messages"
}

// extend adds the blocks of an answer to m, and returns the turn so far and why it stopped.
func (m *message) extend(body []byte, before Usage) (turn Turn, stop string, err error) {
	unreadable := errors.New("its endpoint sent something other than a message; check the model's provider and base_url")
	var answer struct {
		message
		StopReason string `json:"stop_reason"`
		Usage      struct {
			Uncached int `json:"input_tokens"`
			Written  int `json:"cache_creation_input_tokens"`
			Read     int `json:"cache_read_input_tokens"`
			Output   int `json:"output_tokens"`
		}
	}
	if json.Unmarshal(body, &answer) != nil || answer.Role != "assistant" {
		return Turn{}, "", unreadable
	}
	var blocks []json.RawMessage
	for _, raw := range slices.Concat(m.Content, answer.Content) {
		var b block
		if json.Unmarshal(raw, &b) != nil || b.Type == "" {
			return Turn{}, "", unreadable
		}
		switch b.Type {
		case "text":
			if turn.Text += b.Text; blank(b.Text) {
				continue // the API writes such blocks, and refuses to read them
			}
		case "tool_use":
			turn.Calls = append(turn.Calls, Call{ID: b.ID, Name: b.Name, Args: string(b.Input)})
		}
		blocks = append(blocks, raw)
	}
	m.Content = blocks
	used := answer.Usage
	turn.Message = encode(m)
	turn.Usage = Usage{Input: before.Input + used.Uncached + used.Written + used.Read, Cached: before.Cached + used.Read, Output: before.Output + used.Output}
	return turn, answer.StopReason, nil
}

// conclude lets a turn's calls stand only if the model is known to have finished it.
// An error discards the turn.
func conclude(turn Turn, stop string) (Turn, error) {
	switch stop {
	case "end_turn", "tool_use", "stop_sequence":
		return turn, nil
	case "max_tokens", "pause_turn":
		return turn.cutOff(errOutOfTokens)
	case "refusal":
		return turn.discard(errors.New("its provider refused to go on with this conversation; put the request another way in a new one"))
	case "model_context_window_exceeded":
		return turn.discard(ErrTooLong)
	case "schema_enforcement_failed":
		return turn.discard(errors.New("its output did not fit a tool's schema, and was discarded; try again"))
	default:
		return turn.discard(unknownStop(stop))
	}
}

type messagesRequest struct {
	Model      string         `json:"model"`
	MaxTokens  int            `json:"max_tokens"`
	Thinking   thinking       `json:"thinking,omitzero"`
	System     []block        `json:"system,omitempty"`
	Tools      []messagesTool `json:"tools,omitempty"`
	ToolChoice *block         `json:"tool_choice,omitempty"`
	Messages   []message      `json:"messages"`
	Output     effort         `json:"output_config,omitzero"`
	// Cache has the API cache the whole request, so that the next turn pays in full only for what it adds.
	Cache *block `json:"cache_control,omitempty"`
}

type effort struct {
	Effort string `json:"effort"`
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
		Output:    effort{prompt.Tuning.Effort},
		Cache:     &block{Type: "ephemeral"},
	}
	if !blank(prompt.Instructions) {
		request.System = []block{{Type: "text", Text: prompt.Instructions}}
	}
	request.Tools = lists.Map(prompt.Tools, func(t Tool) messagesTool { return messagesTool{t.Name, t.Description, objectSchema(t.Schema)} })
	if prompt.WordsOnly && len(request.Tools) > 0 {
		request.ToolChoice = &block{Type: "none"}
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
