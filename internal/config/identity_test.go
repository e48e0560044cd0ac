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

func TestAClientTakesItsCredentialsInOrder(t *testing.T) {
	env := map[string]string{"HOME": t.TempDir()}
	lookup := func(name string) (string, bool) { return env[name], env[name] != "" }
	for _, key := range []PersonalKey{{"https://old.example.com", "old"}, {"https://new.example.com", "new"}} {
		file, err := ReadKeyFile(lookup)
		if err == nil {
			err = file.Put(key)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	load := func(name, value string) Client {
		env[name] = value
		client, err := LoadClient(lookup)
		if err != nil {
			t.Fatal(err)
		}
		return client
	}
	if got := load("GATEPOST_URL", ""); got != (Client{URL: "https://new.example.com", APIKey: "new"}) {
		t.Errorf("with no address: %+v", got)
	}
	if got := load("GATEPOST_URL", "https://old.example.com/"); got.APIKey != "old" {
		t.Errorf("with an address: %+v", got)
	}
	env["ACTIONS_ID_TOKEN_REQUEST_URL"] = "https://actions.example.com"
	if got := load("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "job"); got.Actions == nil || got.APIKey == "old" || got.APIKey == "job" {
		t.Errorf("in GitHub Actions: %+v", got)
	}
	if got := load("GATEPOST_API_KEY", "shared"); got.Actions != nil || got.APIKey != "shared" {
		t.Errorf("with a key: %+v", got)
	}
}
