package limits

import (
	"crypto/rand"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"reflect"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/config/environ"
	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/server"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

// sender is a second reading of who a payload is from.
type sender struct {
	User, Team, Enterprise struct{ ID string }
	View                   struct {
		Installed string `json:"app_installed_team_id"`
	}
	ResponseURL string `json:"response_url"`
}

// FuzzSlackPayload delivers signed payloads about a pending request, whose id stands in for "$ID".
func FuzzSlackPayload(f *testing.F) {
	const ana = `"user":{"id":"U0ANA","team_id":"T0HOME"},"team":{"id":"T0HOME"}`
	const approve = `"type":"block_actions","container":{"channel_id":"C0APPROVALS"},"actions":[{"action_id":"gp1.approve","value":"$ID/1/0/0"}]`
	for _, seed := range []string{
		`{` + ana + `,` + approve + `}`, `{"user":{"id":"U0CY"},"team":{"id":"T0HOME"},` + approve + `}`,
		`{"user":{"id":"U0ANA"},"team":{"id":"T0PARTNER"},` + approve + `}`,
		`{` + ana + `,"type":"block_actions","actions":[{"action_id":"gp1.approve_all","value":"$ID/1"}]}`,
		`{` + ana + `,"type":"block_actions","actions":[{"action_id":"gp1.review","value":"$ID/1/0/9"}]}`,
		`{` + ana + `,"type":"view_submission","view":{"callback_id":"gp1.submit_reject","private_metadata":"$ID/1/0/0"}}`,
		`{` + ana + `,"type":"view_submission","view":{"callback_id":"gp1.submit_edit","private_metadata":"$ID/1/0/0",` +
			`"state":{"values":{"arg.0":{"value":{"value":"7"}}}},"blocks":[{"type":"input","block_id":"arg.0"}]}}`, `null`,
	} {
		f.Add(uint8(0), seed)
	}
	f.Add(uint8(1), `{"type":"event_callback","team_id":"T0HOME","event":{"type":"app_mention","user":"U0ANA","channel":"C0GENERAL","text":"approve $ID","ts":"1.1"}}`)
	f.Add(uint8(1), `{"type":"event_callback","authorizations":[{"team_id":"T0HOME"}],"event":{"type":"user_change","user":{"id":"U0ANA"}}}`)
	f.Add(uint8(2), `team_id=T0HOME&user_id=U0ANA&text=show+$ID`)
	f.Add(uint8(2), `team_id=T0HOME&user_id=U0ANA&text=pending`)

	s := stack.Prepare(f, stack.Options{})
	file, err := config.Parse("gatepost.yaml", []byte(stack.Defaults), func(string) (string, bool) { return "", false })
	s.Check(err)
	var log panicLog
	replica, err := server.New(f.Context(), server.Options{Config: file, Log: slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelWarn})), Env: environ.Env{
		RedisURL: s.RedisURL, EncryptionKeys: [][]byte{make([]byte, 32)},
		SlackAPIURL: s.Sim.APIURL(), SlackBotToken: s.Sim.BotToken(), SlackSigningSecret: s.Sim.SigningSecret(),
	}})
	s.Check(err)
	gate := replica.Approvals()

	var r *request.Request // few payloads touch it, so it serves until one does
	f.Fuzz(func(t *testing.T, which uint8, payload string) {
		var from sender
		if _ = json.Unmarshal([]byte(payload), &from); from.ResponseURL != "" {
			return // the bot would call that address
		}
		if r == nil {
			r = pending(t, gate)
		}
		touched := false
		defer func() {
			if touched {
				_, _ = gate.Cancel(t.Context(), "billing", r.ID)
				r = nil
			}
		}()
		route, body := []string{"interactions", "events", "commands"}[which%3], strings.ReplaceAll(payload, "$ID", r.ID)
		if route == "interactions" {
			body = "payload=" + url.QueryEscape(body)
		}
		deliver := func(signed string) (status int, changed bool) {
			now, answer := strconv.FormatInt(time.Now().Unix(), 10), httptest.NewRecorder()
			delivery := httptest.NewRequest(http.MethodPost, "/slack/"+route, strings.NewReader(body))
			delivery.Header.Set("X-Slack-Request-Timestamp", now)
			delivery.Header.Set("X-Slack-Signature", slacksim.Sign(s.Sim.SigningSecret(), now, signed))
			replica.Handler().ServeHTTP(answer, delivery)
			after, err := gate.Get(t.Context(), r.ID)
			if err != nil || answer.Body.Len() > 0 && !json.Valid(answer.Body.Bytes()) {
				t.Fatalf("the answer is %s, and the request gives %v", answer.Body, err)
			}
			touched = touched || !reflect.DeepEqual(after, r)
			return answer.Code, after.Status != request.Pending || after.Revision != 1 || len(after.Votes) > 0
		}

		if status, changed := deliver(body + " "); status != http.StatusUnauthorized || changed {
			t.Fatalf("another body's signature gives %d, and a change: %v", status, changed)
		}
		status, changed := deliver(body)
		approver := from.User.ID == "U0ANA" || from.User.ID == "U0BEN"
		home := from.Team.ID == slacksim.TeamID || from.Enterprise.ID == slacksim.TeamID || from.View.Installed == slacksim.TeamID
		if changed && (route != "interactions" || status != http.StatusOK || !approver || !home) {
			t.Fatalf("a delivery to %s from %+v changed the request, and got %d", route, from, status)
		}
		if line := log.line.Swap(nil); line != nil {
			t.Fatal(*line)
		}
	})
}

// pending makes a request, and returns it as it reads back.
func pending(t *testing.T, gate *approvals.Service) *request.Request {
	r, _, err := gate.Ask(t.Context(), approvals.Ask{Key: rand.Text(), Call: request.Call{Agent: "billing", Tool: "refund", Args: []byte(`{"cents":1}`)}})
	if err == nil {
		r, err = gate.Get(t.Context(), r.ID)
	}
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// panicLog keeps only the last line that tells of a panic, so a long run does not grow it.
type panicLog struct{ line atomic.Pointer[string] }

func (l *panicLog) Write(line []byte) (int, error) {
	if testenv.Crashed(string(line)) {
		l.line.Store(new(string(line)))
	}
	return len(line), nil
}
