package config

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// LoadKeys reads the secrets that callers present, as .env and their files have them now.
func LoadKeys() (keys []APIKey, metricsToken string, err error) {
	lookup, err := Environment()
	if err != nil {
		return nil, "", err
	}
	r := envReader{lookup: lookup}
	if keys, metricsToken = r.apiKeys("GATEPOST_API_KEYS"), r.metricsToken("GATEPOST_METRICS_TOKEN"); r.problems != nil {
		return nil, "", r.problems
	}
	return keys, metricsToken, nil
}

func (r *envReader) metricsToken(name string) string {
	token := r.secret(name)
	if token != "" && guessable(token, "metrics") {
		r.fail(name, guessableHint)
	}
	return token
}

func (r *envReader) apiKeys(name string) []APIKey {
	var keys []APIKey
	for i, entry := range r.secrets(name) {
		agent, secret, _ := strings.Cut(entry, ":")
		key := APIKey{Agent: strings.TrimSpace(agent), Secret: strings.TrimSpace(secret)}
		switch {
		case key.Secret == "" || strings.ContainsFunc(key.Secret, unicode.IsSpace) || strings.Contains(key.Secret, ";"):
			r.fail(name, fmt.Sprintf("entry %d is not agent:secret; separate the pairs with commas", i+1))
		case !plainName.MatchString(key.Agent):
			r.fail(name, fmt.Sprintf("entry %d has no usable agent name; %s", i+1, nameHint))
		case slices.ContainsFunc(keys, func(k APIKey) bool { return k.Secret == key.Secret && k.Agent != key.Agent }):
			r.fail(name, fmt.Sprintf("entry %d has the secret of another agent; give each its own", i+1))
		default:
			keys = append(keys, key)
		}
	}
	if i := slices.IndexFunc(keys, func(k APIKey) bool { return guessable(k.Secret, k.Agent) }); i >= 0 {
		r.fail(name, fmt.Sprintf("entry %d has a secret that %s", i+1, guessableHint))
	}
	return keys
}
