package tools

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"github.com/gatepost-bot/gatepost/internal/config"
)

const lostAnswer = "The server's answer was lost or unreadable."

// roundTrip sends a request once, with the server's headers and then those in
// more. An empty value removes a header. It follows no redirect, which would
// repeat a call and take the headers wherever it points.
func roundTrip(connections *http.Transport, request *http.Request, server config.Server, more ...map[string]string) (*http.Response, *Failure) {
	var connected atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
	request = request.WithContext(httptrace.WithClientTrace(request.Context(), trace))
	// net/http resends a request with an Idempotency-Key after a lost reply, if it can rewind the body.
	request.GetBody = nil
	if user := request.URL.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	for _, headers := range slices.Insert(more, 0, server.Headers) {
		for name, value := range headers {
			if request.Header.Set(name, strings.TrimSpace(value)); value == "" {
				request.Header.Del(name)
			}
		}
	}
	response, err := connections.RoundTrip(request)
	if err == nil {
		return response, nil
	}
	failure := &Failure{Text: lostAnswer, cause: scrub(request.URL.Host+": "+err.Error(), server)}
	if !connected.Load() {
		failure.Unsent, failure.Text = true, "The server could not be reached. Check its url, its certificate and its headers."
	} else if request.Context().Err() != nil {
		failure = cutShort(request.Context())
	}
	return nil, failure
}

// statusFailure says what an HTTP status other than 2xx means for a request.
func statusFailure(status int) *Failure {
	switch status {
	case http.StatusTemporaryRedirect, http.StatusPermanentRedirect, http.StatusBadRequest, http.StatusUnauthorized,
		http.StatusForbidden, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusRequestEntityTooLarge,
		http.StatusTooManyRequests:
		return &Failure{Unsent: true, Text: fmt.Sprintf("The server turned the call away with HTTP %d.", status)}
	default:
		return &Failure{Text: fmt.Sprintf("The server answered HTTP %d, which does not say whether the call ran.", status)}
	}
}

// isClientError reports whether a status comes with a body that says what to
// correct in the request. The body of other refusals may quote a credential.
func isClientError(status int) bool {
	const clientClosed = 499 // how some proxies report a request that was given up on
	switch status {
	case http.StatusBadRequest, http.StatusNotFound:
		return true
	case http.StatusRequestTimeout, clientClosed:
		return false
	default:
		return status/100 == 4 && !statusFailure(status).Unsent
	}
}

// readBody never fails: the status has already said how the call ended.
func readBody(response *http.Response) string {
	body, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxAnswer))
	switch {
	case err != nil:
		return "[The answer broke off or was too large, and is left out]"
	case utf8.Valid(body):
		return string(body)
	case strings.HasPrefix(response.Header.Get("Content-Type"), "text/"):
		return strings.ToValidUTF8(string(body), string(utf8.RuneError))
	default:
		return notText
	}
}
