package citoken

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/gatepost-bot/gatepost/internal/config/environ"
)

// Transport returns next, or in a job of GitHub Actions one that sends the job's token in place of the key.
func Transport(client environ.Client, next http.RoundTripper) http.RoundTripper {
	if client.Actions == nil {
		return next
	}
	return &actions{Actions: *client.Actions, next: next}
}

// actions renews its token as it goes, since a wait for a person outlasts any.
type actions struct {
	environ.Actions
	next http.RoundTripper

	mu    sync.Mutex
	token string
	// renewAt and expiresAt are by this machine's clock, which may differ from the issuer's.
	renewAt, expiresAt time.Time
}

func (a *actions) RoundTrip(r *http.Request) (*http.Response, error) {
	token, err := a.current(r.Context())
	if err != nil {
		if r.Body != nil {
			_ = r.Body.Close()
		}
		return nil, fmt.Errorf("GitHub Actions gave no OIDC token: %w", err)
	}
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+token)
	return a.next.RoundTrip(r)
}

// current renews the token halfway through its life. If that fails, the old one serves for as long as it safely can.
func (a *actions) current(ctx context.Context) (string, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	asked := time.Now()
	if asked.Before(a.renewAt) {
		return a.token, nil
	}
	token, err := a.fetch(ctx)
	if err != nil && time.Now().Before(a.expiresAt) {
		return a.token, nil
	} else if err != nil {
		return "", err
	}
	var life time.Duration // stays zero for a token that does not tell, which is then used once
	if c, _ := Peek(token); c.IssuedAt > 0 {
		life = time.Duration((c.Expiry - c.IssuedAt - 1) * float64(time.Second)) // less a second, as the claims are rounded
	}
	a.token, a.renewAt, a.expiresAt = token, asked.Add(life/2), asked.Add(life*3/4)
	return token, nil
}

func (a *actions) fetch(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	r, err := http.NewRequestWithContext(ctx, http.MethodGet, a.URL, nil)
	if err != nil {
		return "", errors.New("ACTIONS_ID_TOKEN_REQUEST_URL is not an address")
	}
	query := r.URL.Query()
	query.Set("audience", a.Audience)
	r.URL.RawQuery = query.Encode()
	r.Header.Set("Authorization", "Bearer "+a.Secret)
	response, err := http.DefaultTransport.RoundTrip(r) // which follows no redirect
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	var answer struct{ Value string }
	if json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&answer) != nil || response.StatusCode != http.StatusOK || !IsToken(answer.Value) {
		return "", fmt.Errorf("it answered %s without one", response.Status)
	}
	return answer.Value, nil
}
