package gate

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/traceparent"
	"github.com/gatepost-bot/gatepost/internal/door/httpapi"
)

const maxAnswer = 16 << 20

// Remote is the service behind its HTTP API. It is not built on sdk/go, whose
// retries would outlast a caller: here each method is one attempt.
type Remote struct {
	URL, APIKey, Requester string
	// RunID keeps apart the requests of gateways that share a key.
	RunID string
}

func (r Remote) ask(ctx context.Context, call Call, claimant string, except []string) (snapshot, error) {
	return r.request(ctx, "", struct {
		Call
		Requester string   `json:"requester,omitempty"`
		RunID     string   `json:"run_id"`
		Claimant  string   `json:"claimant"`
		Rejoin    bool     `json:"rejoin"`
		Except    []string `json:"except,omitempty"`
	}{call, r.Requester, r.RunID, claimant, true, except})
}

func (r Remote) wait(ctx context.Context, id string, limit time.Duration) (snapshot, error) {
	return r.request(ctx, fmt.Sprintf("/%s?wait=%dms", id, limit.Milliseconds()), nil)
}

func (r Remote) setWaiting(ctx context.Context, id string, waiting bool) (snapshot, error) {
	return r.request(ctx, "/"+id+"/waiting", map[string]bool{"waiting": waiting})
}

func (r Remote) claim(ctx context.Context, id, claimant string) (*httpapi.ClaimView, error) {
	return send(ctx, r, "/"+id+"/claim", map[string]string{"claimant": claimant}, validClaim)
}

func (r Remote) report(ctx context.Context, id, claimant string, ok bool, output json.RawMessage) error {
	_, err := r.request(ctx, "/"+id+"/result", map[string]any{"claimant": claimant, "ok": ok, "output": output})
	return err
}

func (r Remote) abandon(ctx context.Context, id, claimant, _ string) error {
	_, err := r.request(ctx, "/"+id+"/abandon", map[string]string{"claimant": claimant})
	return err
}

func (r Remote) ack(ctx context.Context, id string) error {
	_, err := r.request(ctx, "/"+id+"/ack", struct{}{})
	return err
}

// request is send for the routes that answer with a request.
func (r Remote) request(ctx context.Context, path string, body any) (snapshot, error) {
	return send(ctx, r, path, body, func(t snapshot) bool {
		return t.ID != "" && t.Status != "" && (t.Claim == nil || validClaim(t.Claim))
	})
}

func validClaim(c *httpapi.ClaimView) bool {
	return c != nil && bytes.HasPrefix(c.Args, []byte("{")) && orZero(c.LeaseSeconds) > 0
}

// send makes one attempt: a GET if body is nil. It follows no redirect, which
// could carry the key and the arguments to another host. Any server can say
// 200, so the answer must be valid as well.
func send[T any](ctx context.Context, r Remote, path string, body any, valid func(T) bool) (none T, err error) {
	method, encoded := http.MethodGet, []byte(nil)
	if body != nil {
		method = http.MethodPost
		if encoded, err = jsonarg.Marshal(body); err != nil {
			return none, err
		}
	}
	req, err := http.NewRequestWithContext(ctx, method, r.URL+"/v1/requests"+path, bytes.NewReader(encoded))
	if err != nil {
		return none, err
	}
	req.Header.Set("Authorization", "Bearer "+r.APIKey)
	req.Header.Set("Content-Type", "application/json")
	traceparent.ToHeader(ctx, req.Header)
	response, err := http.DefaultTransport.RoundTrip(req)
	if err != nil {
		return none, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	if err != nil {
		return none, err
	}
	var value T
	var problem struct{ Code, Detail string }
	switch ok := response.StatusCode/100 == 2; {
	case ok && json.Unmarshal(answer, &value) == nil && valid(value):
		return value, nil
	case !ok && json.Unmarshal(answer, &problem) == nil && problem.Code != "" && problem.Detail != "":
		return none, &request.Error{Code: request.Code(problem.Code), Message: problem.Detail}
	default:
		return none, errors.New("the answer is not Gatepost's; check GATEPOST_URL and any proxy")
	}
}
