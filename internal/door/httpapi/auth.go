package httpapi

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"strings"

	"github.com/gatepost-bot/gatepost/internal/config"
)

// keyring holds digests, so that a comparison's time does not depend on a secret's length.
type keyring []agentKey

type agentKey struct {
	agent  string
	digest [sha256.Size]byte
}

func newKeyring(keys []config.APIKey) keyring {
	ring := make(keyring, len(keys))
	for i, key := range keys {
		ring[i] = agentKey{agent: key.Agent, digest: sha256.Sum256([]byte(key.Secret))}
	}
	return ring
}

// identify returns the agent whose secret the header bears.
func (ring keyring) identify(header http.Header) (agent string, err error) {
	scheme, secret, _ := strings.Cut(header.Get("Authorization"), " ")
	secret = strings.TrimSpace(secret)
	if !strings.EqualFold(scheme, "Bearer") || secret == "" {
		return "", unauthorized(`The API key is missing. Send the header "Authorization: Bearer SECRET".`)
	}
	digest := sha256.Sum256([]byte(secret))
	for _, key := range ring {
		if subtle.ConstantTimeCompare(digest[:], key.digest[:]) == 1 {
			agent = key.agent
		}
	}
	if agent == "" {
		return "", unauthorized("The API key is not known. Send the part after the colon of an agent:secret pair in the service's GATEPOST_API_KEYS.")
	}
	return agent, nil
}

func unauthorized(detail string) *problem {
	return newProblem(http.StatusUnauthorized, "unauthorized", "%s", detail).about("Authorization")
}
