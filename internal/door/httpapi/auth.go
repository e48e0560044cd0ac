package httpapi

import (
	"context"
	"crypto/sha256"
	"net/http"
	"strings"
	"sync"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/internal/config/environ"
	"github.com/gatepost-bot/gatepost/internal/door/citoken"
)

// Caller is whoever bears an API key, a personal key or an OIDC token.
type Caller struct {
	approvals.Principal
	// OnRevoked has ended called when the credential is revoked, unless stop is called first.
	OnRevoked func(ended func()) (stop func())
}

// authenticate finds the caller whose credential the header bears.
func (o Options) authenticate(ctx context.Context, header http.Header) (caller Caller, err error) {
	secret, err := bearerOf(header)
	if err != nil {
		return caller, err
	}
	switch key, known := o.Keys.find(secret); {
	case known:
		caller.Agent = key.agent
		caller.OnRevoked = func(ended func()) func() {
			stop := context.AfterFunc(key.valid, ended)
			return func() { stop() }
		}
	case approvals.IsPersonalKey(secret):
		_, caller.Principal, err = o.Approvals.Authenticate(ctx, secret)
		caller.OnRevoked = func(ended func()) func() { return o.Approvals.AfterKeyEnds(caller.Principal, ended) }
	case o.Tokens != nil && citoken.IsToken(secret):
		// What a token has begun may outlast it. The next call needs a new one.
		caller.Principal, err = o.Tokens.Verify(ctx, secret)
		caller.OnRevoked = func(func()) func() { return func() {} }
	default:
		err = unauthorized("The API key is not known. Send the part after the colon of an agent:secret pair in the service's GATEPOST_API_KEYS.")
	}
	return caller, err
}

func bearerOf(header http.Header) (string, error) {
	scheme, secret, _ := strings.Cut(header.Get("Authorization"), " ")
	if secret = strings.TrimSpace(secret); !strings.EqualFold(scheme, "Bearer") || secret == "" {
		return "", unauthorized(`The API key is missing. Send the header "Authorization: Bearer SECRET".`)
	}
	return secret, nil
}

func unauthorized(detail string) *problem {
	return newProblem(http.StatusUnauthorized, "unauthorized", "%s", detail).about("Authorization")
}

// Guard puts the API's authentication before a route that another package
// serves. A request's context ends when its credential is revoked.
func Guard(o Options, serve func(w http.ResponseWriter, r *http.Request, caller Caller)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		caller, err := o.authenticate(r.Context(), r.Header)
		if err != nil {
			o.refuse(w, r, r.Pattern, err)
			return
		}
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer caller.OnRevoked(cancel)()
		serve(w, r.WithContext(ctx), caller)
	})
}

// Keyring holds the agents' API keys, which may change while it is in use.
type Keyring struct {
	mu sync.RWMutex
	// keys are found by their digests, so the time of a look-up says nothing of a secret.
	keys map[[sha256.Size]byte]apiKey
}

type apiKey struct {
	agent string
	// valid ends when the key is revoked.
	valid  context.Context
	revoke context.CancelFunc
}

// NewKeyring returns a keyring with these keys.
func NewKeyring(keys []environ.APIKey) *Keyring {
	ring := &Keyring{}
	ring.Set(keys)
	return ring
}

// Set replaces the keys, and revokes each that has gone or now names another agent.
func (ring *Keyring) Set(keys []environ.APIKey) {
	ring.mu.Lock()
	defer ring.mu.Unlock()
	next := map[[sha256.Size]byte]apiKey{}
	for _, given := range keys {
		digest := sha256.Sum256([]byte(given.Secret))
		key := ring.keys[digest]
		if key.agent != given.Agent {
			key.agent = given.Agent
			key.valid, key.revoke = context.WithCancel(context.Background())
		}
		next[digest] = key
	}
	for digest, old := range ring.keys {
		if next[digest].agent != old.agent {
			old.revoke()
		}
	}
	ring.keys = next
}

// Agents names the agent of each key.
func (ring *Keyring) Agents() (agents []string) {
	ring.mu.RLock()
	defer ring.mu.RUnlock()
	for _, key := range ring.keys {
		agents = append(agents, key.agent)
	}
	return agents
}

func (ring *Keyring) find(secret string) (key apiKey, known bool) {
	ring.mu.RLock()
	defer ring.mu.RUnlock()
	key, known = ring.keys[sha256.Sum256([]byte(secret))]
	return key, known
}
