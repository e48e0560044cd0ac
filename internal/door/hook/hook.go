// Package hook is Gatepost as a hook of Claude Code: before a tool runs it
// asks and waits, and afterwards it reports.
//
// Claude Code runs the tool when a hook crashes, times out or exits with 1. So
// every failure here ends in an explicit deny, well before that timeout.
package hook

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/project"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/door/citoken"
	"github.com/gatepost-bot/gatepost/internal/tools/rpc"
	gatepost "github.com/gatepost-bot/gatepost/sdk/go"
)

// grace is the time, beyond the wait for a person, for talking to the service.
const grace = 8 * time.Second

// Options are one invocation of the hook.
type Options struct {
	// Wait bounds the wait for a person.
	Wait time.Duration
	// Lookup reads the real environment. It must not read .env, which lies in
	// the project, where the agent could point the hook at a service of its own.
	Lookup         func(string) (string, bool)
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Run handles one event, and returns the status to exit with.
func Run(ctx context.Context, o Options) int {
	deadline := time.Now().Add(o.Wait)
	ctx, cancel := context.WithDeadline(ctx, deadline.Add(grace))
	defer cancel()

	var name atomic.Value // set once the event is understood
	answer, err := failClosed(ctx, func() (answer, error) {
		e, err := readEvent(o.Stdin)
		if err != nil {
			return answer{}, err
		}
		name.Store(e.Name)
		h, err := newHook(e, o.Lookup)
		if err != nil {
			return answer{}, err
		}
		if e.Name == beforeTool {
			return h.decide(ctx, deadline)
		}
		return answer{}, h.report(ctx)
	})
	switch name := name.Load(); {
	case err == nil:
		return answer.write(o.Stdout, o.Stderr)
	case name == beforeTool:
		return failure(err).write(o.Stdout, o.Stderr)
	case name == afterSuccess, name == afterFailure:
		fmt.Fprintln(o.Stderr, "Gatepost could not record how the call ended:", err)
		return 1
	default:
		return Block(err, o.Stdout, o.Stderr)
	}
}

// failClosed turns a panic in work into an error, and so too work that outlasts ctx, as a read of stdin can.
func failClosed(ctx context.Context, work func() (answer, error)) (answer, error) {
	type result struct {
		answer answer
		err    error
	}
	done := make(chan result, 1)
	go func() {
		defer func() {
			if cause := recover(); cause != nil {
				done <- result{err: fmt.Errorf("the hook panicked with a %T", cause)}
			}
		}()
		answer, err := work()
		done <- result{answer, err}
	}()
	var r result
	select {
	case r = <-done:
	case <-ctx.Done():
		select {
		case r = <-done: // it knows better what it was waiting for
		case <-time.After(500 * time.Millisecond):
			r.err = fmt.Errorf("the hook did not finish: %w", ctx.Err())
		}
	}
	return r.answer, r.err
}

// hook is one event, and what it takes to handle it.
type hook struct {
	event
	client *gatepost.Client
	notes  notes
}

func newHook(e event, lookup func(string) (string, bool)) (*hook, error) {
	settings, err := config.LoadClient(lookup)
	if err != nil {
		return nil, err
	}
	// There is no default, because the agent could listen at it.
	if settings.URL == "" {
		return nil, errors.New("GATEPOST_URL is not set; set it in Claude Code's environment, as the hook reads no .env")
	}
	client, err := gatepost.New(gatepost.Options{
		URL: settings.URL, APIKey: settings.APIKey, Requester: settings.Requester,
		HTTPClient: &http.Client{Transport: citoken.Transport(settings, http.DefaultTransport)},
	})
	if err != nil {
		return nil, err
	}
	notes, err := openNotes()
	return &hook{event: e, client: client, notes: notes}, err
}

// blocking is the one exit status at which Claude Code does not run the tool.
const blocking = 2

// answer is the output of a PreToolUse hook. The zero value has no opinion,
// which leaves the call to Claude Code's own permissions.
type answer struct {
	Event    string          `json:"hookEventName"`
	Decision string          `json:"permissionDecision"`
	Reason   string          `json:"permissionDecisionReason"`
	Input    json.RawMessage `json:"updatedInput,omitempty"`
	// Context is for the model, which does not see the reason of an allow.
	Context string `json:"additionalContext,omitempty"`
}

func deny(reason string) answer { return answer{Event: beforeTool, Decision: "deny", Reason: reason} }

func failure(err error) answer {
	return deny("The call did not run, because Gatepost could not check it. Nobody refused it. Tell the user: " +
		strings.TrimPrefix(err.Error(), "gatepost: "))
}

// write prints the answer, and returns the status to exit with.
func (a answer) write(stdout, stderr io.Writer) int {
	output := map[string]answer{}
	if a.Decision != "" {
		output["hookSpecificOutput"] = a
	}
	encoded, err := jsonarg.Marshal(output)
	if err == nil {
		_, err = fmt.Fprintf(stdout, "%s\n", encoded)
	}
	if err != nil {
		fmt.Fprintln(stderr, failure(err).Reason)
		return blocking
	}
	return 0
}

// Block denies for a reason that arose before the event was understood, such as
// a bad flag, and returns the status to exit with. Other agents copy or read
// Claude Code's settings, so it refuses in each way that one of them heeds.
func Block(cause error, stdout, stderr io.Writer) int {
	denial := failure(cause)
	_ = json.NewEncoder(stdout).Encode(map[string]any{
		"hookSpecificOutput": denial,
		// Gemini CLI ignores the exit status if there is any JSON.
		"decision": "block", "reason": denial.Reason,
		// Copilot CLI and Cline have words of their own.
		"permissionDecision": "deny", "permissionDecisionReason": denial.Reason, "cancel": true, "errorMessage": denial.Reason,
	})
	fmt.Fprintln(stderr, denial.Reason)
	return blocking
}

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
	call := gatepost.Call{Tool: e.Tool, RunID: e.Session, Context: map[string]string{
		"cwd": e.Dir, "project": project.Root(e.Dir, os.Getenv("CLAUDE_PROJECT_DIR")), "permission_mode": e.PermissionMode,
	}}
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
