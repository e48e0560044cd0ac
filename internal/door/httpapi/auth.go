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
	keys map[[sha256.Size]byte]Caller
}

// Caller is whoever bears an API key.
type Caller struct {
	Agent string
	// Valid ends when the key is revoked.
	Valid  context.Context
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
	next := map[[sha256.Size]byte]Caller{}
	for _, given := range keys {
		digest := sha256.Sum256([]byte(given.Secret))
		key := ring.keys[digest]
		if key.Agent != given.Agent {
			key.Agent = given.Agent
			key.Valid, key.revoke = context.WithCancel(context.Background())
		}
		next[digest] = key
	}
	for digest, old := range ring.keys {
		if next[digest].Agent != old.Agent {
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
		agents = append(agents, key.Agent)
	}
	return agents
}

// find returns the key whose secret the header bears.
func (ring *Keyring) find(header http.Header) (Caller, error) {
	scheme, secret, _ := strings.Cut(header.Get("Authorization"), " ")
	secret = strings.TrimSpace(secret)
	if !strings.EqualFold(scheme, "Bearer") || secret == "" {
		return Caller{}, unauthorized(`The API key is missing. Send the header "Authorization: Bearer SECRET".`)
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
func Guard(keys *Keyring, serve func(w http.ResponseWriter, r *http.Request, caller Caller)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		key, err := keys.find(r.Header)
		if err != nil {
			problemFor(err).write(w)
			return
		}
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(key.Valid, cancel)()
		serve(w, r.WithContext(ctx), key)
	})
}
