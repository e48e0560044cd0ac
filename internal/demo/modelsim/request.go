package modelsim

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
)

var toolName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// Request is what the model was sent. A conversation reads the same in either protocol.
type Request struct {
	Provider string // openai or anthropic
	APIKey   string
	Model    string
	Messages []Message // never empty
	Tools    []Tool
	// Body is the request as it was on the wire.
	Body json.RawMessage
}

// Last returns the newest message.
func (r Request) Last() Message { return r.Messages[len(r.Messages)-1] }

// Message is one message of a transcript. Each result, and each text on the
// user's side, is a message of its own.
type Message struct {
	Role    string // system, developer, user, assistant or tool
	Content string
	Calls   []Call // of an assistant
	CallID  string // of a tool
}

// Tool is a tool that the model was offered.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Schema      json.RawMessage `json:"parameters"`
}

func (r *Request) offer(tool Tool) error {
	if !toolName.MatchString(tool.Name) || slices.ContainsFunc(r.Tools, func(t Tool) bool { return t.Name == tool.Name }) {
		return fmt.Errorf("tools[%d] must have a name of its own that matches %s", len(r.Tools), toolName)
	}
	r.Tools = append(r.Tools, tool)
	return nil
}

// checkOrder requires one result for each call, before anything else is said.
func checkOrder(messages []Message) error {
	var open []string
	for _, message := range messages {
		if message.Role == "tool" {
			at := slices.Index(open, message.CallID)
			if at < 0 {
				return fmt.Errorf("the result for %q answers no open tool call", message.CallID)
			}
			open = slices.Delete(open, at, at+1)
			continue
		}
		if len(open) > 0 {
			break
		}
		for _, call := range message.Calls {
			open = append(open, call.ID)
		}
	}
	if len(open) > 0 {
		return fmt.Errorf("the tool calls %q are not followed by their results", open)
	}
	return nil
}
