// Package admit shares a replica among its callers, so that none of them can
// starve another or delay a click in Slack.
//
//   - Connections are kept below the limit on open files. At that limit the one
//     that has been idle longest is closed, unless it carries an agent's call.
//   - Each open call of an agent, even a long poll, takes a slot. No agent can take them all.
//   - A large body waits, unread, until it fits in its agent's share of memory.
//   - A call uses the processor and Redis only while it holds a permit. Slack's
//     deliveries need none, so they wait behind few calls however many come.
//
// All of it is local to the process, and none of it can let a call run.
package admit

import (
	"container/list"
	"context"
	"net"
	"net/http"
	"sync"

	"golang.org/x/sync/semaphore"
)

// maxConnections bounds memory where the system would allow more files.
const maxConnections = 50_000

// limiter counts the connections, calls and permits of one server.
type limiter struct {
	capacity int
	permits  *semaphore.Weighted

	mu          sync.Mutex
	connections map[net.Conn]*connection
	byActivity  list.List // of *connection, the longest idle first
	agents      map[string]*share
	calls       int
}

type connection struct {
	limiter *limiter
	conn    net.Conn
	element *list.Element
	// calls counts the agents' calls that it carries, under the limiter's lock.
	calls int
}

type connectionKey struct{}

func newLimiter(capacity int) *limiter {
	return &limiter{
		capacity: capacity, permits: semaphore.NewWeighted(MaxPermits),
		connections: map[net.Conn]*connection{}, agents: map[string]*share{},
	}
}

// Install puts the limits on a server. It sets ConnContext, ConnState and ReadTimeout.
func Install(server *http.Server) {
	// The other files are for Redis, Slack, tool servers and webhooks.
	files := openFileLimit()
	l := newLimiter(min(files-min(files/2, 1024), maxConnections))
	server.ConnContext, server.ConnState = l.accept, l.observe
	server.ReadTimeout = TransferTime // the server lifts it at the body's end, so it ends no long poll
}

func (l *limiter) accept(ctx context.Context, conn net.Conn) context.Context {
	c := &connection{limiter: l, conn: conn}
	l.mu.Lock()
	c.element, l.connections[conn] = l.byActivity.PushBack(c), c
	var evicted *connection
	if len(l.connections) > l.capacity {
		evicted = l.longestIdle()
		l.forget(evicted)
	}
	l.mu.Unlock()
	if evicted != nil {
		_ = evicted.conn.Close()
	}
	return context.WithValue(ctx, connectionKey{}, c)
}

// longestIdle finds a connection without a call. There always is one, since the newest has none yet.
func (l *limiter) longestIdle() *connection {
	for {
		c := l.byActivity.Front().Value.(*connection)
		if c.calls == 0 {
			return c
		}
		l.byActivity.MoveToBack(c.element)
	}
}

func (l *limiter) observe(conn net.Conn, state http.ConnState) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch c := l.connections[conn]; {
	case c == nil:
	case state == http.StateClosed, state == http.StateHijacked:
		l.forget(c)
	default:
		l.byActivity.MoveToBack(c.element)
	}
}

func (l *limiter) forget(c *connection) {
	l.byActivity.Remove(c.element)
	delete(l.connections, c.conn)
}
