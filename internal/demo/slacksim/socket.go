package slacksim

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/gorilla/websocket"

	"github.com/gatepost-bot/gatepost/internal/base/pause"
)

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
		if admitted = len(s.sockets) < maxSockets && s.ctx.Err() == nil; admitted {
			s.sockets = append(s.sockets, k)
			s.spawn(func() { k.ping(ctx) })
			frame = object{
				"type": "hello", "num_connections": len(s.sockets), "connection_info": object{"app_id": AppID},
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
	k := live[s.nextSocket%len(live)]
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
