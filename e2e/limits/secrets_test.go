package limits

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

var encryptionKey = base64.StdEncoding.EncodeToString([]byte("an encryption key of 32 bytes..."))

// mustBeClean fails the test for each line of text that has a canary or a credential.
func mustBeClean(s *stack.Stack, where, text string) {
	s.T.Helper()
	secrets := []string{canary, "-test-secret", encryptionKey[:20], webhookSecret[:20], s.Sim.BotToken(), s.Sim.AppToken(), s.Sim.SigningSecret()}
	for line := range strings.Lines(text) {
		for _, secret := range secrets {
			if at := strings.Index(line, secret); at >= 0 {
				s.T.Errorf("%s has a secret: %q", where, line[max(at-300, 0):min(at+100, len(line))])
			}
		}
	}
}

func TestNoLogErrorMetricOrTraceHoldsASecretOrAnArgument(t *testing.T) {
	t.Parallel()
	var traces stack.Output
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(&traces, r.Body) }))
	t.Cleanup(collector.Close)
	w := newWorld(t)
	redisURL := strings.Replace(testenv.RealRedis(t, "--requirepass", "canary-password"), "//", "//:canary-password@", 1)
	r := serve(t, "", stack.Options{Config: w.config(), Env: []string{
		"GATEPOST_LOG_LEVEL=debug", "OTEL_EXPORTER_OTLP_ENDPOINT=" + collector.URL, "OTEL_EXPORTER_OTLP_HEADERS=key=canary-collector",
		"GATEPOST_REDIS_URL=" + redisURL, "GATEPOST_ENCRYPTION_KEYS=" + encryptionKey,
	}})
	round(r.Stack)
	r.sendBadInput()
	r.sufferSlack()
	r.suffer(w)

	r.WriteConfig(strings.Replace(w.config(), "api_key: canary-model-key", "api_key: [canary-model-key]", 1))
	r.Check(r.process.Signal(syscall.SIGHUP))
	r.logs("the old one stays")

	card := r.Card(r.Ask("refund", order, claims).ID)
	mustBeClean(r.Stack, "/metrics", r.Send(http.MethodGet, "/metrics", "").Body)
	_ = connectRedis(r.Stack, redisURL).ShutdownNoSave(r.Context()) // its answer is the end of the connection
	r.refuses(http.StatusServiceUnavailable, post(r.Stack, "/v1/requests", `{"tool": "refund", "args": `+order+`}`))
	r.refuses(http.StatusServiceUnavailable, r.Send(http.MethodGet, "/readyz", ""))
	r.Check(r.Ana.Click(card, "Approve"))
	r.logs("cannot handle a person's action")
	mustBeClean(r.Stack, "/metrics without Redis", r.Send(http.MethodGet, "/metrics", "").Body)

	r.Check(r.process.Signal(syscall.SIGTERM))
	<-r.exit
	r.Contains(r.log.String(), "DEBUG")
	r.Contains(traces.String(), "/v1/requests", "refund")
	mustBeClean(r.Stack, "the log", r.log.String())
	mustBeClean(r.Stack, "a trace", traces.String())
}

// logs waits for a line, which shows that a failure has been met.
func (r *replica) logs(text string) {
	r.T.Helper()
	r.Eventually("the log to say "+text, func() bool { return strings.Contains(r.log.String(), text) })
}

func (r *replica) refuses(status int, reply stack.Reply) {
	r.T.Helper()
	equal(r.T, "the status of "+reply.Body, reply.Status, status)
	mustBeClean(r.Stack, "an error", reply.Body)
}

func (r *replica) sendBadInput() {
	for _, body := range []string{
		`canary`, `{"tool": "refund", "args": {"a": canary}}`, `{"tool": "refund", "args": "canary"}`, `{"tool": ["canary"], "args": {}}`,
		`{"tool": "refund", "args": {"a": "canary", "a": "canary"}}`, `{"tool": "refund", "args": {}, "requester": "canary"}`,
		`{"tool": "ask_human", "args": {"question": ["canary"]}}`, `{"tool": "refund", "args": {"a": "canary`,
	} {
		r.refuses(http.StatusBadRequest, post(r.Stack, "/v1/requests", body))
		r.refuses(http.StatusBadRequest, post(r.Stack, "/mcp", body))
		r.refuses(http.StatusUnauthorized, post(r.Stack, "/slack/events", body))
	}
	r.refuses(http.StatusUnauthorized, post(as(r.Stack, "canary-wrong-key"), "/v1/requests", "{}"))
	r.refuses(http.StatusNotFound, r.Send("CANARY", "/canary?key=canary", "", "User-Agent", canary, "Tracestate", "a=canary", "Baggage", "a=canary"))
	r.refuses(http.StatusBadRequest, r.Send(http.MethodGet, "/v1/requests?cursor=canary", ""))
	r.refuses(http.StatusBadRequest, dial(r.Stack, "canary\r\n\r\n").reply())
	r.Send(http.MethodPost, "/v1/requests", `{"tool": "get_order", "args": {}}`, "Idempotency-Key", "canary-key")
	r.refuses(http.StatusUnprocessableEntity, r.Send(http.MethodPost, "/v1/requests", `{"tool": "get_order", "args": `+order+`}`, "Idempotency-Key", "canary-key"))
	for _, route := range []slacksim.Route{slacksim.Interactions, slacksim.Events} {
		if r.Sim.Redeliver(slacksim.Delivery{Route: route, Payload: []byte(`{"type": ["canary"]}`)}).Err == nil {
			r.T.Errorf("%v took a malformed payload", route)
		}
	}
	r.Slash(r.Ana, "/gatepost canary-command")
}

func (r *replica) sufferSlack() {
	r.Sim.Inject(slacksim.Fault{Method: "chat.postMessage", Times: 1, Error: "invalid_blocks"})
	r.Sim.Inject(slacksim.Fault{Method: "chat.postMessage", Times: 1, LoseReply: true})
	r.Sim.Inject(slacksim.Fault{Method: "views.open", Times: 1, Status: http.StatusInternalServerError})
	r.Sim.Inject(slacksim.Fault{Method: slacksim.ResponseURL, Times: 1, LoseReply: true})
	r.Sim.Inject(slacksim.Fault{Method: "chat.postEphemeral", Times: 1, Error: "invalid_auth"})
	id := r.Ask("refund", order, claims).ID
	r.Click(r.Ana, id, "Edit")
	for _, line := range []string{"Slack refused a card", "job failed", "cannot open a modal", "cannot answer a click"} {
		r.logs(line)
	}
}

// suffer has each part of the world fail, and quote what it was sent.
func (r *replica) suffer(w *world) {
	failing := func(path string, do func()) { w.fail(r.Stack, path, do) }
	hosted := func(call string) func() {
		return func() {
			_, failure := runHosted(r.Stack, call)
			mustBeClean(r.Stack, "a run's error", failure)
		}
	}
	hosted("get_trouble " + order)()
	hosted("get_order canary")()
	throughGateway(r.Stack, "get_trouble", order)
	failing("/model", hosted("get_order "+order))
	failing("/rest", hosted("get_parcel "+order))
	failing("/hook", func() { r.Ask("get_order", order, claims) })
	failing("/shop", hosted("get_order "+order))
	failing("/shop", func() { mustBeClean(r.Stack, "the gateway's answer", throughGateway(r.Stack, "get_order", "{}").Body) })

	id := r.Ask("ship", order).ID
	r.Click(r.Ana, id, "Approve")
	w.Close()
	r.refuses(http.StatusServiceUnavailable, r.Claim(id, "canary-claimant"))
	mustBeClean(r.Stack, "the gateway's answer", throughGateway(r.Stack, "get_order", "{}").Body)
	r.Ask("get_order", order, claims)
	r.logs("connection refused")
}

func TestNoComplaintAboutASettingQuotesASecret(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	s := stack.Prepare(t, stack.Options{Config: w.config()})
	complain := func(about string, env []string, args ...string) {
		command := s.Command(args...)
		command.Env = append(append(command.Env, "GATEPOST_LOG_LEVEL=debug", "GATEPOST_LISTEN="+testenv.FreeAddr(t)), env...)
		var output stack.Output
		var ended atomic.Bool
		command.Stdout, command.Stderr = &output, &output
		s.Check(command.Start())
		go func() {
			_ = command.Wait()
			ended.Store(true)
		}()
		defer command.Process.Kill() //nolint:errcheck // most have ended
		// With a token that Slack refuses, serve complains and goes on.
		s.Eventually("a complaint of "+about, func() bool { return ended.Load() || strings.Contains(output.String(), "ERROR") })
		if ended.Load() && command.ProcessState.Success() {
			t.Errorf("%v does not complain of %s: %s", args, about, output.String())
		}
		mustBeClean(s, fmt.Sprint(args, " with ", about), output.String())
	}
	for _, setting := range []string{
		"GATEPOST_REDIS_URL=redis://:canary@127.0.0.1:port", "GATEPOST_REDIS_URL=redis://canary:canary@" + strings.TrimPrefix(s.RedisURL, "redis://"),
		"GATEPOST_ENCRYPTION_KEYS=canary", "GATEPOST_API_KEYS=canary-secret-without-a-name", "GATEPOST_API_KEYS=a:canary,b:canary",
		"GATEPOST_SLACK_BOT_TOKEN=canary", "GATEPOST_SLACK_APP_TOKEN=canary",
	} {
		name, _, _ := strings.Cut(setting, "=")
		complain(name, []string{setting}, "serve")
		complain(name, []string{setting}, "doctor")
	}
	w.failing.Store("/")
	complain("a failing server", nil, "doctor")
	s.WriteConfig(w.config() + "canary-stray-line")
	complain("a stray line", nil, "serve")
	for old, bad := range map[string]string{
		"api_key: canary-model-key": "api_key: canary: model", "whsec_": "canary-", "Bearer canary-header": "[canary-header]",
		"{url: http": "{url: canary:canary@http", "base_url: http": "base_url: canary@http", `url: "http`: `url: "%canary`,
	} {
		s.WriteConfig(strings.Replace(w.config(), old, bad, 1))
		complain("a bad "+old, nil, "policy", "check")
	}
}
