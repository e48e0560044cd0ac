package llm

import (
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
)

const (
	retries   = 4
	maxWait   = time.Minute
	maxAnswer = 16 << 20
)

var client = newClient()

func newClient() *retryablehttp.Client {
	c := retryablehttp.NewClient()
	c.Logger = nil // it would log URLs, which can hold a key
	c.RetryMax, c.RetryWaitMax = retries, maxWait
	c.CheckRetry, c.Backoff = worthRetrying, backoff
	c.ErrorHandler = retryablehttp.PassthroughErrorHandler
	// The key and the transcript go to the configured address and nowhere else.
	c.HTTPClient.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return c
}

// worthRetrying lets the endpoint say so, as both providers' SDKs do.
func worthRetrying(ctx context.Context, response *http.Response, err error) (bool, error) {
	if ctx.Err() == nil && response != nil && response.StatusCode >= http.StatusBadRequest {
		if verdict := response.Header.Get("X-Should-Retry"); verdict == "true" || verdict == "false" {
			return verdict == "true", nil
		}
		if response.StatusCode == http.StatusRequestTimeout || response.StatusCode == http.StatusConflict {
			return true, nil
		}
	}
	return retryablehttp.DefaultRetryPolicy(ctx, response, err)
}

// backoff honours Retry-After, within a bound, whatever the status. The library
// does so only for 429 and 503, and Anthropic reports overload with 529.
func backoff(least, most time.Duration, attempt int, response *http.Response) time.Duration {
	if response != nil {
		response = &http.Response{StatusCode: http.StatusTooManyRequests, Header: response.Header}
	}
	return min(retryablehttp.DefaultBackoff(least, most, attempt, response), most)
}

// post sends JSON and returns the body of a successful answer. It drops the
// errors of net/http, which quote the URL.
func post(ctx context.Context, at Endpoint, path string, header http.Header, payload any, tools []Tool) ([]byte, error) {
	body, err := jsonarg.Marshal(payload)
	if err != nil {
		return nil, errors.New("the transcript is not valid JSON")
	}
	var request *retryablehttp.Request
	address, err := url.JoinPath(at.BaseURL, path)
	if err == nil {
		request, err = retryablehttp.NewRequestWithContext(ctx, http.MethodPost, address, body)
	}
	if err != nil {
		return nil, errors.New("its base_url is not a web address")
	}
	maps.Copy(request.Header, header)
	request.Header.Set("Content-Type", "application/json")
	if at.APIKey != "" {
		request.Header.Set("Authorization", "Bearer "+at.APIKey)
	}
	for name, value := range at.Headers {
		request.Header.Set(name, strings.TrimSpace(value))
	}

	response, _ := client.Do(request) // once retries run out, the last response comes with an error
	if response == nil {
		return nil, errors.New("its endpoint could not be reached; check the model's base_url")
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxAnswer))
	switch {
	case response.StatusCode != http.StatusOK:
		return nil, newRefusal(response.StatusCode, answer, at, tools)
	case err != nil:
		return nil, errors.New("its answer broke off")
	default:
		return answer, nil
	}
}
