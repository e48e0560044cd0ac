package tools

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"github.com/gatepost-bot/gatepost/internal/config"
)

// onceOnly never repeats a request. net/http does, silently, when a connection
// that it has used before fails, or an HTTP/2 stream is reset; and a GET has no
// body whose GetBody could be withheld to stop it. So each call has an HTTP/1
// connection of its own. A redirect would repeat the call too, and take the
// headers wherever it points.
var onceOnly = &http.Client{
	Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, Protocols: onlyHTTP1()},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

func onlyHTTP1() *http.Protocols {
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	return &protocols
}

// callEndpoint drops the errors of net/http, which quote the URL.
func callEndpoint(ctx context.Context, endpoint config.Endpoint, shared map[string]string, args json.RawMessage, key string) Result {
	var connected atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
	request, err := newRequest(httptrace.WithClientTrace(ctx, trace), endpoint, args)
	if err != nil {
		return Result{Failed, fmt.Sprintf("The tool never ran: %v.", err)}
	}
	for _, headers := range []map[string]string{shared, endpoint.Headers, {"Idempotency-Key": key}} {
		for name, value := range headers {
			request.Header.Set(name, strings.TrimSpace(value))
		}
	}
	response, err := onceOnly.Do(request)
	switch {
	case err == nil:
		defer response.Body.Close()
		secrets := slices.AppendSeq(slices.Collect(maps.Values(shared)), maps.Values(endpoint.Headers))
		return readResponse(response, append(secrets, endpoint.URL))
	case !connected.Load():
		return Result{NotRun, "The server could not be reached. Check its url, its certificate and its headers."}
	case ctx.Err() != nil:
		return cutShort(ctx)
	default:
		return Result{Unknown, "The server's answer was lost or unreadable."}
	}
}

func readResponse(response *http.Response, settings []string) Result {
	switch status := response.StatusCode; {
	case status/100 == 2:
		return Result{Succeeded, readBody(response)}
	// The body of a 400 or a 404 says what to correct. That of other refusals may quote a credential.
	case TurnedAway(status) && status != http.StatusBadRequest && status != http.StatusNotFound:
		return Result{NotRun, fmt.Sprintf("The server turned the call away with HTTP %d.", status)}
	case status/100 == 4 && status != http.StatusRequestTimeout && status != statusClientClosed:
		return Result{Failed, strings.TrimSpace(fmt.Sprintf("HTTP %d\n%s", status, hide(readBody(response), settings)))}
	default:
		return Result{Unknown, fmt.Sprintf("The server answered HTTP %d, which does not say whether the call ran.", status)}
	}
}

// statusClientClosed is how some proxies report a request that was given up on.
const statusClientClosed = 499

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
		return "[Content that is not text, left out]"
	}
}
