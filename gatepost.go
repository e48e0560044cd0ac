// Package gatepost holds an AI agent's risky tool calls until an allowed person
// approves them in Slack.
//
// This package runs the service inside a program of your own, whose functions
// can be tools: see [Func]. To gate the calls of an agent that runs elsewhere, use
// package github.com/gatepost-bot/gatepost/sdk/go.
package gatepost

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"sync"

	"github.com/gatepost-bot/gatepost/internal/base/version"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/server"
	"github.com/gatepost-bot/gatepost/internal/server/tracing"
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
	env, envErr := config.LoadEnv()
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
	lookup, err := config.Environment()
	if err == nil {
		tracer, err = tracing.New(lookup, log)
	}
	if err != nil {
		log.Warn("tracing is off", "error", err)
	}
	return tracer
}
