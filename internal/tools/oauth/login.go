package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"github.com/gatepost-bot/gatepost/internal/config"
)

// noRedirects keeps a credential from going wherever a redirect points.
var noRedirects = &http.Client{
	Timeout:       renewTimeout,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// Browser has a person open an address, and returns the query with which the provider sent them back.
type Browser func(ctx context.Context, address string) (url.Values, error)

// LogIn has a person authorise Gatepost at a server, by authorisation code with PKCE, and stores the login.
func (l Logins) LogIn(ctx context.Context, name string, settings config.Server, redirect string, browser Browser) error {
	login := Login{Server: name}
	var resource string
	options := &auth.AuthorizationCodeHandlerConfig{
		RedirectURL: redirect, RequestRefreshToken: true, PreregisteredClient: credentialsOf(settings.OAuth),
		AuthorizationCodeFetcher: func(ctx context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
			address, err := url.Parse(args.URL)
			if err != nil {
				return nil, err
			}
			resource = address.Query().Get("resource")
			answer, err := browser(ctx, args.URL)
			if err == nil && answer.Get("code") == "" {
				err = fmt.Errorf("the provider gave no login, and said %.200q", cmp.Or(answer.Get("error_description"), answer.Get("error")))
			}
			return &auth.AuthorizationResult{Code: answer.Get("code"), State: answer.Get("state"), Iss: answer.Get("iss")}, err
		},
		NewTokenSource: func(_ context.Context, provider *oauth2.Config, token *oauth2.Token) (oauth2.TokenSource, error) {
			login.Client = &Client{
				ID: provider.ClientID, Secret: provider.ClientSecret, TokenURL: provider.Endpoint.TokenURL, AuthStyle: provider.Endpoint.AuthStyle, Resource: resource,
			}
			return oauth2.StaticTokenSource(token), nil
		},
	}
	if options.PreregisteredClient == nil {
		options.DynamicClientRegistrationConfig = &auth.DynamicClientRegistrationConfig{Metadata: &oauthex.ClientRegistrationMetadata{
			ClientName: "Gatepost", RedirectURIs: []string{redirect}, TokenEndpointAuthMethod: "none",
			GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"},
		}}
	}
	handler, err := auth.NewAuthorizationCodeHandler(options)
	if err != nil {
		return err
	}
	if login.Token, err = authorize(ctx, handler, settings); err != nil {
		return err
	}
	return l.Vault.Update(ctx, name, settings, func(stored *Login) { *stored = login })
}

// credentialsOf is nil where the provider is to register Gatepost as a client.
func credentialsOf(settings *config.OAuth) *oauthex.ClientCredentials {
	if settings.ClientID == "" {
		return nil
	}
	credentials := &oauthex.ClientCredentials{ClientID: settings.ClientID}
	if settings.ClientSecret != "" {
		credentials.ClientSecretAuth = &oauthex.ClientSecretAuth{ClientSecret: settings.ClientSecret}
	}
	return credentials
}

// authorize runs one of the SDK's flows. They start from the server's refusal, which names its provider.
func authorize(ctx context.Context, handler auth.OAuthHandler, settings config.Server) (*oauth2.Token, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, settings.URL, strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"ping"}`))
	if err != nil {
		return nil, errors.New("the server's url is not usable")
	}
	for name, value := range settings.Headers {
		request.Header.Set(name, value)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json, text/event-stream")
	refusal, err := noRedirects.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("the server could not be reached: %w", failure.Err) // without the URL, which may hold a key
	}
	defer refusal.Body.Close()
	// Some servers answer a ping without a token. Their provider is then found at the well-known address.
	refusal.StatusCode = http.StatusUnauthorized
	if scopes := settings.OAuth.Scopes; scopes != nil {
		// The SDK asks for the scopes of the first challenge that names any.
		refusal.Header["Www-Authenticate"] = append([]string{`Bearer scope="` + strings.Join(scopes, " ") + `"`}, refusal.Header["Www-Authenticate"]...)
	}
	if err := handler.Authorize(ctx, request, refusal); err != nil {
		return nil, err
	}
	source, err := handler.TokenSource(ctx)
	if err != nil {
		return nil, err
	}
	return source.Token()
}
