package gatepost

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// Claim permits one execution of a call.
type Claim struct {
	// Args are the arguments to run, with any edit.
	Args json.RawMessage
	// IdempotencyKey is for the tool. It is the same in every execution of a request.
	IdempotencyKey string
	// Deadline is when the lease ends unless it is renewed, by this machine's clock.
	Deadline time.Time

	lease time.Duration
}

// Claim takes an approved request for one execution, or renews that execution's
// lease. claimant must be random for each execution, as from [crypto/rand.Text].
// Run the tool only after Claim succeeds, and only with the claim's Args.
func (c *Client) Claim(ctx context.Context, id, claimant string) (*Claim, error) {
	return c.claim(ctx, id, claimBody{Claimant: claimant}, attemptTime)
}

type claimBody struct {
	Claimant    string       `json:"claimant"`
	Attachments []Attachment `json:"attachments,omitempty"`
}

func (c *Client) claim(ctx context.Context, id string, body claimBody, timeout time.Duration) (*Claim, error) {
	var answer claimAnswer
	sent, err := c.send(ctx, message{method: http.MethodPost, path: requestPath(id) + "/claim", body: body, timeout: timeout}, &answer)
	if err != nil {
		return nil, err
	}
	return answer.since(sent), nil
}

type claimAnswer struct {
	Args           json.RawMessage `json:"args"`
	IdempotencyKey string          `json:"idempotency_key"`
	LeaseSeconds   float64         `json:"lease_seconds"`
}

func (a *claimAnswer) valid() bool {
	return len(a.Args) > 0 && a.Args[0] == '{' && a.IdempotencyKey != "" && a.LeaseSeconds > 0
}

// since counts the lease from when it was asked for, less a hundredth for clocks
// that round or drift, so that it ends here before it does at the service.
func (a *claimAnswer) since(sent time.Time) *Claim {
	if a == nil {
		return nil
	}
	lease := time.Duration(a.LeaseSeconds * float64(time.Second))
	return &Claim{Args: a.Args, IdempotencyKey: a.IdempotencyKey, Deadline: sent.Add(lease - lease/100), lease: lease}
}

// Report records how claimant's execution ended. An output that does not encode
// as JSON, or that the service will not keep, is replaced by a note that says so.
func (c *Client) Report(ctx context.Context, id, claimant string, ok bool, output any) (*Request, error) {
	return c.report(ctx, id, claimant, ok, output, false)
}

func (c *Client) report(ctx context.Context, id, claimant string, ok bool, output any, minimal bool) (*Request, error) {
	report := func(output any) (*Request, error) {
		body := map[string]any{"claimant": claimant, "ok": ok, "output": output}
		return c.request(ctx, message{method: http.MethodPost, path: requestPath(id) + "/result", body: body, minimal: minimal})
	}
	encoded, err := encodeOutput(output)
	if err != nil {
		return report(omitted{Why: fmt.Sprintf("The output %v.", err)})
	}
	r, err := report(encoded)
	if refusal := apiError(err); refusal.StatusCode == http.StatusBadRequest || refusal.StatusCode == http.StatusRequestEntityTooLarge {
		return report(omitted{Why: refusal.Detail})
	}
	return r, err
}

// Abandon says that claimant's execution cannot tell how the call ended. The
// request becomes [Unknown] at once, and a person is asked.
func (c *Client) Abandon(ctx context.Context, id, claimant string) (*Request, error) {
	body := map[string]string{"claimant": claimant}
	return c.request(ctx, message{method: http.MethodPost, path: requestPath(id) + "/abandon", body: body})
}

// omitted is stored in place of an output.
type omitted struct {
	Why string `json:"gatepost_omitted"`
}

const maxOutput = 1 << 20

// encodeOutput survives a MarshalJSON that panics, since the call has run and must be reported.
func encodeOutput(output any) (encoded json.RawMessage, err error) {
	defer func() {
		if recover() != nil || err != nil {
			err = fmt.Errorf("is a %T that does not encode as JSON", output)
		} else if len(encoded) > maxOutput {
			err = errors.New("is larger than 1 MiB")
		}
	}()
	return encode(output)
}

// Release is [Client.Claim] for a caller that ends before the tool runs, and so
// cannot renew a lease. It returns the arguments to run. [Client.Report] may follow.
func (c *Client) Release(ctx context.Context, id, claimant string) (json.RawMessage, error) {
	body := map[string]any{"claimant": claimant, "release": true}
	var answer releaseAnswer
	if _, err := c.send(ctx, message{method: http.MethodPost, path: requestPath(id) + "/claim", body: body}, &answer); err != nil {
		return nil, err
	}
	return answer.Args, nil
}

type releaseAnswer claimAnswer

func (a *releaseAnswer) valid() bool {
	return len(a.Args) > 0 && a.Args[0] == '{' && a.IdempotencyKey != ""
}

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

	e := &execution{client: c, call: call, claimant: rand.Text()}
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

// How long these steps may outlast the caller's context.
const (
	withdrawTime = 3 * time.Second
	reportTime   = time.Minute
)

// execution is one call of Do, from its ask to its report.
type execution struct {
	client   *Client
	call     Call
	claimant string
	// request is the latest that was seen, and announced is what OnChange last heard of it.
	request   *Request
	announced Request
}

// failure is the output of an execution that failed.
type failure struct {
	Error string `json:"error"`
}

// see keeps the latest request, and calls OnChange if it has changed.
func (e *execution) see(r *Request) {
	e.request = r
	last := &e.announced
	changed := r.Status != last.Status || r.Revision != last.Revision || r.Permalink != last.Permalink || r.DeliveryError != last.DeliveryError ||
		len(r.Comments) != len(last.Comments)
	if changed && e.call.OnChange != nil {
		e.announced = *r
		e.call.OnChange(new(*r))
	}
}

// obtain asks, waits and claims. With neither claim nor error, e.request says why not.
func (e *execution) obtain(ctx context.Context, args json.RawMessage) (claim *Claim, err error) {
	e.request, claim, err = e.client.ask(ctx, askBody{Call: e.call, Args: args, Claimant: e.claimant})
	for r := e.request; err == nil && claim == nil; {
		switch e.see(r); r.Status {
		case Pending:
			r, err = e.await(ctx, r.ID)
		case Approved:
			claim, err = e.claim(ctx, r.ID)
			if refusal := apiError(err); refusal.StatusCode == http.StatusConflict && ctx.Err() == nil {
				e.claimant = rand.Text() // the old one may have held a lease that it never heard of
				r, err = e.client.Get(ctx, r.ID)
			}
		default:
			return nil, nil
		}
	}
	if err != nil && e.request != nil && e.call.Key == "" {
		// People are spared a decision that nobody could ever use.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), withdrawTime)
		defer cancel()
		_, _ = e.client.Cancel(ctx, e.request.ID) // failing that, it expires
	}
	return claim, err
}

// recheckedFor is how long a claim goes on offering what Recheck gave, as through a freeze or an outage.
const recheckedFor = 20 * time.Second

// claim takes an approved request, with its pinned attachments as they are now.
func (e *execution) claim(ctx context.Context, id string) (*Claim, error) {
	if e.call.Recheck == nil {
		return e.client.Claim(ctx, id, e.claimant)
	}
	for {
		attachments, err := e.call.Recheck(ctx)
		if err != nil {
			return nil, err
		}
		fresh, cancel := context.WithTimeout(ctx, recheckedFor)
		claim, err := e.client.claim(fresh, id, claimBody{e.claimant, attachments}, attemptTime)
		stale := err != nil && fresh.Err() != nil && ctx.Err() == nil
		if cancel(); !stale {
			return claim, err
		}
	}
}

// run calls the tool under a live lease, and reports how it ended.
func (e *execution) run(ctx context.Context, claim *Claim, tool func(context.Context) (any, error)) error {
	leased, release := e.hold(ctx, claim)
	defer release()

	// Not recovering lets a panic go on with its own stack.
	returned := false
	defer func() {
		if !returned {
			e.report(ctx, false, failure{Error: "The function panicked."})
		}
	}()
	output, err := e.attempt(leased, claim, tool)
	returned = true

	switch {
	case err == nil:
		e.report(ctx, true, output)
	case errors.Is(err, ErrUnknown):
		e.abandon(ctx)
	default:
		e.report(ctx, false, failure{Error: err.Error()})
	}
	return err
}

func (e *execution) attempt(leased *lease, claim *Claim, tool func(context.Context) (any, error)) (any, error) {
	e.see(e.request)
	if err := leased.check(); err != nil {
		return nil, fmt.Errorf("gatepost: %s did not run: %w", e.call.Tool, err)
	}
	output, err := tool(context.WithValue(leased.ctx, idempotencyKey{}, claim.IdempotencyKey))
	if err != nil && leased.lost() && !errors.Is(err, ErrUnknown) {
		// We interrupted it, so its error does not say that nothing happened.
		err = fmt.Errorf("gatepost: %s: %w (%w: %w)", e.call.Tool, ErrUnknown, errLeaseLost, err)
	}
	return output, err
}

func (e *execution) report(ctx context.Context, ok bool, output any) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), reportTime)
	defer cancel()
	if _, err := e.client.report(ctx, e.request.ID, e.claimant, ok, output, true); err != nil {
		slog.WarnContext(ctx, "gatepost did not take a call's result, so a person settles it", "request", e.request.ID, "ok", ok, "error", err)
		e.abandon(ctx)
	}
}

// abandon has a person asked now, and not only when the lease ends.
func (e *execution) abandon(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), withdrawTime)
	defer cancel()
	_, _ = e.client.Abandon(ctx, e.request.ID, e.claimant) // failing that, the lease ends
}

var errLeaseLost = errors.New("the lease on the call was lost")

// lease is a claim that is being kept alive.
type lease struct {
	// ctx ends with the caller's, or when the lease is lost.
	ctx    context.Context
	latest atomic.Pointer[Claim]
}

// hold renews a claim until release is called. It goes on after ctx ends,
// because the function may still be running.
func (e *execution) hold(ctx context.Context, claim *Claim) (l *lease, release func()) {
	leased, end := context.WithCancelCause(ctx)
	l = &lease{ctx: leased}
	l.latest.Store(claim)

	renewing, stop := context.WithCancel(context.WithoutCancel(ctx))
	id, claimant := e.request.ID, e.claimant
	var renewer sync.WaitGroup
	renewer.Go(func() {
		defer end(errLeaseLost)
		for err := error(nil); err == nil; {
			err = l.renew(renewing, e.client, id, claimant)
		}
	})
	return l, func() {
		end(nil)
		stop()
		renewer.Wait()
	}
}

// renew waits until a renewal is due, and makes it. An error means that the lease is lost.
func (l *lease) renew(ctx context.Context, c *Client, id, claimant string) error {
	claim := l.latest.Load()
	ctx, cancel := context.WithDeadline(ctx, claim.Deadline)
	defer cancel()
	// A third of the lease passes first, which leaves time for two slow attempts.
	third := claim.lease / 3
	if err := sleep(ctx, time.Until(claim.Deadline)-2*third); err != nil {
		return err
	}
	for {
		renewed, err := c.claim(ctx, id, claimBody{Claimant: claimant}, min(third, attemptTime))
		if err == nil {
			l.latest.Store(renewed)
			return nil
		}
		// Only the service's word or the clock ends a lease; a proxy's error does not.
		if apiError(err).RequestStatus != "" || sleep(ctx, third/4) != nil {
			return err
		}
	}
}

func (l *lease) lost() bool { return errors.Is(context.Cause(l.ctx), errLeaseLost) }

// check says why the function must not start. It reads the clock itself, since
// a claim can arrive after its lease has ended.
func (l *lease) check() error {
	if l.lost() || !time.Now().Before(l.latest.Load().Deadline) {
		return errLeaseLost
	}
	return l.ctx.Err()
}
