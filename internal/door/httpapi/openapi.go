package httpapi

import (
	"bytes"
	"cmp"
	_ "embed"
	"encoding/json"
	"net/http"
	"regexp"
	"strconv"
	"strings"
)

//go:embed openapi.json
var description []byte

// describedServer is the address in the file, in whose place the caller's is served.
const describedServer = `"http://127.0.0.1:8080"`

// plainAddress admits nothing that means more than itself in JSON, in a URL or in OpenAPI's templates.
var plainAddress = regexp.MustCompile(`^https?://([\w.-]+|\[[[:xdigit:]:.]+\])(:\d+)?(/[\w.~%-]+)*$`)

// openAPI names the server in full, because importers such as Flowise and Dify
// put its address before each path, and resolve no relative one.
func (*api) openAPI(x *exchange) (any, error) {
	address := addressUsed(x.Request)
	if !plainAddress.MatchString(address) {
		return nil, invalid("Host",
			"The headers Host, X-Forwarded-Proto, X-Forwarded-Host and X-Forwarded-Prefix do not make a plain HTTP address. Check what your proxy sends.")
	}
	return json.RawMessage(bytes.Replace(description, []byte(describedServer), []byte(strconv.Quote(address)), 1)), nil
}

// addressUsed is where the caller reached the API. The headers need no trust:
// they shape only this caller's answer, which no cache may keep.
func addressUsed(r *http.Request) string {
	// Of a chain of proxies, the first is the one that the caller spoke to.
	forwarded := func(name string) string {
		first, _, _ := strings.Cut(r.Header.Get("X-Forwarded-"+name), ",")
		return strings.TrimSpace(first)
	}
	scheme := "http"
	if r.TLS != nil {
		scheme = "https"
	}
	return strings.ToLower(cmp.Or(forwarded("Proto"), scheme)) + "://" +
		cmp.Or(forwarded("Host"), r.Host) + strings.TrimSuffix(forwarded("Prefix"), "/")
}
