package slacksim

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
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
	"sync"
	"time"

	"github.com/gorilla/websocket"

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
	"channel_archive":         "channels:read",
	"group_archive":           "groups:read",
	"message.channels":        "channels:history",
	"message.groups":          "groups:history",
	"message.im":              "im:history",
	"message.mpim":            "mpim:history",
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

const (
	maxSockets      = 10
	maxAck          = 20_480 // Slack is reported to drop an acknowledgement of this size
	pingInterval    = 5 * time.Second
	disconnectGrace = 10 * time.Second
)

// The reasons for [Sim.Disconnect].
const (
	Warning          = "warning"
	RefreshRequested = "refresh_requested"
	LinkDisabled     = "link_disabled" // Socket Mode has been switched off
)

var errNoSocket = fmt.Errorf("%w: no Socket Mode connection", ErrUnreachable)

var envelopeTypes = map[Route]string{Interactions: "interactive", Events: "events_api", Commands: "slash_commands"}

type socket struct {
	conn    *websocket.Conn
	writing sync.Mutex
	closing bool // it gets no more deliveries; guarded by the Sim's lock
}

func (k *socket) send(frame object) error {
	k.writing.Lock()
	defer k.writing.Unlock()
	return k.write(frame)
}

func (k *socket) write(frame object) error {
	_ = k.conn.SetWriteDeadline(time.Now().Add(disconnectGrace))
	return k.conn.WriteJSON(frame)
}

// Connections counts the Socket Mode connections that deliveries may take.
func (s *Sim) Connections() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.liveSockets())
}

// WaitConnected waits for a Socket Mode connection.
func (s *Sim) WaitConnected(ctx context.Context) error {
	if err := s.Wait(ctx, func() bool { return s.Connections() > 0 }); err != nil {
		return fmt.Errorf("waiting for a Socket Mode connection: %w", err)
	}
	return nil
}

// Disconnect asks the app to leave every connection, and closes those that
// remain ten seconds later. Only after a [Warning] do they still get deliveries.
func (s *Sim) Disconnect(reason string) {
	var sockets []*socket
	s.change(func() {
		sockets = s.liveSockets()
		for _, k := range sockets {
			k.closing = reason != Warning
			s.spawn(func() {
				pause.For(s.ctx, disconnectGrace)
				_ = k.conn.Close()
			})
		}
	})
	for _, k := range sockets {
		_ = k.send(object{"type": "disconnect", "reason": reason, "debug_info": object{"host": "slacksim"}})
	}
}

// DropConnections cuts every connection without a word, as a network would.
func (s *Sim) DropConnections() {
	s.change(func() {
		for _, k := range s.sockets {
			k.closing = true
			_ = k.conn.Close()
		}
	})
}

// SetDeadConnections makes Slack count n connections whose other end is gone. Each takes its share of the deliveries.
func (s *Sim) SetDeadConnections(n int) { s.change(func() { s.deadSockets = n }) }

func (s *Sim) liveSockets() []*socket {
	return slices.DeleteFunc(slices.Clone(s.sockets), func(k *socket) bool { return k.closing })
}

func (s *Sim) appsConnectionsOpen(arguments) (object, error) {
	ticket := rand.Text()
	s.tickets[ticket] = true
	return object{"url": "ws://" + s.addr + "/link?app_id=" + AppID + "&ticket=" + ticket}, nil
}

func (s *Sim) serveSocket(w http.ResponseWriter, r *http.Request) {
	ticket := r.URL.Query().Get("ticket")
	s.mu.Lock()
	valid := s.tickets[ticket]
	delete(s.tickets, ticket)
	s.mu.Unlock()
	if !valid {
		http.Error(w, "this ticket is unknown or used", http.StatusUnauthorized)
		return
	}
	// The ticket is the credential, and clients claim Slack's own origin.
	upgrader := websocket.Upgrader{CheckOrigin: func(*http.Request) bool { return true }}
	conn, err := upgrader.Upgrade(w, r, nil)
	if err != nil {
		return
	}
	defer conn.Close()
	conn.SetReadLimit(maxBody)
	k := &socket{conn: conn}
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	defer s.change(func() { s.sockets = slices.DeleteFunc(s.sockets, func(other *socket) bool { return other == k }) })
	if s.acceptSocket(ctx, k) {
		s.readAcks(k)
	}
}

// acceptSocket accepts a connection if there is room. It holds the write lock throughout,
// so that no envelope is sent before the hello.
func (s *Sim) acceptSocket(ctx context.Context, k *socket) (admitted bool) {
	k.writing.Lock()
	defer k.writing.Unlock()
	frame := object{"type": "disconnect", "reason": "too_many_websockets"}
	s.change(func() {
		if admitted = len(s.sockets)+s.deadSockets < maxSockets && s.ctx.Err() == nil; admitted {
			s.sockets = append(s.sockets, k)
			s.spawn(func() { k.ping(ctx) })
			frame = object{
				"type": "hello", "num_connections": len(s.sockets) + s.deadSockets, "connection_info": object{"app_id": AppID},
				"debug_info": object{"host": "slacksim", "approximate_connection_time": 18060},
			}
		}
	})
	return k.write(frame) == nil && admitted
}

// ping keeps the connection alive until ctx ends, and then closes it.
func (k *socket) ping(ctx context.Context) {
	defer k.conn.Close()
	for pause.For(ctx, pingInterval) {
		_ = k.conn.WriteControl(websocket.PingMessage, []byte("slacksim"), time.Now().Add(disconnectGrace))
	}
}

func (s *Sim) readAcks(k *socket) {
	for {
		_, frame, err := k.conn.ReadMessage()
		if err != nil {
			return
		}
		var ack struct {
			EnvelopeID string          `json:"envelope_id"`
			Payload    json.RawMessage `json:"payload"`
		}
		if len(frame) >= maxAck || json.Unmarshal(frame, &ack) != nil {
			continue
		}
		if string(ack.Payload) == "null" {
			ack.Payload = nil
		}
		s.mu.Lock()
		if pendingAcks, ok := s.pendingAcks[ack.EnvelopeID]; ok {
			delete(s.pendingAcks, ack.EnvelopeID)
			pendingAcks <- ack.Payload
		}
		s.mu.Unlock()
	}
}

// overSocket takes the connections in turn, so that an app cannot rely on any one of them.
func (s *Sim) overSocket(ctx context.Context, d Delivery) ([]byte, error) {
	id, acked := rand.Text(), make(chan []byte, 1)
	s.mu.Lock()
	live := s.liveSockets()
	if len(live) == 0 {
		s.mu.Unlock()
		return nil, errNoSocket
	}
	s.nextSocket++
	turn := s.nextSocket % (len(live) + s.deadSockets)
	if turn >= len(live) {
		s.mu.Unlock()
		<-ctx.Done()
		return nil, ctx.Err()
	}
	k := live[turn]
	s.pendingAcks[id] = acked
	s.mu.Unlock()
	defer s.change(func() { delete(s.pendingAcks, id) })

	envelope := object{
		"envelope_id": id, "type": envelopeTypes[d.Route], "payload": d.Payload,
		"accepts_response_payload": d.Route == Commands || d.Type == "view_submission",
	}
	if d.Route == Events {
		envelope["retry_attempt"], envelope["retry_reason"] = d.Retry, ""
		if d.Retry > 0 {
			envelope["retry_reason"] = "timeout"
		}
	}
	if err := k.send(envelope); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	select {
	case reply := <-acked:
		return reply, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
