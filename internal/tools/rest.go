package tools

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/config"
)

// singleUse never repeats a request. net/http does, silently, when a connection
// that it has used before fails, or an HTTP/2 stream is reset; and a GET has no
// body whose GetBody could be withheld to stop it. So each call has an HTTP/1
// connection of its own.
var singleUse = func() *http.Transport {
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	return &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, Protocols: &protocols}
}()

// callEndpoint calls a tool that is a plain HTTP endpoint of a server.
func callEndpoint(ctx context.Context, server config.Server, endpoint config.Endpoint, args json.RawMessage, key string) Result {
	request, err := newRequest(ctx, endpoint, args)
	if err != nil {
		return Result{Failed, fmt.Sprintf("The tool never ran: %v.", err)}
	}
	response, failure := roundTrip(singleUse, request, server, endpoint.Headers, map[string]string{"Idempotency-Key": key})
	if failure != nil {
		return failure.result()
	}
	defer response.Body.Close()
	switch status := response.StatusCode; {
	case status/100 == 2:
		return Result{Succeeded, readBody(response)}
	case isClientError(status):
		secrets := slices.AppendSeq(slices.Collect(maps.Values(server.Headers)), maps.Values(endpoint.Headers))
		return Result{Failed, strings.TrimSpace(fmt.Sprintf("HTTP %d\n%s", status, hide(readBody(response), append(secrets, endpoint.URL))))}
	default:
		return statusFailure(status).result()
	}
}

// newRequest puts each argument in the path if the URL names it, and otherwise
// in the query of a GET or a DELETE, or the JSON body of any other method.
func newRequest(ctx context.Context, endpoint config.Endpoint, args json.RawMessage) (*http.Request, error) {
	address, rest, err := fillPath(endpoint.URL, jsonarg.Fields(args))
	if err != nil {
		return nil, err
	}
	hasBody := endpoint.Method != http.MethodGet && endpoint.Method != http.MethodDelete
	var body []byte
	if hasBody {
		body = jsonarg.Object(rest)
	}
	request, err := http.NewRequestWithContext(ctx, endpoint.Method, address, bytes.NewReader(body))
	if err != nil {
		return nil, errors.New("its url is not a web address")
	}
	request.Header.Set("User-Agent", "gatepost")
	if !hasBody {
		return request, extendQuery(request.URL, rest)
	}
	request.Header.Set("Content-Type", "application/json")
	return request, nil
}

// fillPath replaces a URL's placeholders, and returns the arguments that are left.
func fillPath(template string, args []jsonarg.Field) (address string, rest []jsonarg.Field, err error) {
	rest = slices.Clone(args)
	address = config.Placeholder.ReplaceAllStringFunc(template, func(placeholder string) string {
		name := strings.Trim(placeholder, "{}")
		named := func(field jsonarg.Field) bool { return field.Name == name }
		rest = slices.DeleteFunc(rest, named)
		var text string
		if i := slices.IndexFunc(args, named); i >= 0 {
			text, _ = plainText(args[i].Value)
		}
		// Escaping is not enough, since proxies decode a path before they resolve it.
		if strings.Trim(text, ". ") == "" || strings.ContainsAny(text, `/\`) {
			err = fmt.Errorf("%q is part of a path, so it must be a number, or text that has no slash and is more than dots", name)
		}
		return url.PathEscape(text)
	})
	return address, rest, err
}

// extendQuery leaves out a null, and repeats the name for each item of a list.
func extendQuery(address *url.URL, args []jsonarg.Field) error {
	fixed, added := address.Query(), url.Values{}
	for _, arg := range args {
		for name := range fixed {
			if strings.EqualFold(name, arg.Name) {
				return fmt.Errorf("%q is already set in its url", arg.Name)
			}
		}
		var items []json.RawMessage
		if json.Unmarshal(arg.Value, &items) != nil {
			items = []json.RawMessage{arg.Value}
		}
		for _, item := range items {
			text, ok := plainText(item)
			if !ok {
				return fmt.Errorf("%q is part of a query, so it must be text, a number, true, false or a list of those", arg.Name)
			}
			added.Add(arg.Name, text)
		}
	}
	address.RawQuery = strings.Trim(address.RawQuery+"&"+added.Encode(), "&")
	return nil
}

// plainText spells a string, a boolean, or a number with its digits.
func plainText(value json.RawMessage) (text string, ok bool) {
	switch value[0] {
	case '{', '[', 'n':
		return "", false
	case '"':
		err := json.Unmarshal(value, &text)
		return text, err == nil
	default:
		return string(value), true
	}
}
