package hook

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/tools/rpc"
	gatepost "github.com/gatepost-bot/gatepost/sdk/go"
)

// The events that the hook handles.
const (
	beforeTool   = "PreToolUse"
	afterSuccess = "PostToolUse"
	afterFailure = "PostToolUseFailure"
)

// The tools that need more than their input passed on.
const (
	bash    = "Bash"
	monitor = "Monitor" // it runs a shell command, or else opens a WebSocket
)

// event is what Claude Code writes to a hook.
type event struct {
	Name    string `json:"hook_event_name"`
	Session string `json:"session_id"`
	// Prompt changes whenever the user speaks, or Claude Code does in their place.
	Prompt         string          `json:"prompt_id"`
	Transcript     string          `json:"transcript_path"`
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
		return e, fmt.Errorf("the hook handles only Claude Code's %s, %s and %s; remove it from other events and other agents", beforeTool, afterSuccess, afterFailure)
	}
	if e.Session == "" || e.Tool == "" || e.ToolUse == "" {
		return e, errors.New("the hook's input lacks session_id, tool_name or tool_use_id; update Claude Code, or remove the hook from this agent")
	}
	return e, nil
}

func (e event) isShell() bool {
	return e.Tool == bash || e.Tool == "PowerShell" || e.Tool == monitor && rpc.Members(e.Input).Get("command") != nil
}

// call is the event as a request. A retry in the same session makes the same one.
//
// A shell command's description becomes the reason: it does not run, and a model
// words it anew each time. Its directory becomes an argument, so that approvers
// see it and an approval cannot be used in another. Monitor's command is a call of
// Bash, so that the rules on that hold for it.
func (e event) call() (gatepost.Call, json.RawMessage, error) {
	call := gatepost.Call{Tool: e.Tool, RunID: e.Session, Context: map[string]string{"cwd": e.Dir, "permission_mode": e.PermissionMode}}
	args, err := jsonarg.Clean(e.Input)
	if err != nil {
		return call, nil, fmt.Errorf("the tool's input %w", err)
	}
	if !e.isShell() && e.Tool != monitor {
		return call, args, nil
	}
	members := rpc.Members(args)
	call.Reason, members = members.Text("description"), members.With("description", nil)
	if !e.isShell() {
		// An edit that added a command would have met no rule on Bash.
		call.Schema = map[string]any{"type": "object", "not": map[string]any{"required": []string{"command"}}}
		return call, members.JSON(), nil
	}
	if e.Tool == monitor {
		call.Tool = bash
	}
	call.Schema = map[string]any{
		"type": "object", "required": []string{"command", "cwd"},
		"properties": map[string]any{"command": map[string]any{"type": "string"}, "cwd": map[string]any{"const": e.Dir}},
	}
	// If the input has a cwd of its own, this repeats the key, and the service refuses the call.
	return call, append(members, jsonarg.Field{Name: "cwd", Value: jsonarg.String(e.Dir)}).JSON(), nil
}

// input turns approved arguments back into the tool's input.
func (e event) input(approved json.RawMessage) (json.RawMessage, error) {
	if !e.isShell() && e.Tool != monitor {
		return approved, nil
	}
	members := rpc.Members(approved)
	if description := rpc.Members(e.Input).Get("description"); e.Tool == monitor && description != nil {
		members = members.With("description", description) // Monitor requires one
	}
	if !e.isShell() {
		return members.JSON(), nil
	}
	if dir := members.Get("cwd"); dir == nil || !jsonarg.Equal(dir, jsonarg.String(e.Dir)) {
		return nil, errors.New("it was approved for another directory, which a hook cannot change")
	}
	return members.With("cwd", nil).JSON(), nil
}

// transcriptLag bounds the wait for Claude Code, which writes its transcript a moment after it calls the hook.
const transcriptLag = 2 * time.Second

// entry is a line of Claude Code's transcript, which tells what an event does not.
type entry struct {
	Prompt string `json:"promptId"`
	// Source is "system" for a prompt that no person wrote, such as the news of a background command.
	Source  string `json:"promptSource"`
	Message struct {
		Content []block `json:"content"`
	} `json:"message"`
}

type block struct{ ID, Name string }

// entries returns the transcript's lines that hold a text, once it holds the id or has had time to.
func (e event) entries(text, id string) (found []entry) {
	var data []byte
	for deadline := time.Now().Add(transcriptLag); e.Transcript != "" && time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if data, _ = os.ReadFile(e.Transcript); bytes.Contains(data, []byte(id)) {
			break
		}
	}
	for line := range bytes.Lines(data) {
		if bytes.Contains(line, []byte(text)) {
			var parsed entry
			_ = json.Unmarshal(line, &parsed) // a member of another shape stays empty
			found = append(found, parsed)
		}
	}
	return found
}

// takesEdit reports whether the tool is known to run an edited input. Unless the
// matcher names Monitor, Claude Code presents that as Bash, and then ignores an
// edit. Only its transcript, which each of its events names, tells the two apart.
func (e event) takesEdit() bool {
	return e.Tool != bash || e.Transcript == "" || slices.ContainsFunc(e.entries(e.ToolUse, e.ToolUse), func(line entry) bool {
		return slices.Contains(line.Message.Content, block{e.ToolUse, bash})
	})
}

// userSpokeSince reports whether the user has written a prompt after an earlier
// one. Any new prompt counts, unless the transcript shows that all were the system's.
func (e event) userSpokeSince(earlier string) bool {
	if e.Prompt == earlier {
		return false
	}
	prompts := e.entries(`"promptSource"`, e.Prompt)
	since := prompts[slices.IndexFunc(prompts, func(p entry) bool { return p.Prompt == earlier })+1:]
	return len(since) == 0 || slices.ContainsFunc(since, func(p entry) bool { return p.Source != "system" })
}
