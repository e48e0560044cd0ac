package config

import (
	"reflect"
	"testing"
)

func TestOAuthIsReadAsProvidersShowIt(t *testing.T) {
	for written, want := range map[string]*OAuth{
		"false": nil,
		"true":  {},
		`{client_id: ours, client_secret: "${KEY}", scopes: [orders refunds, "https://example.com/read"]}`: {
			ClientID: "ours", ClientSecret: "hunter2", Scopes: []string{"orders", "refunds", "https://example.com/read"},
		},
	} {
		file := mustParse(t, minimal+`servers: {shop: {url: "https://example.com/mcp", oauth: `+written+"}}")
		if got := file.Servers["shop"].OAuth; !reflect.DeepEqual(got, want) {
			t.Errorf("for %s, got %+v", written, got)
		}
	}
}

func TestOAuthThatCannotWorkIsRefused(t *testing.T) {
	const url = `url: "https://example.com/mcp", `
	for server, want := range map[string]string{
		`command: [shop], oauth: true`:                          "only for an MCP server with a url",
		url + `oauth: true, headers: {authorization: Bearer x}`: "keep one of the two",
		url + `oauth: {client_secret: x}`:                       "needs its client_id",
		url + `oauth: {scopes: ['"orders"']}`:                   "is not a scope",
		url + `oauth: {clientid: x}`:                            "client_id",
		url + `oauth: maybe`:                                    "true",
	} {
		mustRefuse(t, minimal+"servers: {shop: {"+server+"}}", want)
	}
}
