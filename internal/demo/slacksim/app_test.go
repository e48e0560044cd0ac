package slacksim_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/slack-go/slack"
	"github.com/slack-go/slack/slackevents"
	"github.com/slack-go/slack/socketmode"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
)

// An app takes a delivery, as slack-go parsed it, and returns its acknowledgement's payload.
type app func(delivery any) (reply any)

func overBothTransports(t *testing.T, test func(t *testing.T, w *workspace, connect func(app))) {
	for name, connect := range map[string]func(*testing.T, *workspace, app){"http": connectHTTP, "socket": connectSocket} {
		t.Run(name, func(t *testing.T) {
			w := newWorkspace(t, slacksim.Config{})
			test(t, w, func(a app) { connect(t, w, a) })
		})
	}
}

func connectHTTP(t *testing.T, w *workspace, handle app) {
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		body := must(io.ReadAll(r.Body))
		verifier := must(slack.NewSecretsVerifier(r.Header, w.SigningSecret()))
		must(verifier.Write(body))
		if err := verifier.Ensure(); err != nil {
			t.Error(err)
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		var delivery any
		switch r.URL.Path {
		case "/slack/events":
			delivery = must(slackevents.ParseEvent(body, slackevents.OptionNoVerifyToken()))
		case "/slack/commands":
			delivery = must(slack.SlashCommandParse(r))
		case "/slack/interactions":
			delivery = must(slack.InteractionCallbackParse(r))
		}
		if reply := handle(delivery); reply != nil {
			_ = json.NewEncoder(out).Encode(reply)
		}
	}))
	t.Cleanup(server.Close)
	w.DeliverTo(server.URL)
}

func connectSocket(t *testing.T, w *workspace, handle app) {
	client, ctx := socketmode.New(w.api), t.Context()
	go func() { _ = client.RunContext(ctx) }()
	go func() {
		for {
			select {
			case event := <-client.Events:
				if event.Request != nil && event.Request.EnvelopeID != "" {
					_ = client.AckCtx(ctx, event.Request.EnvelopeID, handle(event.Data))
				}
			case <-ctx.Done():
				return
			}
		}
	}()
	check(t, w.WaitConnected(ctx))
}
