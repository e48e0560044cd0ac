package gatepost

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
	"unicode"
)

// Options configure a [Client]. A string that is empty is read from the environment.
type Options struct {
	// URL is the service's address: by default GATEPOST_URL, or else http://127.0.0.1:8080.
	URL string
	// APIKey is the agent's secret: by default GATEPOST_API_KEY.
	APIKey string
	// Requester stands in for an empty [Call.Requester]: by default GATEPOST_REQUESTER.
	Requester string
	// HTTPClient defaults to [http.DefaultClient]. Redirects are never followed.
	HTTPClient *http.Client
}

// Client talks to one Gatepost service as one agent. It is safe for concurrent use.
type Client struct {
	url       string
	apiKey    string
	requester string
	http      http.Client
	// reached tells an outage, which is waited out, from a wrong address.
	reached atomic.Bool
}

// New checks the options and returns a client. It does not contact the service.
func New(options Options) (*Client, error) {
	c := &Client{
		url:       strings.TrimRight(cmp.Or(setting(options.URL, "GATEPOST_URL"), "http://127.0.0.1:8080"), "/"),
		apiKey:    setting(options.APIKey, "GATEPOST_API_KEY"),
		requester: setting(options.Requester, "GATEPOST_REQUESTER"),
		http:      *cmp.Or(options.HTTPClient, http.DefaultClient),
	}
	// A redirect could carry the key and the arguments to another host.
	c.http.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

	var problems []error
	u, err := url.Parse(c.url)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" || strings.ContainsAny(c.url, "?#@") {
		problems = append(problems, errors.New("gatepost: set GATEPOST_URL or Options.URL to an address like https://gatepost.example.com, with no password or query"))
	}
	if c.apiKey == "" || !fitsHeader(c.apiKey) {
		problems = append(problems, errors.New("gatepost: set GATEPOST_API_KEY or Options.APIKey to the agent's secret, on one line"))
	}
	if problems != nil {
		return nil, errors.Join(problems...)
	}
	return c, nil
}

func setting(option, variable string) string {
	return strings.TrimSpace(cmp.Or(option, os.Getenv(variable)))
}

// fitsHeader reports whether HTTP would carry a value unchanged.
func fitsHeader(value string) bool {
	return value == strings.TrimSpace(value) && !strings.ContainsFunc(value, unicode.IsControl)
}

// String names the service, and keeps the API key out of whatever prints a client.
func (c *Client) String() string { return "gatepost client of " + c.url }

// Get returns a request as it stands.
func (c *Client) Get(ctx context.Context, id string) (*Request, error) {
	return c.request(ctx, message{method: http.MethodGet, path: requestPath(id)})
}

// Wait returns a request once it is no longer [Pending].
func (c *Client) Wait(ctx context.Context, id string) (*Request, error) {
	return c.wait(ctx, id, false, func(*Request) bool { return false })
}

// Cancel withdraws a request that has not started to run.
func (c *Client) Cancel(ctx context.Context, id string) (*Request, error) {
	return c.request(ctx, message{method: http.MethodPost, path: requestPath(id) + "/cancel"})
}

// Only a decision or a question ends a long poll early. The first ones are short,
// because that is when a card is posted or fails to be.
const (
	shortestPoll = time.Second
	longestPoll  = 30 * time.Second
)

// wait polls until the request is decided, or enough says so of it. answers tells the service that the caller takes questions.
func (c *Client) wait(ctx context.Context, id string, answers bool, enough func(*Request) bool) (*Request, error) {
	path := requestPath(id) + "?"
	if answers {
		path += "questions=true&"
	}
	for poll := shortestPoll; ; poll = min(2*poll, longestPoll) {
		if c.http.Timeout > 0 {
			poll = min(poll, c.http.Timeout/2)
		}
		started := time.Now()
		r, err := c.request(ctx, message{
			method: http.MethodGet, path: fmt.Sprintf("%swait=%dms", path, poll.Milliseconds()), timeout: poll + attemptTime,
		})
		if err != nil || r.Status != Pending || enough(r) {
			return r, err
		}
		// A replica that is shutting down answers at once.
		if err := sleep(ctx, shortestPoll/2-time.Since(started)); err != nil {
			return nil, fmt.Errorf("gatepost: waiting for %s: %w", id, err)
		}
	}
}

func (c *Client) request(ctx context.Context, m message) (*Request, error) {
	var r Request
	if _, err := c.send(ctx, m, &r); err != nil {
		return nil, err
	}
	return &r, nil
}

func requestPath(id string) string { return "/v1/requests/" + url.PathEscape(id) }

const (
	// attemptTime is when a connection counts as dead, and the message goes again.
	attemptTime = 15 * time.Second
	// doubtfulTime is how long a failure is retried that waiting may never cure.
	doubtfulTime  = 2 * time.Second
	firstBackoff  = 100 * time.Millisecond
	maxBackoff    = 3 * time.Second
	maxRetryAfter = time.Minute
	maxAnswer     = 16 << 20
)

// message is an HTTP request that is safe to repeat.
type message struct {
	method, path string
	key          string
	// body, if there is one, is sent as JSON.
	body any
	// minimal lets the service leave out what an execution already knows.
	minimal bool
	// timeout bounds one attempt. It is attemptTime by default.
	timeout time.Duration
}

// answer is the body of a success. Any server can say 200, so it must be valid as well.
type answer interface{ valid() bool }

// lostError is an attempt that got no complete answer.
type lostError struct{ error }

func (e lostError) Unwrap() error { return e.error }

// send repeats a message until it has an answer, and says when the last attempt began.
func (c *Client) send(ctx context.Context, m message, into answer) (sent time.Time, err error) {
	var body []byte
	if m.body != nil {
		if body, err = encode(m.body); err != nil {
			return sent, fmt.Errorf("gatepost: cannot encode the call's Schema, Context or Annotations: %w", err)
		}
	}
	var doubtfulSince time.Time
	var previous error
	for backoff := firstBackoff; ; backoff = min(2*backoff, maxBackoff) {
		sent = time.Now()
		if err = c.attempt(ctx, m, body, into); err == nil {
			return sent, nil
		}
		if ctx.Err() != nil {
			return sent, interrupted(ctx, previous)
		}
		switch passing := willPass(err); {
		case !passing && apiError(err).StatusCode != http.StatusInternalServerError:
			return sent, err
		case passing && c.reached.Load():
			doubtfulSince = time.Time{}
		default: // a 500, or an address that may be wrong
			if doubtfulSince = cmp.Or(doubtfulSince, sent); time.Since(doubtfulSince) > doubtfulTime {
				return sent, c.hint(err)
			}
		}
		previous = err
		if sleep(ctx, max(apiError(err).retryAfter, backoff/2)+rand.N(backoff/2)) != nil {
			return sent, interrupted(ctx, previous)
		}
	}
}

// willPass reports whether a failure goes away by itself, and so is waited out.
func willPass(err error) bool {
	refusal := apiError(err)
	return errors.As(err, &lostError{}) || refusal.Code == "frozen" || refusal.StatusCode > http.StatusNotImplemented ||
		refusal.StatusCode == http.StatusTooManyRequests || refusal.StatusCode == http.StatusRequestTimeout
}

func (c *Client) hint(err error) error {
	if c.reached.Load() {
		return err
	}
	return fmt.Errorf("gatepost: cannot reach %s; start the service, or correct GATEPOST_URL: %w", c.url, err)
}

// interrupted is the context's error, with what was being waited out.
func interrupted(ctx context.Context, previous error) error {
	if previous == nil {
		return fmt.Errorf("gatepost: %w", ctx.Err())
	}
	return fmt.Errorf("gatepost: %w while retrying after: %w", ctx.Err(), previous)
}

func (c *Client) attempt(ctx context.Context, m message, sent []byte, into answer) error {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(m.timeout, attemptTime))
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, m.method, c.url+m.path, bytes.NewReader(sent))
	if err != nil {
		return fmt.Errorf("gatepost: %w", err)
	}
	request.Header.Set("Authorization", "Bearer "+c.apiKey)
	request.Header.Set("User-Agent", "gatepost-go")
	if m.body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if m.key != "" {
		request.Header.Set("Idempotency-Key", m.key)
	}
	if m.minimal {
		request.Header.Set("Prefer", "return=minimal")
	}
	response, err := c.http.Do(request)
	if err != nil {
		return lostError{err}
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	if err != nil {
		return lostError{err}
	}
	if response.StatusCode != http.StatusOK && response.StatusCode != http.StatusCreated {
		return c.refusal(response, body)
	}
	if json.Unmarshal(body, into) != nil || !into.valid() {
		return fmt.Errorf("gatepost: the answer from %s is not Gatepost's; check GATEPOST_URL and any proxy", c.url)
	}
	c.reached.Store(true)
	return nil
}

func (c *Client) refusal(response *http.Response, body []byte) *APIError {
	refusal := &APIError{}
	if json.Unmarshal(body, refusal) != nil || refusal.Code == "" || refusal.Detail == "" {
		refusal = &APIError{Detail: fmt.Sprintf("The answer from %s is not Gatepost's. Check GATEPOST_URL and any proxy.", c.url)}
	}
	if refusal.StatusCode = response.StatusCode; refusal.StatusCode/100 == 3 {
		refusal.Detail = fmt.Sprintf("%s redirects, which this client never follows. Set GATEPOST_URL to the final address.", c.url)
	}
	if seconds, err := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 32); err == nil {
		refusal.retryAfter = min(time.Duration(seconds)*time.Second, maxRetryAfter)
	}
	if refusal.Code != "" || refusal.retryAfter > 0 {
		c.reached.Store(true)
	}
	return refusal
}

func sleep(ctx context.Context, pause time.Duration) error {
	select {
	case <-time.After(pause):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
