package verifier

import (
	"crypto/ed25519"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/config"
)

// The other cases are in e2e/login. This one needs a clock that can be set.
func TestAKeyThatItsIssuerHasWithdrawnIsNotTrustedForLong(t *testing.T) {
	var provider atomic.Pointer[oidctest.Server]
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { provider.Load().ServeHTTP(w, r) }))
	defer server.Close()
	publish := func(id string) ed25519.PrivateKey {
		public, private, _ := ed25519.GenerateKey(nil)
		next := &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: public, KeyID: id, Algorithm: oidc.EdDSA}}}
		next.SetIssuer(server.URL)
		provider.Store(next)
		return private
	}
	file, err := config.Parse("g.yaml", fmt.Appendf(nil,
		"defaults: {channel: C0APPROVALS, approvers: U0ANA}\nagents: {ci: {oidc: {issuer: %q, when: claims.sub == 'job'}}}", server.URL), nil)
	if err != nil {
		t.Fatal(err)
	}
	now := time.Now()
	verifier := &Verifier{Config: func() *config.File { return file }, Now: func() time.Time { return now }}
	token := oidctest.SignIDToken(publish("old"), "old", oidc.EdDSA,
		fmt.Sprintf(`{"iss": %q, "aud": "gatepost", "sub": "job", "exp": %d}`, server.URL, now.Add(time.Hour).Unix()))
	if by, err := verifier.Verify(t.Context(), token); err != nil || by.Agent != "ci" {
		t.Fatalf("got %+v, %v", by, err)
	}
	publish("new")
	now = now.Add(keysLifetime)
	if _, err := verifier.Verify(t.Context(), token); request.CodeOf(err) != request.Unauthorized {
		t.Errorf("got %v", err)
	}
}
