package slacksim

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/internal/base/pause"
)

// The ways in which a delivery fails.
var (
	ErrUnreachable = errors.New("the app could not be reached")
	ErrTimeout     = errors.New("the app did not acknowledge in time")
	errStatus      = errors.New("the app answered")
)

// A Route is one of the three ways into an app, named as in its URL.
type Route string

// The routes.
const (
	Interactions Route = "interactions"
	Events       Route = "events"
	Commands     Route = "commands"
)

// A Delivery is one attempt to tell the app something.
type Delivery struct {
	Route   Route
	Type    string          // such as "block_actions", "app_mention" or "/gatepost"
	Payload json.RawMessage // as in a Socket Mode envelope
	Retry   int             // zero on the first attempt
	Reply   []byte          // the acknowledgement's body
	Err     error           // why it was not acknowledged
}

// DeliverTo sends deliveries as signed HTTP to /slack/interactions, /slack/events
// and /slack/commands under baseURL. While that is empty, as it is at first,
// they go over Socket Mode.
func (s *Sim) DeliverTo(baseURL string) {
	s.change(func() { s.appURL = strings.TrimSuffix(baseURL, "/") })
}

// Deliveries returns the finished deliveries of the given types, or of all, oldest first.
func (s *Sim) Deliveries(types ...string) []Delivery {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.deliveries), func(d Delivery) bool {
		return len(types) > 0 && !slices.Contains(types, d.Type)
	})
}

// Redeliver sends a delivery again, as Slack does when it misses an
// acknowledgement, and returns the new attempt. Its reply is not acted on.
func (s *Sim) Redeliver(d Delivery) Delivery {
	d.Retry++
	return s.deliver(d)
}

// deliver makes one attempt. The Err that d comes with is the reason for a retry.
func (s *Sim) deliver(d Delivery) Delivery {
	s.mu.Lock()
	appURL := s.appURL
	s.mu.Unlock()

	ctx, cancel := context.WithTimeout(s.ctx, s.config.AckTimeout)
	defer cancel()
	if appURL == "" {
		d.Reply, d.Err = s.overSocket(ctx, d)
	} else {
		d.Reply, d.Err = s.overHTTP(ctx, appURL, d)
	}
	if d.Err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		d.Err = ErrTimeout
	}
	s.change(func() { s.deliveries = appendToLog(s.deliveries, d) })
	return d
}

func (s *Sim) overHTTP(ctx context.Context, appURL string, d Delivery) ([]byte, error) {
	body, contentType := d.httpBody()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, appURL+"/slack/"+string(d.Route), strings.NewReader(body))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	timestamp := strconv.FormatInt(time.Now().Unix(), 10)
	request.Header.Set("Content-Type", contentType)
	request.Header.Set("X-Slack-Request-Timestamp", timestamp)
	request.Header.Set("X-Slack-Signature", Sign(s.signingSecret, timestamp, body))
	if d.Route == Events && d.Retry > 0 {
		request.Header.Set("X-Slack-Retry-Num", strconv.Itoa(d.Retry))
		request.Header.Set("X-Slack-Retry-Reason", retryReason(d.Err))
	}
	response, err := s.client.Do(request)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%w %d", errStatus, response.StatusCode)
	}
	return io.ReadAll(io.LimitReader(response.Body, maxBody))
}

func (d Delivery) httpBody() (body, contentType string) {
	form := url.Values{}
	switch d.Route {
	case Events:
		return string(d.Payload), "application/json"
	case Interactions:
		form.Set("payload", string(d.Payload))
	case Commands:
		var fields map[string]string
		_ = json.Unmarshal(d.Payload, &fields)
		for key, value := range fields {
			form.Set(key, value)
		}
	}
	return form.Encode(), "application/x-www-form-urlencoded"
}

func retryReason(err error) string {
	if errors.Is(err, errStatus) {
		return "http_error"
	}
	if errors.Is(err, ErrUnreachable) {
		return "connection_failed"
	}
	return "http_timeout"
}

// Sign returns the X-Slack-Signature of a request.
func Sign(secret, timestamp, body string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte("v0:" + timestamp + ":" + body))
	return fmt.Sprintf("v0=%x", mac.Sum(nil))
}

// verificationToken is the obsolete shared secret that payloads still carry.
const verificationToken = "deprecated"

// eventScopes are the subscriptions that the Sim knows, and the scope that each needs.
var eventScopes = map[string]string{
	"app_home_opened":         "",
	"app_mention":             "app_mentions:read",
	"message.channels":        "channels:history",
	"message.groups":          "groups:history",
	"message.im":              "im:history",
	"subteam_members_changed": "usergroups:read",
	"user_change":             "users:read",
}

// event wraps inner for delivery. It returns nothing if the app lacks the subscription or its scope.
func (s *Sim) event(subscription string, inner object) []Delivery {
	if s.checkScope(eventScopes[subscription]) != nil || s.config.Events != nil && !slices.Contains(s.config.Events, subscription) {
		return nil
	}
	if inner["event_ts"] = inner["ts"]; inner["ts"] == nil {
		inner["event_ts"] = s.newTS()
	}
	kind, _ := inner["type"].(string)
	return []Delivery{{Route: Events, Type: kind, Payload: encode(object{
		"type": "event_callback", "token": verificationToken, "team_id": TeamID, "api_app_id": AppID,
		"event": inner, "event_id": s.newID("Ev"), "event_time": s.config.Now().Unix(),
		"is_ext_shared_channel": false,
		"authorizations": []object{{
			"enterprise_id": nil, "team_id": TeamID, "user_id": BotUserID, "is_bot": true, "is_enterprise_install": false,
		}},
	})}}
}

func (s *Sim) messageEvent(c *conversation, inner object) []Delivery {
	if c.BotAbsent {
		return nil
	}
	inner["channel"], inner["channel_type"] = c.ID, c.kind().event
	return s.event("message."+c.kind().scope, inner)
}

// emit makes the first attempt at each event, and leaves retries to the background.
func (s *Sim) emit(events []Delivery) {
	for _, e := range events {
		if e = s.deliver(e); worthRetrying(e.Err) {
			s.mu.Lock()
			s.spawn(func() { s.retry(e) })
			s.mu.Unlock()
		}
	}
}

// emitLater emits in the background, for callers that hold the lock.
func (s *Sim) emitLater(events []Delivery) {
	if len(events) > 0 {
		s.spawn(func() { s.emit(events) })
	}
}

func (s *Sim) retry(e Delivery) {
	for _, wait := range s.config.EventRetries {
		if !worthRetrying(e.Err) || !pause.For(s.ctx, wait) {
			return
		}
		e = s.Redeliver(e)
	}
}

func worthRetrying(err error) bool { return err != nil && !errors.Is(err, errNoSocket) }
