package gatepost

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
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
	return c.claim(ctx, id, claimant, attemptTime)
}

func (c *Client) claim(ctx context.Context, id, claimant string, timeout time.Duration) (*Claim, error) {
	body := map[string]string{"claimant": claimant}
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
