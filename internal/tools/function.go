package tools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"path"
	"runtime"
	"strings"

	"github.com/gatepost-bot/gatepost/internal/config"
)

// ErrUnknown is how a function says that it cannot tell whether it took effect.
var ErrUnknown = errors.New("the call may or may not have taken effect")

type idempotencyKey struct{}

// IdempotencyKey returns the key of the call that a function was given ctx for.
func IdempotencyKey(ctx context.Context) string {
	key, _ := ctx.Value(idempotencyKey{}).(string)
	return key
}

// callFunction returns when ctx ends, even if the function ignores it.
func callFunction(ctx context.Context, function *config.Function, args json.RawMessage, key string) Result {
	ended := make(chan Result, 1)
	go func() {
		result := Result{Unknown, "The function ended without returning."}
		defer func() {
			// The panic's value and its stack can both hold arguments.
			if recover() != nil {
				result.Text = "The function panicked at " + panicSite() + "."
			}
			ended <- result
		}()
		result = returned(function.Run(context.WithValue(ctx, idempotencyKey{}, key), args))
	}()
	select {
	case result := <-ended:
		if result.Outcome == Failed && ctx.Err() != nil {
			return cutShort(ctx).result() // the error may only say that ctx ended
		}
		return result
	case <-ctx.Done():
		return cutShort(ctx).result()
	}
}

func returned(text string, err error) Result {
	switch {
	case err == nil:
		return Result{Succeeded, text}
	case errors.Is(err, ErrUnknown):
		return Result{Unknown, "The function cannot tell whether it took effect."}
	case answerLost(err):
		return Result{Unknown, "The function timed out or lost a connection, which does not say whether it took effect."}
	default:
		return Result{Failed, err.Error()}
	}
}

// answerLost reports whether an error is of a kind that leaves open what the other side did.
func answerLost(err error) bool {
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		return failure.Op != "dial"
	}
	if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() {
		return true
	}
	return errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) ||
		errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

// panicSite is the file and line of the panic that its caller is recovering from.
func panicSite() string {
	callers := make([]uintptr, 16)
	const ownFrames = 3 // Callers, this function, and the deferred one
	frames := runtime.CallersFrames(callers[:runtime.Callers(ownFrames, callers)])
	for {
		frame, more := frames.Next()
		if !more || !strings.HasPrefix(strings.TrimPrefix(frame.Function, "internal/"), "runtime") {
			return fmt.Sprintf("%s:%d", path.Base(frame.File), frame.Line)
		}
	}
}
