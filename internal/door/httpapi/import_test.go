package httpapi_test

import (
	"strconv"
	"testing"
)

func TestTheDescriptionNamesTheAddressThatItWasReadAt(t *testing.T) {
	h := start(t)
	for want, headers := range map[string][]string{
		h.url:                             nil,
		"http://gatepost_1:8080":          {"Host", "gatepost_1:8080"},
		"http://[::1]:8080":               {"Host", "[::1]:8080"},
		"https://gate.example":            {"Host", "gate.example", "X-Forwarded-Proto", "https"},
		"https://first.example":           {"X-Forwarded-Proto", "HTTPS, http", "X-Forwarded-Host", "first.example, second.example"},
		"http://tools.example:8443/gates": {"X-Forwarded-Host", "tools.example:8443", "X-Forwarded-Prefix", "/gates/"},
	} {
		answer := h.send("GET", "/openapi.json", "", headers...).is(200, "servers.0.url", strconv.Quote(want), "servers.1", "")
		if cache := answer.header.Get("Cache-Control"); cache != "no-store" {
			t.Errorf("a cache could give one caller's address to another: %q", cache)
		}
	}
}

func TestHeadersThatMakeNoAddressAreRefused(t *testing.T) {
	h := start(t)
	for _, headers := range [][]string{
		{"Host", "a.example;$(b)"},
		{"X-Forwarded-Host", `a.example"}], "x": [{"y": "`},
		{"X-Forwarded-Host", "a.example@b.example"},
		{"X-Forwarded-Host", "{region}.example"},
		{"X-Forwarded-Proto", "javascript"},
		{"X-Forwarded-Prefix", "/a?b="},
	} {
		h.send("GET", "/openapi.json", "", headers...).is(400, "code", `"invalid"`)
	}
}

// Dify's importer fails on a parameter that is a reference, and on a field with a list of
// types. For a field with neither a type nor a reference, it sends null in place of the value.
func TestTheDescriptionKeepsToWhatImportersRead(t *testing.T) {
	for _, path := range document().at("paths").names() {
		for _, method := range document().at("paths", path).names() {
			described := document().at("paths", path, method)
			for _, parameter := range described.at("parameters").array() {
				if written := (node{value: parameter}).object(); written["name"] == nil || written["in"] == nil {
					t.Errorf("%s %s: write the parameter %v in place", method, path, written)
				}
			}
			for name, field := range described.at("requestBody", "content", "application/json", "schema", "properties").object() {
				written := node{value: field}.object()
				if _, single := written["type"].(string); !single && written["$ref"] == nil {
					t.Errorf("%s %s: give the field %s one type, or a reference", method, path, name)
				}
			}
		}
	}
}
