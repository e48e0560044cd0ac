// Package oauth gets and renews the access tokens of MCP servers that need OAuth.
// The replicas share each login, and only one at a time renews it, since a
// refresh token may work only once.
package oauth

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth/extauth"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/gatepost-bot/gatepost/internal/base/pause"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/tools"
)

const (
	// renewTimeout bounds a renewal, and renewLease keeps other replicas from it for a little longer.
	renewTimeout = 20 * time.Second
	renewLease   = 30 * time.Second
	pollEvery    = 100 * time.Millisecond
)

// Login is what is stored for a server.
type Login struct {
	Server string        `json:"server"`
	Token  *oauth2.Token `json:"token,omitempty"`
	// Client is set by a person's login. Without it, tokens come from the config's client credentials.
	Client *Client `json:"client,omitempty"`
	// RanOut means that the provider has refused to renew the login, or that there never was one.
	RanOut bool `json:"ran_out,omitempty"`
	// Renewer alone may renew the token, until RenewBy.
	Renewer string    `json:"renewer,omitempty"`
	RenewBy time.Time `json:"renew_by,omitzero"`
}

// Client is who Gatepost is to the provider.
type Client struct {
	ID        string           `json:"id"`
	Secret    string           `json:"secret,omitempty"`
	TokenURL  string           `json:"token_url"`
	AuthStyle oauth2.AuthStyle `json:"auth_style"`
	// Resource is the server, as the provider knows it. MCP wants it named in every request for a token.
	Resource string `json:"resource"`
}

// Vault keeps logins, sealed. A login belongs to a server's name, URL and client id.
type Vault interface {
	// Load returns the zero Login if there is none.
	Load(ctx context.Context, name string, settings config.Server) (Login, error)
	// Update changes a login atomically, and may call change several times. When a login runs out, it tells the admins.
	Update(ctx context.Context, name string, settings config.Server, change func(*Login)) error
	// Now is the time that all replicas share.
	Now() time.Time
}

// Logins is the tools.Tokens of an installation.
type Logins struct{ Vault Vault }

// Token returns a server's access token, which it renews if that has expired or is the refused one.
func (l Logins) Token(ctx context.Context, name string, settings config.Server, refused string) (string, error) {
	usable := func(login Login) bool { return login.Token.Valid() && login.Token.AccessToken != refused }
	for me := rand.Text(); ; {
		login, err := l.Vault.Load(ctx, name, settings)
		switch busy := l.Vault.Now().Before(login.RenewBy); {
		case err != nil:
			return "", err
		case usable(login):
			return login.Token.AccessToken, nil
		case busy && login.Renewer == me:
			return l.renew(ctx, name, settings, login)
		case login.RanOut && (busy || !login.byCredentials(settings)):
			return "", needsLogin(name)
		case busy && !pause.For(ctx, pollEvery):
			return "", ctx.Err()
		case busy:
			continue
		}
		err = l.Vault.Update(ctx, name, settings, func(login *Login) {
			if now := l.Vault.Now(); !usable(*login) && !now.Before(login.RenewBy) {
				login.Server, login.Renewer, login.RenewBy = name, me, now.Add(renewLease)
			}
		})
		if err != nil {
			return "", err
		}
	}
}

// byCredentials reports whether a token needs no person. A person's login never
// gives way to the client's own, since the server would then act for someone else.
func (login Login) byCredentials(settings config.Server) bool {
	return login.Client == nil && settings.OAuth.ClientSecret != ""
}

func needsLogin(name string) error {
	return &tools.Failure{Unsent: true, NeedsLogin: true, Text: fmt.Sprintf(
		"Gatepost is not logged in to the server. Whoever runs it can mend that with `gatepost servers login %s`.", name)}
}

var errNoLogin = errors.New("there is nothing to renew the token with")

// renew gets and stores a new token, under the lease that held has.
func (l Logins) renew(ctx context.Context, name string, settings config.Server, held Login) (string, error) {
	// A caller that leaves must not cost the answer, as the old refresh token may be spent.
	ctx = context.WithoutCancel(ctx)
	asking, cancel := context.WithTimeout(ctx, renewTimeout)
	defer cancel()
	token, failure := newToken(asking, settings, held)
	refusal, _ := errors.AsType[*oauth2.RetrieveError](failure)
	ranOut := errors.Is(failure, errNoLogin) || refusal != nil && isFinal(refusal)

	err := l.Vault.Update(ctx, name, settings, func(login *Login) {
		switch {
		case login.Renewer != held.Renewer: // someone has logged in meanwhile
		case ranOut:
			login.Token, login.RanOut, login.Renewer = nil, true, "" // RenewBy stays, to pace the next try
		case failure != nil:
			login.Renewer, login.RenewBy = "", time.Time{}
		default:
			*login = Login{Server: name, Token: token, Client: login.Client}
		}
	})
	switch {
	case err != nil:
		return "", err
	case ranOut:
		return "", needsLogin(name)
	case refusal != nil:
		return "", fmt.Errorf("the provider answered HTTP %d", refusal.Response.StatusCode) // its body may quote a token
	case failure != nil:
		return "", failure
	default:
		return token.AccessToken, nil
	}
}

// isFinal reports whether a token endpoint's error is about the login, and not about the provider's own state
// or a proxy before it. Some providers send their errors with status 200.
func isFinal(refusal *oauth2.RetrieveError) bool {
	switch status := refusal.Response.StatusCode; {
	case status >= http.StatusInternalServerError, status == http.StatusTooManyRequests, status == http.StatusRequestTimeout,
		refusal.ErrorCode == "temporarily_unavailable", refusal.ErrorCode == "server_error":
		return false
	default:
		return refusal.ErrorCode != "" || status == http.StatusBadRequest || status == http.StatusUnauthorized
	}
}

func newToken(ctx context.Context, settings config.Server, login Login) (*oauth2.Token, error) {
	switch client := login.Client; {
	case login.byCredentials(settings):
		handler, err := extauth.NewClientCredentialsHandler(&extauth.ClientCredentialsHandlerConfig{Credentials: credentialsOf(settings.OAuth)})
		if err != nil {
			return nil, err
		}
		return authorize(ctx, handler, settings)
	case client == nil || login.Token == nil || login.Token.RefreshToken == "":
		return nil, errNoLogin
	default:
		// The library's own renewal cannot name a resource.
		provider := clientcredentials.Config{
			ClientID: client.ID, ClientSecret: cmp.Or(settings.OAuth.ClientSecret, client.Secret), TokenURL: client.TokenURL, AuthStyle: client.AuthStyle,
			EndpointParams: url.Values{"grant_type": {"refresh_token"}, "refresh_token": {login.Token.RefreshToken}, "resource": {client.Resource}},
		}
		return provider.Token(context.WithValue(ctx, oauth2.HTTPClient, noRedirects))
	}
}
