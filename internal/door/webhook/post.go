package webhook

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/door/httpapi"
)

const (
	attemptTime = 15 * time.Second
	// maxDrained is how much of an answer is read, so that its connection can be used again.
	maxDrained = 4 << 10
)

func newClient() *http.Client {
	return &http.Client{
		Timeout: attemptTime,
		// A redirect would carry the arguments to an address that the config does not name.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

type payload struct {
	Type      string    `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	Data      any       `json:"data"`
}

// post makes one attempt. Its error never holds the address, whose path may be a secret.
func (s *Sender) post(ctx context.Context, endpoint *config.Webhook, r *approvals.Request) error {
	request, err := signed(ctx, endpoint, r, s.Now())
	if err != nil {
		return withoutURL(err)
	}
	response, err := s.client.Do(request)
	if err != nil {
		return withoutURL(err)
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, maxDrained)
	if response.StatusCode/100 == 2 {
		return nil
	}
	return refusal{status: response.StatusCode, retryAfter: retryAfter(response.Header.Get("Retry-After"), s.Now())}
}

func signed(ctx context.Context, endpoint *config.Webhook, r *approvals.Request, now time.Time) (*http.Request, error) {
	body, err := jsonarg.Marshal(payload{Type: "request." + r.Callback.Type, Timestamp: r.Callback.At.UTC(), Data: httpapi.View(r)})
	if err != nil {
		return nil, err
	}
	signer, err := standardwebhooks.NewWebhookRaw(endpoint.Key)
	if err != nil {
		return nil, err
	}
	id := fmt.Sprintf("%s_%d", r.ID, r.Callback.Seq)
	signature, err := signer.Sign(id, now, body)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint.URL, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "gatepost")
	request.Header.Set(standardwebhooks.HeaderWebhookID, id)
	request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	request.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	return request, nil
}

func withoutURL(err error) error {
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err
	}
	return err
}

// refusal is an answer other than success.
type refusal struct {
	status     int
	retryAfter time.Duration
}

func (r refusal) Error() string {
	if r.status/100 == 3 {
		return fmt.Sprintf("it answered HTTP %d, and redirects are never followed; put the final address in the config", r.status)
	}
	return fmt.Sprintf("it answered HTTP %d", r.status)
}

func retryAfter(header string, now time.Time) time.Duration {
	if date, err := http.ParseTime(header); err == nil {
		return date.Sub(now)
	}
	seconds, _ := strconv.ParseUint(header, 10, 32)
	return time.Duration(seconds) * time.Second
}
