package inbound

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gorilla/websocket"

	"github.com/gatepost-bot/gatepost/internal/base/pause"
)

const (
	// Connections is how many a replica holds. Slack sends each delivery to any one of an app's connections. With
	// two, either can drop and leave no gap. slack-go's client has one, and closes it before it dials again.
	Connections = 2
	// maxConnections is the most that Slack allows an app.
	maxConnections = 10
	pingEvery      = 10 * time.Second
	// silenceLimit is how long a connection may stay without a frame before it counts as dead.
	silenceLimit = 3 * pingEvery
	writeWithin  = 2 * time.Second
)

// The reasons for ending a connection that are not routine.
const (
	linkDisabled = "link_disabled"
	tooMany      = "too_many_websockets"
)

// ErrLinkDisabled means that Socket Mode is off in the app's settings.
var ErrLinkDisabled = errors.New("Socket Mode is switched off") //nolint:staticcheck // a proper noun

// SocketStatus is how a receiver fares in Socket Mode.
type SocketStatus struct {
	// Open counts its connections, each from the moment that it is dialled.
	Open int `json:"open"`
	// Disabled is set from when Slack says that Socket Mode is off until the next delivery.
	Disabled bool `json:"disabled,omitempty"`
	// Refused is set while it lacks a connection because the app has too many.
	Refused bool `json:"refused,omitempty"`
}

type socketCounts struct {
	open, refused atomic.Int64
	disabled      atomic.Bool
}

// SocketStatus is the status now.
func (r *Receiver) SocketStatus() SocketStatus {
	return SocketStatus{Open: int(r.sockets.open.Load()), Disabled: r.sockets.disabled.Load(), Refused: r.sockets.refused.Load() > 0}
}

// Socket receives over Socket Mode until ctx ends. address calls apps.connections.open. For each
// new connection, greeted is told how many Slack counts that are not this receiver's.
func (r *Receiver) Socket(ctx context.Context, address func(context.Context) (string, error), greeted func(ctx context.Context, others int)) {
	var running sync.WaitGroup
	for range Connections {
		running.Go(func() { r.stayConnected(ctx, address, greeted, &running) })
	}
	running.Wait()
}

func (r *Receiver) stayConnected(ctx context.Context, address func(context.Context) (string, error), greeted func(context.Context, int), running *sync.WaitGroup) {
	for failures := 0; ctx.Err() == nil; {
		started, reason := time.Now(), ""
		s, err := r.dial(ctx, address)
		if err == nil {
			leaving := make(chan string, 1)
			s.greeted = func(others int) { running.Go(func() { greeted(ctx, others) }) }
			running.Go(func() { s.serve(ctx, r, leaving) })
			reason = <-leaving
		}
		switch {
		case ctx.Err() != nil:
			return
		case err != nil:
			r.log.Error("cannot connect to Slack's Socket Mode, so clicks may not arrive; check GATEPOST_SLACK_APP_TOKEN", "error", err)
		case reason == linkDisabled:
			r.sockets.disabled.Store(true)
			r.log.Error("Socket Mode is switched off in the Slack app, so no click arrives; switch it on in the app's settings", "reason", reason)
		case reason == tooMany:
			r.sockets.refused.Add(1)
			r.log.Error("Slack refuses a Socket Mode connection, as the app has its ten already, so clicks may go to dead ones "+
				"or to another deployment; run gatepost doctor", "reason", reason)
		case time.Since(started) > time.Second:
			failures = 0
			continue
		}
		pause.For(ctx, pause.BackOff(failures, 250*time.Millisecond, 30*time.Second))
		if failures++; reason == tooMany {
			r.sockets.refused.Add(-1)
		}
	}
}

// CountOthers returns how many connections Slack counts that are not this receiver's. It opens one
// more to learn that, and handles whatever Slack sends there before it has closed.
func (r *Receiver) CountOthers(ctx context.Context, address func(context.Context) (string, error)) (others int, err error) {
	s, err := r.dial(ctx, address)
	if err != nil {
		return 0, err
	}
	err = errors.New("the connection ended before Slack's greeting")
	s.greeted = func(n int) {
		others, err = n, nil
		s.sayGoodbye()
	}
	leaving := make(chan string, 1)
	s.serve(ctx, r, leaving)
	switch <-leaving {
	case linkDisabled:
		return 0, ErrLinkDisabled
	case tooMany:
		return maxConnections - r.SocketStatus().Open, nil
	default:
		return others, err
	}
}

// dial opens a connection, which must then be served.
func (r *Receiver) dial(ctx context.Context, address func(context.Context) (string, error)) (*socket, error) {
	url, err := address(ctx)
	if err != nil {
		return nil, err
	}
	r.sockets.open.Add(1)                                              // Slack may count it, and say so on another, before the dial returns
	conn, _, err := websocket.DefaultDialer.DialContext(ctx, url, nil) //nolint:bodyclose // the library says that it need not be closed
	if err != nil {
		r.sockets.open.Add(-1)
		return nil, err
	}
	return &socket{conn: conn}, nil
}

type socket struct {
	conn    *websocket.Conn
	greeted func(others int)
	writing sync.Mutex
}

type envelope struct {
	ID          string          `json:"envelope_id"`
	Type        Kind            `json:"type"`
	Reason      string          `json:"reason"`
	Connections int             `json:"num_connections"`
	Payload     json.RawMessage `json:"payload"`
}

// serve handles deliveries until the connection ends. It sends Slack's reason, or "", on leaving
// as soon as that end is announced, and goes on reading, so the replacement overlaps.
func (s *socket) serve(ctx context.Context, r *Receiver, leaving chan<- string) {
	var handling sync.WaitGroup
	var once sync.Once
	leave := func(reason string) { once.Do(func() { leaving <- reason }) }
	defer r.sockets.open.Add(-1)
	defer s.conn.Close()
	defer s.sayGoodbye()
	defer handling.Wait()
	defer leave("")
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
		case e.Type == "hello":
			s.greeted(max(e.Connections-r.SocketStatus().Open, 0))
		case e.Type == "disconnect":
			r.log.Debug("Slack is ending a Socket Mode connection", "reason", e.Reason)
			if leave(e.Reason); e.Reason == linkDisabled || e.Reason == tooMany {
				return
			}
		case e.ID != "":
			r.sockets.disabled.Store(false)
			handling.Go(func() { s.handle(r, e) })
		}
	}
}

// sayGoodbye sends the Close frame, so that Slack need not find out by itself that the connection is dead.
func (s *socket) sayGoodbye() {
	_ = s.conn.WriteControl(websocket.CloseMessage, websocket.FormatCloseMessage(websocket.CloseNormalClosure, ""), time.Now().Add(writeWithin))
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
