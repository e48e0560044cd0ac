package modelsim

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
)

// responses is OpenAI's Responses protocol, for a caller that has it store nothing.
// Every turn opens with a reasoning item, which must come back with its encrypted content.
type responses struct{ openAI }

type item struct {
	Type, ID, Role, Name, Arguments, Output string
	Content                                 parts
	CallID                                  string `json:"call_id"`
	Encrypted                               string `json:"encrypted_content"`
}

func encrypted(reasoningID string) string { return string(historyHash("").after(reasoningID)) }

func (responses) read(_ http.Header, body []byte) (Request, func(Turn) object, error) {
	var wire struct {
		Model, Instructions string
		Store               *bool
		Include             []string
		Input               []item
		Tools               []struct {
			Tool
			Type string
		}
	}
	switch err := json.Unmarshal(body, &wire); {
	case err != nil:
		return Request{}, nil, err
	case wire.Model == "" || len(wire.Input) == 0:
		return Request{}, nil, errors.New("model and input are required")
	case wire.Store == nil || *wire.Store:
		return Request{}, nil, errors.New("this stand-in stores nothing, so store must be false")
	}
	request := Request{Provider: "openai-responses", Model: wire.Model, Tokens: len(body) / bytesPerToken}
	if wire.Instructions != "" {
		request.Messages = []Message{{Role: "system", Content: wire.Instructions}}
	}
	for i, tool := range wire.Tools {
		if tool.Type != "function" {
			return Request{}, nil, fmt.Errorf("tools[%d] must be a function", i)
		}
		if err := cmp.Or(checkParameters(tool.Tool, fmt.Sprintf("tools[%d].parameters", i)), request.addTool(tool.Tool)); err != nil {
			return Request{}, nil, err
		}
	}
	for i := range wire.Input {
		if err := request.addItem(wire.Input[i], wire.Input[i+1:]); err != nil {
			return Request{}, nil, fmt.Errorf("input[%d] %w", i, err)
		}
	}
	answer := func(t Turn) object {
		return t.response(request, len(wire.Input), slices.Contains(wire.Include, "reasoning.encrypted_content"))
	}
	return request, answer, checkOrder(request.Messages)
}

func (it item) ofModel() bool { return it.Type == "function_call" || it.Role == "assistant" }

func (r *Request) addItem(it item, rest []item) (err error) {
	last := len(r.Messages) - 1
	switch {
	case it.Type == "reasoning" && it.Encrypted != encrypted(it.ID):
		return errors.New("is reasoning that was not stored, and whose encrypted content is missing or altered")
	case it.Type == "reasoning" && (len(rest) == 0 || !rest[0].ofModel()):
		return errors.New("is reasoning without the item that followed it")
	case it.Type == "reasoning":
		r.Messages = append(r.Messages, Message{Role: "assistant"})
	case it.ofModel() && (last < 0 || r.Messages[last].Role != "assistant"):
		return errors.New("lacks the reasoning that it came with")
	case it.Type == "function_call":
		r.Messages[last].Calls = append(r.Messages[last].Calls, Call{ID: it.CallID, Name: it.Name, Args: it.Arguments})
	case it.Role == "assistant":
		r.Messages[last], err = it.Content.into(r.Messages[last])
	case it.Type == "function_call_output":
		r.Messages = append(r.Messages, Message{Role: "tool", CallID: it.CallID, Content: it.Output})
	case it.Role == "user":
		said, err := it.Content.into(Message{Role: "user"})
		r.Messages = append(r.Messages, said)
		return err
	default:
		return errors.New("is of an unknown type")
	}
	return err
}

// response numbers its items by their place in the conversation, which follows so many items.
func (t Turn) response(request Request, place int, withReasoning bool) object {
	id := fmt.Sprint("rs_", place)
	output := []object{{"type": "reasoning", "id": id, "summary": []object{}}}
	if withReasoning {
		output[0]["encrypted_content"] = encrypted(id)
	}
	if t.Text != "" {
		output = append(output, object{
			"type": "message", "id": fmt.Sprint("msg_", place), "role": "assistant", "status": "completed",
			"content": []object{{"type": "output_text", "text": t.Text, "annotations": []object{}}},
		})
	}
	for i, call := range t.Calls {
		output = append(output, object{
			"type": "function_call", "id": fmt.Sprint("fc_", place+i), "status": "completed",
			"call_id": cmp.Or(call.ID, fmt.Sprint("call_", place+i)), "name": call.Name, "arguments": call.Args,
		})
	}
	response := object{
		"id": "resp_scripted", "object": "response", "created_at": 1, "model": request.Model, "status": "completed", "output": output,
		"usage": object{"input_tokens": request.Tokens, "output_tokens": t.tokens(), "total_tokens": request.Tokens + t.tokens()},
	}
	if t.Truncated || t.Stop != "" {
		response["status"], response["incomplete_details"] = "incomplete", object{"reason": cmp.Or(t.Stop, "max_output_tokens")}
	}
	return response
}
