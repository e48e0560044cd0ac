// Package verifier checks the OIDC token of a CI job.
package verifier

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/door/citoken"
)

const (
	// keysLifetime is how long a key that its issuer has withdrawn may still be trusted.
	keysLifetime = 10 * time.Minute
	fetchTimeout = 10 * time.Second
)

// algorithms are those with a public key.
var algorithms = []string{oidc.RS256, oidc.RS384, oidc.RS512, oidc.PS256, oidc.PS384, oidc.PS512, oidc.ES256, oidc.ES384, oidc.ES512, oidc.EdDSA}

// Verifier finds the agent whose oidc setting admits a token. It contacts only issuers that the config names.
type Verifier struct {
	// Config returns today's config, and Now the time by Redis's clock.
	Config func() *config.File
	Now    func() time.Time

	issuers sync.Map // of *issuer, by address
}

func refuse(format string, args ...any) error {
	return request.Refuse(request.Unauthorized, format, args...)
}

// Verify returns whom a token stands for.
func (v *Verifier) Verify(ctx context.Context, raw string) (by approvals.Principal, err error) {
	file := v.Config()
	unverified, _ := citoken.Peek(raw)
	agents := slices.DeleteFunc(slices.Sorted(maps.Keys(file.Agents)), func(name string) bool {
		setting := file.Agents[name].OIDC
		return setting == nil || setting.Issuer != unverified.Issuer
	})
	if len(agents) == 0 {
		return by, refuse("No agent takes tokens of this issuer. Give the token's iss as an agent's oidc.issuer in gatepost.yaml.")
	}
	token, err := v.check(ctx, unverified.Issuer, raw)
	if err != nil {
		return by, err
	}
	agents = slices.DeleteFunc(agents, func(name string) bool { return !slices.Contains(token.Audience, file.Agents[name].OIDC.Audience) })
	if len(agents) == 0 {
		return by, refuse("The token is for another audience. Ask for one with the agent's oidc.audience; in GitHub Actions, set GATEPOST_AUDIENCE to that.")
	}
	var all json.RawMessage
	if err := token.Claims(&all); err != nil {
		return by, err
	}
	agents = slices.DeleteFunc(agents, func(name string) bool {
		holds, err := file.Agents[name].OIDC.When.HoldsFor(all)
		return err != nil || !holds
	})
	switch {
	case len(agents) == 0:
		return by, refuse("The token of %.200q meets no agent's oidc.when. Compare that with the token's claims.", token.Subject)
	case len(agents) > 1:
		return by, refuse("The token meets the oidc.when of several agents: %s. Narrow those, or give each agent its own audience.", strings.Join(agents, ", "))
	}
	by = approvals.Principal{Agent: agents[0], Credential: request.Credential{Issuer: token.Issuer, Subject: token.Subject}}
	if expression := file.Agents[by.Agent].OIDC.Requester; expression != nil {
		if by.Credential.Name, err = expression.TextFor(all); err != nil {
			return approvals.Principal{}, refuse("The agent's oidc.requester cannot be read from this token: %s.", err)
		}
		by.Requester = personNamed(by.Credential.Name, file.Policy.Options().Aliases)
	}
	return by, nil
}

// personNamed gives "" for a name that is no alias and no email. It is never taken
// for a Slack user id, since anyone can choose a GitHub login that looks like one.
func personNamed(name string, aliases policy.Aliases) string {
	if person, known := aliases[strings.ToLower(name)]; known {
		return string(person)
	}
	if policy.Member(name).IsEmail() {
		return strings.ToLower(name)
	}
	return ""
}

// check verifies a token's signature, issuer and times.
func (v *Verifier) check(ctx context.Context, address, raw string) (*oidc.IDToken, error) {
	known, _ := v.issuers.LoadOrStore(address, &issuer{address: address, limiter: rate.NewLimiter(2, 10)})
	keys := &attempt{issuer: known.(*issuer), now: v.Now()}
	token, err := oidc.NewVerifier(address, keys, &oidc.Config{SkipClientIDCheck: true, SupportedSigningAlgs: algorithms, Now: v.Now}).Verify(ctx, raw)
	switch {
	case keys.unreachable != nil:
		return nil, fmt.Errorf("%w (%w)", request.Refuse(request.Unavailable,
			"Gatepost cannot get the keys of the token's issuer, so nothing has changed. Try again; the service's log has the cause."), keys.unreachable)
	case errors.As(err, new(*oidc.TokenExpiredError)):
		return nil, refuse("The token has expired. Get a new one from its issuer, and send this again.")
	case err != nil:
		return nil, refuse("The token is not signed by its issuer, or is not valid yet. Get a new one, and send it unchanged.")
	default:
		return token, nil
	}
}

// attempt is the oidc.KeySet for one token. The library's error would not tell an issuer that is down from a forged token.
type attempt struct {
	issuer      *issuer
	now         time.Time
	unreachable error
}

func (a *attempt) VerifySignature(ctx context.Context, token string) ([]byte, error) {
	keys, err := a.issuer.keySet(a.now)
	if err != nil {
		a.unreachable = err
		return nil, err
	}
	payload, err := keys.VerifySignature(ctx, token)
	a.unreachable = errors.Unwrap(err) // only the failure of a fetch has a cause
	return payload, err
}

// issuer holds one issuer's keys. A token with an unknown key makes the library fetch them again.
type issuer struct {
	address   string
	limiter   *rate.Limiter
	discovery singleflight.Group
	// These are used only within discovery.
	keys       oidc.KeySet
	discovered time.Time
}

func (i *issuer) keySet(now time.Time) (oidc.KeySet, error) {
	keys, err, _ := i.discovery.Do("", func() (any, error) {
		if now.Sub(i.discovered) < keysLifetime {
			return i.keys, nil
		}
		ctx := oidc.ClientContext(context.Background(), &http.Client{Transport: i, Timeout: fetchTimeout})
		provider, err := oidc.NewProvider(ctx, i.address)
		var document struct {
			Keys string `json:"jwks_uri"`
		}
		if err == nil {
			err = provider.Claims(&document)
		}
		if err != nil {
			return nil, err
		}
		i.keys, i.discovered = oidc.NewRemoteKeySet(ctx, document.Keys), now
		return i.keys, nil
	})
	set, _ := keys.(oidc.KeySet)
	return set, err
}

// RoundTrip paces the fetches, since anyone can cause one with a forged token.
func (i *issuer) RoundTrip(r *http.Request) (*http.Response, error) {
	if err := i.limiter.Wait(r.Context()); err != nil {
		return nil, err
	}
	return http.DefaultTransport.RoundTrip(r)
}
