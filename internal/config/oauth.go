package config

import (
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// OAuth says how Gatepost logs in to a server. Without a ClientID, it registers itself.
type OAuth struct {
	ClientID, ClientSecret string
	// Scopes replace those that the server asks for.
	Scopes []string
}

var (
	oauthKeys = []string{"client_id", "client_secret", "scopes"}
	// scopeName is the form that RFC 6749 gives a scope.
	scopeName = regexp.MustCompile(`^[!#-\[\]-~]+$`)
)

// readOAuth reads the oauth key of a server. It is nil for one that uses none.
func readOAuth(server mapping, headers map[string]string) *OAuth {
	v := server.get("oauth")
	if v.absent() || v.node.Kind == yaml.ScalarNode && !v.boolean(false) {
		return nil
	}
	if !server.has("url") {
		v.fail("only for an MCP server with a url")
	}
	for name := range headers {
		if strings.EqualFold(name, "Authorization") {
			v.fail("the login would replace the Authorization header; keep one of the two")
		}
	}
	if v.node.Kind == yaml.ScalarNode {
		return &OAuth{}
	}
	m := v.fields(oauthKeys)
	if m.has("client_secret") && !m.has("client_id") {
		v.fail("a client_secret needs its client_id")
	}
	settings := &OAuth{ClientID: m.get("client_id").secret(), ClientSecret: m.get("client_secret").secret()}
	for _, item := range m.get("scopes").list() {
		text, _ := item.text()
		for scope := range strings.FieldsSeq(text) { // providers show scopes with spaces between them
			if !scopeName.MatchString(scope) {
				item.fail("%s is not a scope; copy it from the provider, without quotes", item.written())
			}
			settings.Scopes = append(settings.Scopes, scope)
		}
	}
	return settings
}
