package config

import (
	"strings"
	"testing"
)

func TestOIDCAndAliasesThatWouldAdmitTheWrongPeopleAreRefused(t *testing.T) {
	const issuer = "agents: {ci: {oidc: {issuer: 'https://ci.example.com'"
	for text, want := range map[string]string{
		issuer + "}}}":                                      "when: missing",
		issuer + ", when: 'true'}}}":                        "reads no claim",
		issuer + ", when: args.a == 1}}}":                   "write CEL over the token's claims",
		issuer + ", when: claims.a, requester: '1 == 1'}}}": "does not give text",
		"agents: {ci: {oidc: {issuer: 'http://ci.example.com', when: claims.a}}}": "use https://",
		"agents: {ci: {oidc: {issuer: ci.example.com, when: claims.a}}}":          "not an issuer's address",
		"aliases: {octocat: S0123ABCD}":                                           "is not one person",
		"aliases: {octocat: U0ANA, OctoCat: U0BEN}":                               "another letter case",
		"aliases: {octocat: old@example.com, old@example.com: U0ANA}":             "names another alias",
	} {
		if _, err := Parse("g.yaml", []byte(minimal+text), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
