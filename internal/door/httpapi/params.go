package httpapi

import (
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// maxWait keeps a long poll under the minute after which most proxies hang up.
	maxWait     = 55 * time.Second
	defaultPage = 50
	maxPage     = 100
)

// checkQuery refuses what a route would otherwise ignore, such as a misspelt filter.
func checkQuery(raw string, known []string) error {
	if raw == "" {
		return nil
	}
	query, err := url.ParseQuery(raw)
	if err != nil {
		return invalid("query", "The query string is malformed. Join its parameters with &, and percent-encode their values.")
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if !slices.Contains(known, name) {
			return unknownName("query parameter", clip(name), name, known)
		}
		if len(query[name]) > 1 {
			return invalid(name, "%s is given more than once. Send one value.", name)
		}
	}
	return nil
}

func (x *exchange) param(name string) string { return x.URL.Query().Get(name) }

func (x *exchange) wait() (time.Duration, error) {
	text := x.param("wait")
	if text == "" {
		return 0, nil
	}
	wait, err := time.ParseDuration(text)
	if err != nil || wait < 0 {
		return 0, invalid("wait", "wait must be a duration with its unit, such as 30s.")
	}
	return min(wait, maxWait), nil
}

func (x *exchange) limit() (int, error) {
	text := x.param("limit")
	if text == "" {
		return defaultPage, nil
	}
	limit, err := strconv.Atoi(text)
	if err != nil || limit < 1 {
		return 0, invalid("limit", "limit must be a whole number from 1 to %d.", maxPage)
	}
	return min(limit, maxPage), nil
}

const keyHeader = "Idempotency-Key"

// idempotencyKey returns the header, which may be absent only if optional.
func (x *exchange) idempotencyKey(optional bool) (string, error) {
	key := x.Header.Get(keyHeader)
	switch {
	case len(x.Header.Values(keyHeader)) > 1:
		return "", invalid(keyHeader, "The header %s is given more than once. Send one.", keyHeader)
	case key == "" && !optional:
		return "", invalid(keyHeader, "The header %s is missing. Send a string that is new for each call, and the same when you retry it.", keyHeader)
	default:
		return key, nil
	}
}

// prefersMinimal reports whether the caller has asked, as in RFC 7240, not to be sent what it already knows.
func (x *exchange) prefersMinimal() bool {
	for preference := range strings.SplitSeq(x.Header.Get("Prefer"), ",") {
		if strings.TrimSpace(preference) == "return=minimal" {
			return true
		}
	}
	return false
}
