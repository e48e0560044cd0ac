package config

import (
	"cmp"
	"net"
	"net/url"
	"strings"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/internal/config/check"
	"github.com/gatepost-bot/gatepost/internal/config/environ"
)

var oidcKeys = []string{"issuer", "audience", "when", "requester"}

// OIDC says which tokens stand for an agent's key.
type OIDC struct {
	Issuer, Audience string
	When             *policy.Condition
	// Requester is nil where a token names no person.
	Requester *policy.Condition
}

func readOIDC(v value) *OIDC {
	if v.absent() {
		return nil
	}
	m := v.fields(oidcKeys)
	audience, _ := m.get("audience").text()
	// An issuer such as GitHub's signs tokens for anyone, with any audience.
	when := m.need("when", `say whose tokens count, like claims.repository == "acme/shop"`)
	oidc := &OIDC{
		Issuer:    m.need("issuer", "give its address, like https://token.actions.githubusercontent.com").issuer(),
		Audience:  cmp.Or(audience, environ.DefaultAudience),
		When:      when.overClaims(policy.CompileClaimsCondition, `claims.repository == "acme/shop"`),
		Requester: m.get("requester").overClaims(policy.CompileClaimsText, "claims.actor"),
	}
	if oidc.When != nil && !oidc.When.Reads("claims") {
		when.fail(`reads no claim, so it would admit anyone's token; write one like claims.repository == "acme/shop"`)
	}
	return oidc
}

func (v value) issuer() string {
	text, ok := v.text()
	if !ok {
		return ""
	}
	address, _ := url.Parse(text)
	if !check.IsHTTP(text) || strings.ContainsAny(text, "?#@") {
		v.fail("not an issuer's address; write it as its tokens do in iss, like https://token.actions.githubusercontent.com")
	} else if host := address.Hostname(); address.Scheme == "http" && host != "localhost" && !net.ParseIP(host).IsLoopback() {
		v.fail("use https://, since anyone on the way could replace the issuer's keys")
	}
	return text
}

func (v value) overClaims(compile func(string) (*policy.Condition, error), example string) *policy.Condition {
	text, ok := v.verbatim()
	if !ok {
		return nil
	}
	expression, err := compile(text)
	if err != nil {
		v.fail("%s; write CEL over the token's claims, like %s", err, example)
	}
	return expression
}

func (f *File) logins() map[string]policy.Login {
	logins := map[string]policy.Login{}
	for name, agent := range f.Agents {
		if len(agent.Users) > 0 {
			logins[name] = policy.Login{Users: agent.Users, Hosted: agent.Model != nil}
		}
	}
	return logins
}

func readAliases(v value) policy.Aliases {
	aliases := policy.Aliases{}
	entries := v.mapping().entries
	for _, entry := range entries {
		name := strings.ToLower(entry.key)
		switch person, ok := entry.text(); {
		case !ok:
		case aliases[name] != "":
			entry.fail("already set in another letter case, which does not count; keep one")
		case email.MatchString(person):
			aliases[name] = policy.Member(strings.ToLower(person))
		case personID.MatchString(person) && !policy.Member(person).IsUserGroup():
			aliases[name] = policy.Member(person)
		default:
			entry.fail("%s is not one person; give an email or a Slack user id (U0123ABCD)", entry.written())
		}
	}
	for _, entry := range entries {
		if person := aliases.Resolve(entry.key); aliases.Resolve(person) != person {
			entry.fail("names another alias; give the person's own email or Slack user id")
		}
	}
	return aliases
}
