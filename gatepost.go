// Package gatepost holds an AI agent's risky tool calls until an allowed person
// approves them in Slack.
//
// This package runs the service inside a program of your own, whose functions
// can be tools: see [Func]. To gate the calls of an agent that runs elsewhere, use
// package github.com/gatepost-bot/gatepost/sdk/go.
package gatepost

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"reflect"
	"sync"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/schema"
	"github.com/gatepost-bot/gatepost/internal/base/version"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/config/environ"
	"github.com/gatepost-bot/gatepost/internal/server"
	"github.com/gatepost-bot/gatepost/internal/server/tracing"
	"github.com/gatepost-bot/gatepost/internal/tools"
)

// Options adjust Serve. The zero value is ready for use.
type Options struct {
	// Log defaults to slog.Default. It never receives an argument or a secret.
	Log *slog.Logger
	// Reload has the config file and the API keys read again whenever it delivers a signal.
	Reload <-chan os.Signal
	// Tools are the functions that the config's servers may name.
	Tools []Tool
}

// Serve runs one replica, as the environment and the config file describe it,
// until ctx ends. It then finishes what is under way and returns nil.
func Serve(ctx context.Context, options Options) error {
	log := cmp.Or(options.Log, slog.Default())
	functions, err := functionsOf(options.Tools)
	if err != nil {
		return err
	}
	env, envErr := environ.LoadEnv()
	load := func() (*config.File, error) {
		file, err := config.LoadCurrent(env.ConfigPath)
		if err != nil {
			return nil, err
		}
		return file, file.Bind(functions)
	}
	file, fileErr := load()
	if err := errors.Join(envErr, fileErr); err != nil {
		return err
	}
	tracer := newTracer(log)
	if tracer != nil {
		defer tracer.Close()
	}
	listener, err := net.Listen("tcp", env.Listen)
	if err != nil {
		return fmt.Errorf("%w; set GATEPOST_LISTEN to a free address", err)
	}
	replica, err := server.New(ctx, server.Options{Env: env, Config: file, Functions: functions, Log: log, Tracer: tracer})
	if err != nil {
		return errors.Join(err, listener.Close())
	}

	var reloading sync.WaitGroup
	defer reloading.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	reloading.Go(func() {
		for {
			select {
			case <-options.Reload:
				replica.Reload(ctx, load)
			case <-ctx.Done():
				return
			}
		}
	})
	log.Info("serving", "address", listener.Addr().String(), "socket_mode", env.SlackAppToken != "", "tracing", tracer != nil, "version", version.String())
	return replica.Run(ctx, listener, replica.Handler())
}

// newTracer returns nil where tracing is off. A platform may set OTEL_ variables
// for all of its programs, so those that do not fit are no reason to stop.
func newTracer(log *slog.Logger) (tracer *tracing.Tracer) {
	lookup, err := environ.Environment()
	if err == nil {
		tracer, err = tracing.New(lookup, log)
	}
	if err != nil {
		log.Warn("tracing is off", "error", err)
	}
	return tracer
}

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
