package gatepost

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
)

// Do asks whether a call may run, waits for the decision, runs fn at most once
// and reports how it ended. It returns what fn returned, or else the reason why
// fn did not run: a [StatusError] if that is the request's status.
//
// fn receives the arguments that were approved, which a person may have edited.
// They are always decoded afresh from JSON, so what approvers could not see does
// not reach fn, and a number in an interface value is a [json.Number]. If an A
// cannot hold them exactly, fn does not run and the request fails.
//
// fn's context carries the [IdempotencyKey]. It ends with ctx, or when the lease
// on the call is lost. An error or a panic in fn is reported as a failure. If fn
// cannot tell whether it took effect, as after a timeout, it should return an
// error that wraps [ErrUnknown]: then the request becomes [Unknown], and a person
// is asked. Any error after a lost lease is treated the same way.
//
// Reporting outlasts ctx by up to a minute. If even that fails, Do logs a
// warning with [log/slog] and still returns what fn returned, since an error
// would invite a second call.
//
// If call.Key has already finished, Do returns its stored result and does not run
// fn. If ctx ends before the decision, a request with a key stays open for a
// later Do, and one without is withdrawn.
func Do[A, R any](ctx context.Context, c *Client, call Call, args A, fn func(context.Context, A) (R, error)) (R, error) {
	var result R
	proposed, err := encodeArgs(&args)
	if err != nil {
		return result, err
	}
	// Nobody should be asked to approve what could never run.
	approved, err := decodeArgs[A](proposed)
	if err != nil {
		return result, fmt.Errorf("gatepost: a %T does not survive encoding as JSON: %w", args, err)
	}

	e := &execution{client: c, call: call}
	claim, err := e.obtain(ctx, proposed)
	if err != nil {
		return result, err
	}
	if claim == nil {
		return stored[R](e.request)
	}
	err = e.run(ctx, claim, func(ctx context.Context) (any, error) {
		var err error
		if !bytes.Equal(claim.Args, proposed) {
			if approved, err = decodeArgs[A](claim.Args); err != nil {
				return nil, fmt.Errorf("gatepost: %s did not run, because the approved arguments do not fit a %T: %w", call.Tool, args, err)
			}
		}
		result, err = fn(ctx, approved)
		return &result, err
	})
	return result, err
}

// stored is the outcome of a request that is not ours to run.
func stored[R any](r *Request) (result R, err error) {
	if r.Status != Succeeded || r.Result == nil || r.Result.SettledBy != "" {
		return result, statusError(r)
	}
	var note omitted
	if json.Unmarshal(r.Result.Output, &note) == nil && note.Why != "" {
		return result, statusError(r)
	}
	if err := decoder(r.Result.Output).Decode(&result); err != nil {
		return *new(R), errors.Join(statusError(r), err)
	}
	return result, nil
}

type idempotencyKey struct{}

// IdempotencyKey returns, inside a function that [Do] runs, a key that is the
// same in every execution of the request. Pass it to any API that takes one.
// Elsewhere it returns "".
func IdempotencyKey(ctx context.Context) string {
	key, _ := ctx.Value(idempotencyKey{}).(string)
	return key
}
