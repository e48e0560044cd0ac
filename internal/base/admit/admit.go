// Package admit shares a replica among its callers, so that none of them can
// starve another or hold up a click.
//
//   - Connections are kept below the limit on open files. At that limit the one
//     that has been silent longest is closed, unless it carries an agent's call.
//   - An agent's open calls, long polls included, leave room for other agents'.
//   - A large body waits, unread, for room in its agent's share of memory.
//   - Only a call that has a turn uses the processor and Redis. Slack's
//     deliveries need no turn, so they wait behind few calls however many come.
//
// All of it is local to the process, and none of it can let a call run.
package admit

import (
	"container/list"
	"context"
	"net"
	"net/http"
	"sync"
)

// maxConnections bounds memory where the system would allow more files.
const maxConnections = 50_000

// door is what one server's callers share.
type door struct {
	capacity int
	working  chan struct{} // holds a token for each turn that is in use

	mu          sync.Mutex
	connections map[net.Conn]*connection
	byActivity  list.List // of *connection, the most silent first
	agents      map[string]*share
	calls       int
}

type connection struct {
	door  *door
	conn  net.Conn
	place *list.Element
	// calls counts the agents' calls that it carries, under the door's lock.
	calls int
}

type connectionKey struct{}

func newDoor(capacity int) *door {
	return &door{
		capacity: capacity, working: make(chan struct{}, Turns),
		connections: map[net.Conn]*connection{}, agents: map[string]*share{},
	}
}

// Install makes a server's callers share it. It sets ConnContext, ConnState and ReadTimeout.
func Install(server *http.Server) {
	// The other files are for Redis, Slack, tool servers and webhooks.
	files := openFileLimit()
	install(server, min(files-min(files/2, 1024), maxConnections))
}

func install(server *http.Server, capacity int) {
	d := newDoor(capacity)
	server.ConnContext, server.ConnState = d.accept, d.observe
	server.ReadTimeout = TransferTime // the server lifts it at the body's end, so it ends no long poll
}

func (d *door) accept(ctx context.Context, conn net.Conn) context.Context {
	c := &connection{door: d, conn: conn}
	d.mu.Lock()
	c.place, d.connections[conn] = d.byActivity.PushBack(c), c
	var evicted *connection
	if len(d.connections) > d.capacity {
		evicted = d.mostSilent()
		d.forget(evicted)
	}
	d.mu.Unlock()
	if evicted != nil {
		_ = evicted.conn.Close()
	}
	return context.WithValue(ctx, connectionKey{}, c)
}

// mostSilent finds a connection without a call. The newest is one.
func (d *door) mostSilent() *connection {
	for {
		c := d.byActivity.Front().Value.(*connection)
		if c.calls == 0 {
			return c
		}
		d.byActivity.MoveToBack(c.place)
	}
}

func (d *door) observe(conn net.Conn, state http.ConnState) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch c := d.connections[conn]; {
	case c == nil:
	case state == http.StateClosed, state == http.StateHijacked:
		d.forget(c)
	default:
		d.byActivity.MoveToBack(c.place)
	}
}

func (d *door) forget(c *connection) {
	d.byActivity.Remove(c.place)
	delete(d.connections, c.conn)
}
