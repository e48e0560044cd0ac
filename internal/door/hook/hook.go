// Package hook is Gatepost as a hook of Claude Code: before a tool runs it
// asks and waits, and afterwards it reports.
//
// Claude Code runs the tool when a hook crashes, times out or exits with 1. So
// every failure here ends in an explicit deny, well before that timeout.
package hook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/config"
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
	client, err := gatepost.New(gatepost.Options{URL: settings.URL, APIKey: settings.APIKey, Requester: settings.Requester})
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
