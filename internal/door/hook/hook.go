// Package hook is Gatepost as a hook of a coding agent: before a tool runs it
// asks and waits, and afterwards it reports. Each agent has a file that
// translates its events, its tools and the hook's answers.
//
// An agent runs the tool when a hook times out, and most do when it crashes. So
// every failure here ends in an explicit deny, well before that timeout.
package hook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/config/environ"
	"github.com/gatepost-bot/gatepost/internal/door/citoken"
	gatepost "github.com/gatepost-bot/gatepost/sdk/go"
)

// grace is the time, beyond the wait for a person, for talking to the service.
const grace = 8 * time.Second

// Options are one invocation of the hook.
type Options struct {
	Agent *Agent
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

	var understood atomic.Pointer[event]
	answer, err := failClosed(ctx, func() (answer, error) {
		e, err := o.Agent.readEvent(o.Stdin)
		if err != nil {
			return answer{}, err
		}
		understood.Store(&e)
		h, err := newHook(o.Agent, e, o.Lookup)
		if err != nil {
			return answer{}, err
		}
		if e.after() {
			return h.report(ctx)
		}
		return h.decide(ctx, deadline)
	})
	switch e := understood.Load(); {
	case err == nil:
		return o.write(answer)
	case e == nil:
		return Block(err, o.Stdout, o.Stderr)
	case e.after():
		fmt.Fprintln(o.Stderr, "Gatepost could not record how the call ended:", err)
		return 1
	default:
		return o.write(failure(err))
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

func newHook(agent *Agent, e event, lookup func(string) (string, bool)) (*hook, error) {
	client, err := connect(lookup)
	if err != nil {
		return nil, err
	}
	notes, err := openNotes(agent.Name)
	return &hook{event: e, client: client, notes: notes}, err
}

func connect(lookup func(string) (string, bool)) (*gatepost.Client, error) {
	settings, err := environ.LoadClient(lookup)
	if err != nil {
		return nil, err
	}
	// There is no default, because the agent could listen at it.
	if settings.URL == "" {
		return nil, errors.New("GATEPOST_URL is not set; set it in the agent's environment, as the hook reads no .env")
	}
	return gatepost.New(gatepost.Options{
		URL: settings.URL, APIKey: settings.APIKey, Requester: settings.Requester,
		HTTPClient: &http.Client{Transport: citoken.Transport(settings, http.DefaultTransport)},
	})
}

// blocking is the one exit status at which no agent runs the tool.
const blocking = 2

// answer is what the hook tells the agent. The zero value has no opinion,
// which leaves the call to the agent's own permissions.
type answer struct {
	// decision is "allow", "deny" or empty.
	decision, reason string
	// input replaces the tool's input.
	input json.RawMessage
	// context is for the model, which does not see the reason of an allow.
	context string
}

func deny(reason string) answer { return answer{decision: "deny", reason: reason} }

const cannotCheck = "The call did not run, because Gatepost could not check it."

func failure(err error) answer {
	return deny(cannotCheck + " Nobody refused it. Tell the user: " + strings.TrimPrefix(err.Error(), "gatepost: "))
}

// write prints the answer, and returns the status to exit with.
func (o Options) write(a answer) int {
	encoded, err := jsonarg.Marshal(o.Agent.output(a))
	if err == nil {
		_, err = fmt.Fprintf(o.Stdout, "%s\n", encoded)
	}
	if err != nil {
		fmt.Fprintln(o.Stderr, failure(err).reason)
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
		"hookSpecificOutput": permissionOf(denial),
		// Gemini CLI ignores the exit status if there is any JSON.
		"decision": "block", "reason": denial.reason,
		// Copilot CLI and Cline have words of their own.
		"permissionDecision": "deny", "permissionDecisionReason": denial.reason, "cancel": true, "errorMessage": denial.reason,
	})
	fmt.Fprintln(stderr, denial.reason)
	return blocking
}
