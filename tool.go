package gatepost

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/schema"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/tools"
)

// ErrOutcomeUnknown is what a tool returns, or wraps, when it cannot tell
// whether it took effect. The request then waits for a person to settle it.
var ErrOutcomeUnknown = tools.ErrUnknown

// Tool is a Go function that agents may call through the gate. Make one with
// [Func], pass it in [Options], and name it under a server's `functions` in the config.
type Tool struct {
	function *config.Function
	err      error
}

// Func makes a tool of a function, which may be called concurrently.
//
// In is a struct, from which the tool's schema is derived: a field is required
// unless its json tag says omitempty or omitzero, and its jsonschema tag
// describes it. An In that has no schema is reported by [Serve]. The agent is
// given Out as JSON, or as it is if it is a string.
//
// An error means that the call failed, and the agent reads its text. The outcome
// is unknown instead if run panics or outlasts the server's timeout, or if the
// error is [ErrOutcomeUnknown], a time-out or a broken connection.
func Func[In, Out any](name, description string, run func(context.Context, In) (Out, error)) Tool {
	derived, err := schema.For(reflect.TypeFor[In]())
	if run == nil {
		err = errors.New("its function is nil")
	}
	call := func(ctx context.Context, args json.RawMessage) (string, error) {
		var in In
		decoder := json.NewDecoder(bytes.NewReader(args))
		decoder.UseNumber()
		if err := decoder.Decode(&in); err != nil {
			return "", fmt.Errorf("the tool never ran, as it cannot read its arguments: %s", err.Error())
		}
		out, err := run(ctx, in)
		if err != nil {
			return "", err
		}
		return textOf(out), nil
	}
	return Tool{&config.Function{Name: name, Description: description, Schema: derived, Run: call}, err}
}

// IdempotencyKey returns the key of the call that a tool was given ctx for, and
// "" for any other context. It stays the same when the call is run again, so
// pass it on to whatever must not happen twice.
func IdempotencyKey(ctx context.Context) string { return tools.IdempotencyKey(ctx) }

// textOf cannot fail, since the call has taken effect.
func textOf(out any) string {
	if text, ok := out.(string); ok {
		return text
	}
	encoded, err := jsonarg.Marshal(out)
	if err != nil {
		return fmt.Sprintf("[The result, a %T, cannot be written as JSON and is left out]", out)
	}
	return string(encoded)
}

func functionsOf(all []Tool) (map[string]*config.Function, error) {
	functions := map[string]*config.Function{}
	for i, tool := range all {
		switch {
		case tool.function == nil:
			return nil, fmt.Errorf("the tool at index %d is empty; make it with gatepost.Func", i)
		case tool.err != nil:
			return nil, fmt.Errorf("the tool %q: %w", tool.function.Name, tool.err)
		case functions[tool.function.Name] != nil:
			return nil, fmt.Errorf("two tools are named %q; rename one", tool.function.Name)
		}
		functions[tool.function.Name] = tool.function
	}
	return functions, nil
}
