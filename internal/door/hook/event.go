package hook

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	gatepost "github.com/gatepost-bot/gatepost/sdk/go"
)

// The events that the hook handles.
const (
	beforeTool   = "PreToolUse"
	afterSuccess = "PostToolUse"
	afterFailure = "PostToolUseFailure"
)

// event is what Claude Code writes to a hook.
type event struct {
	Name    string `json:"hook_event_name"`
	Session string `json:"session_id"`
	// Prompt changes whenever the user speaks.
	Prompt         string          `json:"prompt_id"`
	Dir            string          `json:"cwd"`
	PermissionMode string          `json:"permission_mode"`
	Tool           string          `json:"tool_name"`
	Input          json.RawMessage `json:"tool_input"`
	ToolUse        string          `json:"tool_use_id"`
	Error          string          `json:"error"`
}

func readEvent(stdin io.Reader) (e event, err error) {
	if json.NewDecoder(stdin).Decode(&e) != nil {
		return event{}, errors.New("standard input is not a hook's JSON; this command is for Claude Code to run")
	}
	if !slices.Contains([]string{beforeTool, afterSuccess, afterFailure}, e.Name) {
		return e, fmt.Errorf("the hook handles only %s, %s and %s; remove it from other events", beforeTool, afterSuccess, afterFailure)
	}
	if e.Session == "" || e.Tool == "" || e.ToolUse == "" {
		return e, errors.New("the hook's input lacks session_id, tool_name or tool_use_id; update Claude Code")
	}
	return e, nil
}

func (e event) isShell() bool { return e.Tool == "Bash" || e.Tool == "PowerShell" }

// call is the event as a request. A retry in the same session makes the same one.
//
// A shell command's description becomes the reason: it does not run, and a model
// words it anew each time. Its directory becomes an argument, so that approvers
// see it and an approval cannot be used in another.
func (e event) call() (gatepost.Call, json.RawMessage, error) {
	call := gatepost.Call{Tool: e.Tool, RunID: e.Session, Context: map[string]string{"cwd": e.Dir, "permission_mode": e.PermissionMode}}
	args, err := jsonarg.Clean(e.Input)
	if err != nil {
		return call, nil, fmt.Errorf("the tool's input %w", err)
	}
	if !e.isShell() {
		return call, args, nil
	}
	description, args := without(args, "description")
	_ = json.Unmarshal(description, &call.Reason) // anything but text is no reason
	call.Schema = map[string]any{
		"type": "object", "required": []string{"command", "cwd"},
		"properties": map[string]any{"command": map[string]any{"type": "string"}, "cwd": map[string]any{"const": e.Dir}},
	}
	return call, jsonarg.Object(append(jsonarg.Fields(args), jsonarg.Field{Name: "cwd", Value: jsonarg.String(e.Dir)})), nil
}

// input turns approved arguments back into the tool's input.
func (e event) input(approved json.RawMessage) (json.RawMessage, error) {
	if !e.isShell() {
		return approved, nil
	}
	dir, input := without(approved, "cwd")
	if dir == nil || !jsonarg.Equal(dir, jsonarg.String(e.Dir)) {
		return nil, errors.New("it was approved for another directory, which a hook cannot change")
	}
	return input, nil
}

// without splits one member off an object.
func without(object json.RawMessage, name string) (value, rest json.RawMessage) {
	var kept []jsonarg.Field
	for _, field := range jsonarg.Fields(object) {
		if field.Name == name {
			value = field.Value
		} else {
			kept = append(kept, field)
		}
	}
	return value, jsonarg.Object(kept)
}
