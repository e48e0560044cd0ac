package httpapi

import (
	"context"
	"crypto/sha256"
	"net/http"
	"strings"
	"sync"

	"github.com/gatepost-bot/gatepost/internal/config"
)

// Keyring holds the API keys, which may change while it is in use.
type Keyring struct {
	mu sync.RWMutex
	// keys are found by their digests, so the time of a look-up says nothing of a secret.
	keys map[[sha256.Size]byte]agentKey
}

type agentKey struct {
	agent string
	// valid ends when the key is revoked.
	valid  context.Context
	revoke context.CancelFunc
}

// NewKeyring returns a keyring with these keys.
func NewKeyring(keys []config.APIKey) *Keyring {
	ring := &Keyring{}
	ring.Set(keys)
	return ring
}

// Set replaces the keys, and revokes each that has gone or now names another agent.
func (ring *Keyring) Set(keys []config.APIKey) {
	ring.mu.Lock()
	defer ring.mu.Unlock()
	next := map[[sha256.Size]byte]agentKey{}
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

// UntilRevoked returns a context that ends when a request's key is revoked, or has ended if it is not known.
func (ring *Keyring) UntilRevoked(r *http.Request) context.Context {
	key, err := ring.find(r.Header)
	if err != nil {
		key.valid, key.revoke = context.WithCancel(context.Background())
		key.revoke()
	}
	return key.valid
}

// find returns the key whose secret the header bears.
func (ring *Keyring) find(header http.Header) (agentKey, error) {
	scheme, secret, _ := strings.Cut(header.Get("Authorization"), " ")
	secret = strings.TrimSpace(secret)
	if !strings.EqualFold(scheme, "Bearer") || secret == "" {
		return agentKey{}, unauthorized(`The API key is missing. Send the header "Authorization: Bearer SECRET".`)
	}
	ring.mu.RLock()
	defer ring.mu.RUnlock()
	key, known := ring.keys[sha256.Sum256([]byte(secret))]
	if !known {
		return key, unauthorized("The API key is not known. Send the part after the colon of an agent:secret pair in the service's GATEPOST_API_KEYS.")
	}
	return key, nil
}

func unauthorized(detail string) *problem {
	return newProblem(http.StatusUnauthorized, "unauthorized", "%s", detail).about("Authorization")
}

// Guard puts the API's authentication before a route that another package
// serves. A request's context ends when its key is revoked.
func Guard(keys *Keyring, serve func(w http.ResponseWriter, r *http.Request, agent string)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		key, err := keys.find(r.Header)
		if err != nil {
			problemFor(err).write(w)
			return
		}
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(key.valid, cancel)()
		serve(w, r.WithContext(ctx), key.agent)
	})
}
