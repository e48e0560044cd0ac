package inbound

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/gorilla/websocket"

	"github.com/gatepost-bot/gatepost/internal/base/pause"
)

const (
	// Slack sends each delivery to any one of an app's connections. With two,
	// either can drop and leave no gap. slack-go's client has one, and closes
	// it before it dials again.
	connections = 2
	pingEvery   = 10 * time.Second
	// silenceLimit is how long a connection may stay without a frame before it counts as dead.
	silenceLimit = 3 * pingEvery
	writeWithin  = 2 * time.Second
)

// Socket receives over Socket Mode until ctx ends. address calls apps.connections.open.
func (r *Receiver) Socket(ctx context.Context, address func(context.Context) (string, error)) {
	var running sync.WaitGroup
	for range connections {
		running.Go(func() { r.stayConnected(ctx, address, &running) })
	}
	running.Wait()
}

func (r *Receiver) stayConnected(ctx context.Context, address func(context.Context) (string, error), running *sync.WaitGroup) {
	for failures := 0; ctx.Err() == nil; {
		started := time.Now()
		conn, err := dial(ctx, address)
		if err == nil {
			leaving := make(chan struct{})
			running.Go(func() { (&socket{conn: conn}).serve(ctx, r, sync.OnceFunc(func() { close(leaving) })) })
			<-leaving
		} else if ctx.Err() == nil {
			r.log.Error("cannot connect to Slack's Socket Mode, so clicks may not arrive; check GATEPOST_SLACK_APP_TOKEN", "error", err)
		}
		if err == nil && time.Since(started) > time.Second {
			failures = 0
			continue
		}
		pause.For(ctx, pause.BackOff(failures, 250*time.Millisecond, 30*time.Second))
		failures++
	}
}

func dial(ctx context.Context, address func(context.Context) (string, error)) (*websocket.Conn, error) {
	url, err := address(ctx)
	if err != nil {
		return nil, err
	}
	conn, _, err := websocket.DefaultDialer.DialContext(ctx, url, nil) //nolint:bodyclose // the library says that it need not be closed
	return conn, err
}

type socket struct {
	conn    *websocket.Conn
	writing sync.Mutex
}

type envelope struct {
	ID      string          `json:"envelope_id"`
	Type    Kind            `json:"type"`
	Reason  string          `json:"reason"`
	Payload json.RawMessage `json:"payload"`
}

// serve handles deliveries until the connection ends. It calls leaving as soon
// as Slack announces that end, and goes on reading, so the replacement overlaps.
func (s *socket) serve(ctx context.Context, r *Receiver, leaving func()) {
	var handling sync.WaitGroup
	defer s.conn.Close()
	defer handling.Wait()
	defer leaving()
	alive, stop := context.WithCancel(ctx)
	defer stop()
	go s.keepAlive(alive)

	s.conn.SetReadLimit(maxPayload)
	expectMore := func(string) error {
		return errors.Join(s.conn.SetReadDeadline(time.Now().Add(silenceLimit)), alive.Err())
	}
	s.conn.SetPongHandler(expectMore)
	for expectMore("") == nil {
		_, frame, err := s.conn.ReadMessage()
		if err != nil {
			return
		}
		var e envelope
		switch err := json.Unmarshal(frame, &e); {
		case err != nil:
			r.log.Warn("Slack sent a Socket Mode frame that is not an envelope")
		case e.Type == "disconnect":
			r.log.Debug("Slack is ending a Socket Mode connection", "reason", e.Reason)
			leaving()
		case e.ID != "":
			handling.Go(func() { s.handle(r, e) })
		}
	}
}

// keepAlive pings until ctx ends, and then interrupts the reader, but not the acknowledgements still to be written.
func (s *socket) keepAlive(ctx context.Context) {
	for ticks := time.Tick(pingEvery); ; {
		select {
		case <-ticks:
			_ = s.conn.WriteControl(websocket.PingMessage, nil, time.Now().Add(writeWithin))
		case <-ctx.Done():
			_ = s.conn.NetConn().SetReadDeadline(time.Now())
			return
		}
	}
}

func (s *socket) handle(r *Receiver, e envelope) {
	acknowledge := func(body any) {
		s.writing.Lock()
		defer s.writing.Unlock()
		_ = s.conn.SetWriteDeadline(time.Now().Add(writeWithin))
		err := s.conn.WriteJSON(struct {
			ID      string `json:"envelope_id"`
			Payload any    `json:"payload,omitempty"`
		}{e.ID, body})
		if err != nil {
			r.log.Warn("cannot acknowledge a delivery from Slack", "error", err)
		}
	}
	if err := r.receive(e.Type, e.Payload, acknowledge); errors.Is(err, ErrMalformed) || errors.Is(err, ErrForeign) {
		acknowledge(nil)
	}
}
