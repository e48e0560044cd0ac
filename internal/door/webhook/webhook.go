// Package webhook tells agents of their requests' decisions, by the Standard
// Webhooks specification.
//
// The commit that decides a request also schedules its delivery, so each is made
// at least once, whichever process dies. Nothing of the endpoint is stored: every
// attempt takes its address and key from today's config.
//
// A retry is a job in Redis, and not a library's loop in memory, because retries
// go on for three days and must outlive the process.
package webhook

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strconv"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/base/admit"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/door/httpapi"
	"github.com/gatepost-bot/gatepost/internal/record/jobs"
)

const (
	// One agent gets only a share of the workers, so that an endpoint which hangs delays no other.
	workers      = 256
	workersEach  = 8
	longestPause = time.Hour
	giveUpAfter  = 72 * time.Hour
	attemptTime  = 15 * time.Second
	// maxDrained is how much of an answer is read, so that its connection can be used again.
	maxDrained = 4 << 10
)

// Sender delivers the callbacks that requests have queued. Its Job must be given to the scheduler.
type Sender struct {
	// Request reads the current state of a request.
	Request func(ctx context.Context, id string) (*request.Request, error)
	// Endpoint returns an agent's webhook in today's config, or nil.
	Endpoint func(agent string) *config.Webhook
	// Now is the store's clock.
	Now func() time.Time
	Log *slog.Logger

	busy admit.Workers
}

// Job is the handler of deliveries.
func (s *Sender) Job() jobs.Handler {
	return jobs.Handler{Kind: jobs.Webhook, Workers: workers, Do: s.deliver}
}

func (s *Sender) deliver(ctx context.Context, id string) (again time.Time, err error) {
	r, err := s.Request(ctx, id)
	if request.CodeOf(err) == request.NotFound {
		return time.Time{}, nil
	} else if err != nil {
		return time.Time{}, err
	}
	endpoint := s.Endpoint(r.Agent)
	if endpoint == nil {
		return time.Time{}, nil
	}
	release, _ := s.busy.TakeUpTo(r.Agent, workersEach)
	if release == nil {
		return s.after(min(s.age(r)/4, time.Minute)), nil
	}
	defer release()

	if err = s.post(ctx, endpoint, r); err == nil {
		return time.Time{}, nil
	}
	if quoting, ok := errors.AsType[*url.Error](err); ok {
		err = quoting.Err // without the address, whose path may be a secret
	}
	refused, _ := errors.AsType[refusal](err)
	if refused.status == http.StatusGone || s.age(r) >= giveUpAfter && ctx.Err() == nil {
		s.Log.Error("gave up on a webhook; the agent can still read the request", "agent", r.Agent, "request", id, "error", err)
		return time.Time{}, nil
	}
	// Pausing for as long as the event is old doubles each pause, with no count to store.
	pause := min(max(s.age(r), refused.retryAfter), longestPause)
	return s.after(pause), fmt.Errorf("the webhook of %s: %w", r.Agent, err)
}

func (s *Sender) age(r *request.Request) time.Duration { return s.Now().Sub(r.Callback.At) }

// after adds jitter, so that deliveries which waited together spread out.
func (s *Sender) after(pause time.Duration) time.Time {
	pause = max(pause, 100*time.Millisecond)
	return s.Now().Add(pause + rand.N(pause/10))
}

var client = &http.Client{
	Timeout: attemptTime,
	// A redirect would carry the arguments to an address that the config does not name.
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

type payload struct {
	Type      string    `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	Data      any       `json:"data"`
}

// post makes one attempt.
func (s *Sender) post(ctx context.Context, endpoint *config.Webhook, r *request.Request) error {
	request, err := signed(ctx, endpoint, r, s.Now())
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, maxDrained)
	if response.StatusCode/100 == 2 {
		return nil
	}
	return refusal{status: response.StatusCode, retryAfter: retryAfter(response.Header.Get("Retry-After"), s.Now())}
}

func signed(ctx context.Context, endpoint *config.Webhook, r *request.Request, now time.Time) (*http.Request, error) {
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
