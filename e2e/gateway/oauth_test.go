package gateway_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"github.com/gatepost-bot/gatepost/internal/demo/modelsim"
	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

// provider is an OAuth 2.1 authorization server, and at /mcp a till that wants its tokens. A refresh token works once.
type provider struct {
	URL string

	mu                          sync.Mutex
	challenges, access, refresh map[string]string
	grants                      []string
	// blocked is set while a firewall keeps requests from the token endpoint.
	blocked atomic.Bool
}

func startProvider(t *testing.T, dir string) *provider {
	p, mux := &provider{challenges: map[string]string{}, access: map[string]string{}, refresh: map[string]string{}}, http.NewServeMux()
	p.URL = serveHTTP(t, mux)
	till := newTill(modern, dir)
	till.AddTool(&mcp.Tool{Name: "get_order", InputSchema: json.RawMessage(`{"type":"object"}`)}, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "In stock."}}}, nil
	})
	mux.Handle("/mcp", auth.RequireBearerToken(p.verify, &auth.RequireBearerTokenOptions{ResourceMetadataURL: p.URL + "/resource"})(tillOverHTTP(till, modern)))
	mux.Handle("/resource", auth.ProtectedResourceMetadataHandler(&oauthex.ProtectedResourceMetadata{Resource: p.URL + "/mcp", AuthorizationServers: []string{p.URL}}))
	mux.HandleFunc("/.well-known/oauth-authorization-server", func(w http.ResponseWriter, _ *http.Request) {
		answerJSON(w, http.StatusOK, oauthex.AuthServerMeta{
			Issuer: p.URL, AuthorizationEndpoint: p.URL + "/authorize", TokenEndpoint: p.URL + "/token", RegistrationEndpoint: p.URL + "/register",
			CodeChallengeMethodsSupported: []string{"S256"}, ResponseTypesSupported: []string{"code"}, TokenEndpointAuthMethodsSupported: []string{"client_secret_post"},
		})
	})
	mux.HandleFunc("/register", func(w http.ResponseWriter, _ *http.Request) {
		answerJSON(w, http.StatusCreated, map[string]string{"client_id": "registered", "token_endpoint_auth_method": "none"})
	})
	mux.HandleFunc("/authorize", func(w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		defer p.mu.Unlock()
		code := rand.Text()
		p.challenges[code] = r.FormValue("code_challenge")
		http.Redirect(w, r, r.FormValue("redirect_uri")+"?"+url.Values{"code": {code}, "state": {r.FormValue("state")}}.Encode(), http.StatusFound)
	})
	mux.HandleFunc("/token", p.issue)
	return p
}

func answerJSON(w http.ResponseWriter, status int, v any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(v)
}

func (p *provider) issue(w http.ResponseWriter, r *http.Request) {
	if p.blocked.Load() {
		http.Error(w, "Blocked", http.StatusForbidden)
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	grant, client := r.FormValue("grant_type"), r.FormValue("client_id")
	scopes := slices.Sorted(strings.FieldsSeq(r.FormValue("scope"))) // the SDK sends them in any order
	p.grants = append(p.grants, strings.Join(append([]string{grant}, scopes...), " "))
	valid := map[string]bool{
		"authorization_code": p.challenges[r.FormValue("code")] == oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")),
		"refresh_token":      p.refresh[r.FormValue("refresh_token")] == client,
		"client_credentials": r.FormValue("client_secret") == "FAKE-secret",
	}[grant]
	delete(p.refresh, r.FormValue("refresh_token"))
	if !valid || r.FormValue("resource") != p.URL+"/mcp" {
		answerJSON(w, http.StatusBadRequest, map[string]string{"error": "invalid_grant"})
		return
	}
	access, refresh := "FAKE-"+rand.Text(), "FAKE-"+rand.Text()
	p.access[access], p.refresh[refresh] = client, client
	answerJSON(w, http.StatusOK, map[string]any{"access_token": access, "refresh_token": refresh, "token_type": "Bearer", "expires_in": 3600})
}

func (p *provider) verify(_ context.Context, token string, _ *http.Request) (*auth.TokenInfo, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.access[token] == "" {
		return nil, auth.ErrInvalidToken
	}
	return &auth.TokenInfo{Expiration: time.Now().Add(time.Hour)}, nil
}

func (p *provider) forget(kinds ...map[string]string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, tokens := range kinds {
		clear(tokens)
	}
}

func (p *provider) wantGrants(t *testing.T, want string) {
	t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	if got := strings.Join(p.grants, ", "); got != want {
		t.Errorf("the provider was asked for %s, want %s", got, want)
	}
}

// logIn runs servers login, with a browser on this machine or on another.
func (w *world) logIn(browserIsHere bool) {
	w.T.Helper()
	var out stack.Output
	command := w.Command("servers", "login", "shop", "--port", "0")
	command.Stdout, command.Stderr = &out, &out
	typed, err := command.StdinPipe()
	w.Check(err)
	w.Check(command.Start())
	address := regexp.MustCompile(`http://\S+/authorize\S+`)
	w.Eventually("the address to open", func() bool { return address.MatchString(out.String()) })
	browser := &http.Client{}
	if !browserIsHere {
		browser.CheckRedirect = func(back *http.Request, _ []*http.Request) error {
			_, _ = io.WriteString(typed, "oops\n "+back.URL.String()+" \r\n")
			return http.ErrUseLastResponse
		}
	}
	page, err := browser.Get(address.FindString(out.String()))
	w.Check(err)
	w.Check(page.Body.Close())
	if err := command.Wait(); err != nil || !strings.Contains(out.String(), "Logged in to shop, which offers 2 tools") {
		w.T.Fatalf("%v\n%s", err, out.String())
	}
}

func TestALoginIsRenewedOnceAndItsEndHoldsApprovedCalls(t *testing.T) {
	t.Parallel()
	w := &world{shop: t.TempDir()}
	p := startProvider(t, w.shop)
	w.Stack = stack.Start(t, stack.Options{Config: rules + fmt.Sprintf("servers: {shop: {url: %q, oauth: true}}\nagents: {billing: {servers: [shop]}}", p.URL+"/mcp")})
	w.AddReplica()
	w.logIn(true)
	session := w.dial(modern, w.atRoute(modern, hasty), mcp.ClientOptions{})

	p.forget(p.access)
	p.blocked.Store(true)
	if _, err := session.ListTools(t.Context(), nil); err == nil || strings.Contains(err.Error(), "servers login") {
		t.Errorf("while the provider was out of reach, got %v", err)
	}
	p.blocked.Store(false)
	var listing sync.WaitGroup
	for i := range 8 {
		listing.Go(func() {
			result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "get_order", Arguments: map[string]int{"n": i}})
			if err != nil || result.IsError {
				t.Errorf("got %+v, %v", result, err)
			}
		})
	}
	listing.Wait()
	p.wantGrants(t, "authorization_code, refresh_token")

	told := callTill(t.Context(), session)
	id := w.request(9)
	w.Click(w.Ana, id, "Approve")
	w.Await(id, "approved")
	p.forget(p.access, p.refresh)
	told += callTill(t.Context(), session)
	w.Contains(told, "has not run", "gatepost servers login shop")
	w.Message("U0DOT", slacksim.Says("gatepost servers login shop"))
	w.Await(id, "approved")
	report, _, _ := w.Run("doctor")
	w.Contains(report, "gatepost servers login shop")

	w.logIn(false)
	told += callTill(t.Context(), session)
	w.Contains(told, "Refunded.")
	w.want(9, 1)
	p.wantGrants(t, "authorization_code, refresh_token, refresh_token, authorization_code")
	report, _, _ = w.Run("doctor")
	w.Contains(report, "shop offers 2 tools")
	checked, _, _ := w.Run("policy", "check", "--servers")
	w.Contains(checked, "is valid", "get_order")
	w.Lacks(told+report+w.Replicas[0].Log()+w.Replicas[1].Log(), "FAKE")
}

func TestAHostedAgentUsesClientCredentialsAndGoesOnWithoutALockedServer(t *testing.T) {
	t.Parallel()
	p := startProvider(t, t.TempDir())
	model := httptest.NewServer(modelsim.New(func(r modelsim.Request) modelsim.Turn {
		if r.Last().Role == "user" {
			return modelsim.Turn{Calls: []modelsim.Call{{Name: "get_order", Args: "{}"}}}
		}
		return modelsim.Turn{Text: r.Last().Content + r.Messages[0].Content}
	}))
	t.Cleanup(model.Close)
	s := stack.Start(t, stack.Options{Config: rules + fmt.Sprintf(`
servers:
  locked: {url: %[1]q}
  shop: {url: %[1]q, oauth: {client_id: gatepost, client_secret: FAKE-secret, scopes: orders refunds}}
agents:
  helper: {model: {provider: openai, name: scripted, base_url: %[2]q}, instructions: Be brief., servers: [locked, shop], users: [U0CY]}`, p.URL+"/mcp", model.URL)})
	root, err := s.Cy.Mention("#general", "Is it there?")
	s.Check(err)
	s.Message("C0GENERAL", slacksim.InThread(root), slacksim.Says("goes on without it"))
	s.Message("C0GENERAL", slacksim.InThread(root), slacksim.Says("In stock."), slacksim.Says("their tools are missing: locked"))
	p.wantGrants(t, "client_credentials orders refunds")
}
