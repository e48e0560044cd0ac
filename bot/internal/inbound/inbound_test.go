package inbound_test

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gatepost-bot/gatepost/bot/internal/inbound"
	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

// deliver posts a body, and returns the status and the payload that reached the handler.
func deliver(secret, route, timestamp, signature, body string) (status int, payload json.RawMessage) {
	receiver := inbound.NewReceiver(func(_ context.Context, _ inbound.Kind, received json.RawMessage) (inbound.Answer, error) {
		if payload = received; strings.Contains(body, "panic") {
			panic("a fault in the handler")
		}
		return inbound.Answer{}, nil
	}, slog.New(slog.DiscardHandler))
	request := httptest.NewRequest(http.MethodPost, "/slack/"+route, strings.NewReader(body))
	request.Header.Set("X-Slack-Request-Timestamp", timestamp)
	request.Header.Set("X-Slack-Signature", signature)
	response := httptest.NewRecorder()
	receiver.HTTP(secret).ServeHTTP(response, request)
	return response.Code, payload
}

func deliverSigned(secret, route, body string) (int, json.RawMessage) {
	now := strconv.FormatInt(time.Now().Unix(), 10)
	return deliver(secret, route, now, slacksim.Sign(secret, now, body), body)
}

// The values are those of Slack's guide "Verifying requests from Slack".
func TestSlacksPublishedSignatureVerifiesForFiveMinutes(t *testing.T) {
	const (
		secret    = "8f742231b10e8888abcd99yyyzzz85a5"
		signature = "v0=a2114d57b48eac39b9ad189dd8316235a7b4a8d21a10bd27519666489c69b503"
		body      = "token=xyzz0WbapA4vBCDEFasx0q6G&team_id=T1DC2JH3J&team_domain=testteamnow&channel_id=G8PSS9T3V&channel_name=foobar" +
			"&user_id=U2CERLKJA&user_name=roadrunner&command=%2Fwebhook-collect&text=&response_url=https%3A%2F%2Fhooks.slack.com" +
			"%2Fcommands%2FT1DC2JH3J%2F397700885554%2F96rGlfmibIGlgcZRskXaIFfN" +
			"&trigger_id=398738663015.47445629121.803a0bc887a14d10d2c447fce8b6703c"
	)
	synctest.Test(t, func(t *testing.T) {
		for _, c := range []struct {
			age  time.Duration
			want int
		}{{-301 * time.Second, 401}, {0, 200}, {300 * time.Second, 200}, {301 * time.Second, 401}} {
			time.Sleep(time.Until(time.Unix(1531420618, 0).Add(c.age)))
			status, payload := deliver(secret, "commands", "1531420618", signature, body)
			if status != c.want || (payload != nil) != (c.want == 200) {
				t.Errorf("at %v: status %d and the payload %s, want %d", c.age, status, payload, c.want)
			}
		}
	})
}

func TestOddDeliveriesAreNotAcknowledged(t *testing.T) {
	for name, c := range map[string]struct {
		secret, body string
		want         int
	}{
		"no secret is configured": {"", "{}", http.StatusUnauthorized},
		"oversized":               {"secret", strings.Repeat(" ", 3<<20), http.StatusRequestEntityTooLarge},
		"the handler panics":      {"secret", `"panic"`, http.StatusServiceUnavailable},
	} {
		if status, _ := deliverSigned(c.secret, "events", c.body); status != c.want {
			t.Errorf("%s: status %d, want %d", name, status, c.want)
		}
	}
}

func sample(t *testing.T, name string) json.RawMessage {
	data := testenv.Shared(t, "slack-payloads/"+name)
	switch {
	case strings.HasSuffix(name, ".form"):
		_, data = deliverSigned("secret", "commands", strings.TrimSpace(string(data)))
	case strings.HasPrefix(name, "socket_"):
		var envelope struct{ Payload json.RawMessage }
		if err := json.Unmarshal(data, &envelope); err != nil {
			t.Fatal(err)
		}
		data = envelope.Payload
	}
	return data
}

func decode[T inbound.Interaction | inbound.Event | inbound.Command](t *testing.T, name string) T {
	decoded, err := inbound.Decode[T](sample(t, name))
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	return decoded
}

func TestSlacksOwnSamplesGiveTheirInstallationAndActor(t *testing.T) {
	interaction := func(name string) inbound.Origin { return decode[inbound.Interaction](t, name).Origin() }
	event := func(name string) inbound.Origin { return decode[inbound.Event](t, name).Origin() }
	command := func(name string) inbound.Origin { return decode[inbound.Command](t, name).Origin() }
	for name, c := range map[string]struct {
		read                     func(string) inbound.Origin
		installation, user, team string
	}{
		"block_actions_message.json":          {interaction, "T03E94MJU", "U03E94MK0", "T03E94MJU"},
		"block_actions_view.json":             {interaction, "T123", "U123", "T123"},
		"block_actions_grid_org_install.json": {interaction, "E111", "W111", "T_expected"},
		"socket_block_actions.json":           {interaction, "T111", "U111", "T111"},
		"view_submission.json":                {interaction, "T12345678", "U12345678", "T12345678"},
		"view_submission_slack_connect.json":  {interaction, "T-installed-workspace", "W111", "T-other-side"},
		"app_home_opened.json":                {event, "E111", "W111", ""},
		"app_mention_slack_connect.json":      {event, "T03E94MJU", "U03E94MK0", "T03E94MJU"},
		"socket_app_mention.json":             {event, "T111", "U111", ""},
		"slash_command_grid.form":             {command, "T111E111", "W111", ""},
		"socket_slash_command.json":           {command, "T111", "U111", ""},
	} {
		if got := c.read(name); strings.Join(got.Installation, "") != c.installation || got.UserID != c.user || got.UserTeam != c.team {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestSlacksOwnSamplesGiveTheirContent(t *testing.T) {
	click := decode[inbound.Interaction](t, "socket_block_actions.json")
	form := decode[inbound.Interaction](t, "view_submission.json")
	mention := decode[inbound.Event](t, "socket_app_mention.json").Event
	got := []any{
		click.Actions[0].Value, click.Container.ChannelID, click.Container.MessageTs, click.Message.User,
		form.View.State.Values["comment"]["single_action"].Value, form.View.LastInput(),
		mention.Text, string(mention.Channel), decode[inbound.Command](t, "slash_command_grid.form").Text,
	}
	want := []any{"underlying", "C111", "1605853634.000400", "U222", "Just amazing!", "comment", "<@U222> hey", "C111", "Hi"}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
