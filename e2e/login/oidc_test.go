package login

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"

	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

// issuer is an OIDC provider on loopback. At /job it also hands out tokens as GitHub Actions does.
type issuer struct {
	url string

	mu       sync.Mutex
	provider oidctest.Server
	key      *ecdsa.PrivateKey
	down     bool
	calls    int
	// issued are the tokens from /job, which last for life.
	issued []string
	life   time.Duration
}

type claims map[string]any

const jobSecret = "the job's request token"

func newIssuer(t *testing.T) *issuer {
	i := &issuer{life: 4 * time.Second}
	i.rotate()
	server := httptest.NewServer(i)
	t.Cleanup(server.Close)
	i.url = server.URL
	i.provider.SetIssuer(i.url)
	return i
}

func (i *issuer) locked(do func()) {
	i.mu.Lock()
	defer i.mu.Unlock()
	do()
}

func (i *issuer) rotate() {
	i.locked(func() {
		i.key, _ = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		i.provider.PublicKeys = []oidctest.PublicKey{{PublicKey: i.key.Public(), KeyID: rand.Text(), Algorithm: oidc.ES256}}
	})
}

func (i *issuer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	i.locked(func() {
		switch i.calls++; {
		case i.down:
			panic(http.ErrAbortHandler)
		case r.URL.Path != "/job":
			i.provider.ServeHTTP(w, r)
		case r.Header.Get("Authorization") != "Bearer "+jobSecret || r.FormValue("api-version") != "2.0":
			w.WriteHeader(http.StatusUnauthorized)
		default:
			token := i.sign(claims{"aud": r.FormValue("audience"), "exp": time.Now().Add(i.life).Unix()})
			i.issued = append(i.issued, token)
			_ = json.NewEncoder(w).Encode(map[string]string{"value": token})
		}
	})
}

func (i *issuer) sign(changes claims) string {
	all := claims{
		"iss": i.url, "aud": "gatepost", "sub": "repo:acme/shop:ref:refs/heads/main", "repository": "acme/shop", "actor": "octocat",
		"iat": time.Now().Unix(), "exp": time.Now().Add(time.Hour).Unix(),
	}
	maps.Copy(all, changes)
	text, _ := json.Marshal(all)
	return oidctest.SignIDToken(i.key, i.provider.PublicKeys[0].KeyID, oidc.ES256, string(text))
}

func (i *issuer) token(changes claims) (token string) {
	i.locked(func() { token = i.sign(changes) })
	return token
}

func (i *issuer) config() string {
	return team + fmt.Sprintf(`
  deploy: {oidc: {issuer: %[1]q, audience: gatepost, when: 'claims.repository == "acme/shop"', requester: claims.actor}}
  nightly: {oidc: {issuer: %[1]q, when: 'claims.repository == "acme/jobs" || has(claims.nightly)'}}
`, i.url)
}

func TestATokenStandsForAKeyOnlyIfAllOfItFits(t *testing.T) {
	t.Parallel()
	i, stranger := newIssuer(t), newIssuer(t)
	s := stack.Start(t, stack.Options{Config: i.config()})
	good := i.token(nil)
	works(with(s, good))
	parts := strings.Split(good, ".")
	for token, why := range map[string]string{
		i.token(claims{"aud": "another"}):                                                     "another audience",
		stranger.token(nil):                                                                   "No agent takes tokens of this issuer",
		stranger.token(claims{"iss": i.url}):                                                  "not signed by its issuer",
		i.token(claims{"repository": "acme/other"}):                                           "meets no agent's oidc.when",
		i.token(claims{"repository": nil}):                                                    "meets no agent's oidc.when",
		i.token(claims{"nightly": true}):                                                      "several agents",
		i.token(claims{"actor": 7}):                                                           "oidc.requester",
		i.token(claims{"exp": time.Now().Add(-time.Minute).Unix()}):                           "has expired",
		i.token(claims{"nbf": time.Now().Add(time.Hour).Unix()}):                              "not valid yet",
		base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + parts[1] + ".": "not signed by its issuer",
	} {
		refused(with(s, token), why)
	}
	stranger.locked(func() { expect(t, "calls to an issuer that the config does not name", stranger.calls, 0) })

	i.rotate()
	rotated := with(s, i.token(nil))
	works(rotated)
	s.Eventually("the withdrawn key to be refused", func() bool { return probe(with(s, good)).Status == http.StatusUnauthorized })

	// While the issuer is down, the keys that are known go on working, and nothing else is let in.
	i.locked(func() { i.down = true })
	works(rotated)
	i.rotate()
	newer := with(s, i.token(nil))
	expect(t, "a new key", newer.Send(http.MethodGet, "/v1/requests", "").Status, http.StatusServiceUnavailable)
	s.Replicas[0].Restart()
	expect(t, "after a start", newer.Send(http.MethodGet, "/v1/requests", "").Status, http.StatusServiceUnavailable)
	works(s)
	i.locked(func() { i.down = false })
	works(newer)
	s.Lacks(s.Replicas[0].Log(), newer.Key)
}

func TestATokensRequesterIsVerifiedThroughAnAlias(t *testing.T) {
	t.Parallel()
	i := newIssuer(t)
	s := stack.Start(t, stack.Options{Config: i.config()})
	for actor, want := range map[string]asker{
		"Octocat": {"deploy", "cy@example.com", true}, "dot@example.com": {"deploy", "dot@example.com", true},
		"hubot": {"deploy", "", false}, "U0DOT": {"deploy", "", false}, // anyone can choose a login that looks like a Slack id
	} {
		job := with(s, i.token(claims{"actor": actor}))
		r := job.Ask("refund", "{}", `"requester": "`+actor+`"`)
		expect(t, actor, askerOf(job, r.ID), want)
		s.Contains(job.Card(r.ID).Text(), map[bool]string{true: "(verified)", false: "not linked to anyone"}[want.Verified])
		reply := job.Send(http.MethodPost, "/v1/requests", `{"tool": "refund", "args": {}, "requester": "U0ANA"}`, "Idempotency-Key", "k")
		expect(t, "naming someone else", reply.Status, http.StatusForbidden)
	}
	// Without oidc.requester, the job's word is only a claim.
	nightly := with(s, i.token(claims{"repository": "acme/jobs"}))
	expect(t, "who asks", askerOf(nightly, nightly.Ask("look", "{}", `"requester": "U0CY"`).ID), asker{"nightly", "U0CY", false})
	stdout, _, _ := s.Run("audit", "export")
	s.Contains(stdout, "repo:acme/shop:ref:refs/heads/main")
}

func TestExecFetchesItsTokenInGitHubActionsAndAWaitOutlastsIt(t *testing.T) {
	t.Parallel()
	i := newIssuer(t)
	s := stack.Start(t, stack.Options{Config: i.config()})
	runner, observer := newLaptop(s), with(s, i.token(nil))
	env := []string{"GATEPOST_URL=" + s.URL, "GITHUB_ACTIONS=true", "ACTIONS_ID_TOKEN_REQUEST_URL=" + i.url + "/job?api-version=2.0", "ACTIONS_ID_TOKEN_REQUEST_TOKEN=" + jobSecret}
	deploy := []string{"exec", "--key", "run-1", "--", "sh", "-c", "echo $((6*7)) shipped"}
	finish := s.Spawn(runner.command(env, deploy...))
	r := awaitPending(observer)
	expect(t, "who asks", askerOf(observer, r.ID), asker{"deploy", "cy@example.com", true})

	var first string
	i.locked(func() { first = i.issued[0] })
	s.Eventually("the first token to expire", func() bool { return strings.Contains(probe(with(s, first)).Body, "has expired") })
	i.locked(func() { i.life = time.Minute })
	observer.Click(s.Cy, r.ID, "Approve")
	s.Contains(finish(), "42 shipped")
	observer.Await(r.ID, "succeeded")
	output, _ := runner.run(env, deploy...)
	s.Contains(output, "has already run")

	for want, env := range map[string][]string{
		"id-token: write": env[:2], "another audience": append(env[:4:4], "GATEPOST_AUDIENCE=another"),
		"gave no OIDC token": append(env[:3:3], "ACTIONS_ID_TOKEN_REQUEST_TOKEN=stale"),
	} {
		output, status := runner.run(env, "exec", "--", "true")
		s.Contains(output, want)
		expect(t, "a failure", status != 0, true)
	}
}
