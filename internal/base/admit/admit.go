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
	"errors"
	"net"
	"net/http"
	"sync"
	"time"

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

const (
	// bytesPerAgent is how much of large bodies one agent has in memory.
	bytesPerAgent = 24 << 20
	// TransferTime is how long a caller gets to send a body, and to take an answer.
	// A large body may wait as long again for memory.
	TransferTime = 30 * time.Second
	// slotsPerFree is how many slots an agent may hold for each that stays free. So the
	// first agent to flood gets four fifths of them, and the next four fifths of the rest.
	slotsPerFree = 4

	// MaxPermits is how many calls of all agents are worked on at once. A larger pool
	// of Redis connections always has some left for clicks and jobs.
	MaxPermits      = 64
	permitsPerAgent = MaxPermits / 2
	heavyPerAgent   = 4
)

// ErrBusy means that an agent has used up its own share. Nothing was done.
var ErrBusy = errors.New("the agent has too many calls under way")

// share is one agent's part of a limiter.
type share struct {
	calls                        int // under the limiter's lock
	permits, heavyPermits, bytes *semaphore.Weighted
}

// Slot is the slot that an agent's call holds while it is open.
type Slot struct {
	connection *connection
	share      *share
	reserved   int64
	// Heavy marks a call with a large body or answer, of which few are worked on at once.
	Heavy bool
}

type slotKey struct{}

// TakeSlot admits a call of an authenticated agent, or returns ErrBusy. ctx is the
// HTTP request's. On a server without Install, nothing is limited.
func TakeSlot(ctx context.Context, agent string) (*Slot, error) {
	c, ok := ctx.Value(connectionKey{}).(*connection)
	if !ok {
		c = &connection{limiter: newLimiter(1)}
	}
	l := c.limiter
	l.mu.Lock()
	defer l.mu.Unlock()
	s := l.agents[agent]
	if s == nil {
		s = &share{
			permits: semaphore.NewWeighted(permitsPerAgent), heavyPermits: semaphore.NewWeighted(heavyPerAgent),
			bytes: semaphore.NewWeighted(bytesPerAgent),
		}
		l.agents[agent] = s
	}
	// A tenth of the connections is never an agent's, so that Slack gets through.
	if free := l.capacity - l.capacity/10 - l.calls; s.calls >= slotsPerFree*free {
		return nil, ErrBusy
	}
	l.calls, s.calls, c.calls = l.calls+1, s.calls+1, c.calls+1
	return &Slot{connection: c, share: s}, nil
}

// Release gives back the slot and its memory.
func (p *Slot) Release() {
	p.shrinkTo(0)
	c, l := p.connection, p.connection.limiter
	l.mu.Lock()
	defer l.mu.Unlock()
	l.calls, p.share.calls, c.calls = l.calls-1, p.share.calls-1, c.calls-1
}

// reserve waits until bytes fit in the agent's share of memory, and holds them as long as the slot.
func (p *Slot) reserve(ctx context.Context, bytes int64) error {
	ctx, cancel := context.WithTimeout(ctx, TransferTime)
	defer cancel()
	if p.share.bytes.Acquire(ctx, bytes) != nil {
		return ErrBusy
	}
	p.reserved, p.Heavy = bytes, true
	return nil
}

// shrinkTo gives back what was reserved beyond bytes.
func (p *Slot) shrinkTo(bytes int64) {
	if p.reserved > bytes {
		p.share.bytes.Release(p.reserved - bytes)
		p.reserved = bytes
	}
}

// Context returns a context under which Do takes its permits from this slot.
func (p *Slot) Context(ctx context.Context) context.Context {
	return context.WithValue(ctx, slotKey{}, p)
}

// Permit lets a call use the processor and Redis. It belongs to one goroutine.
//
// A call queues first behind its own agent's calls and only then with everyone,
// so the shared queue holds few calls of any one agent.
type Permit struct {
	// queues are passed in order, and the last is the shared one. held counts those that have been.
	queues []*semaphore.Weighted
	held   int
}

type permitKey struct{}

// Permit waits for a permit, which must be released even after an error. The
// context that it returns is for Yield.
func (p *Slot) Permit(ctx context.Context) (context.Context, *Permit, error) {
	permit := &Permit{queues: []*semaphore.Weighted{p.share.heavyPermits, p.share.permits, p.connection.limiter.permits}}
	if !p.Heavy {
		permit.queues = permit.queues[1:]
	}
	return context.WithValue(ctx, permitKey{}, permit), permit, permit.acquire(ctx)
}

// acquire fails on an ended ctx only if it would have to wait.
func (p *Permit) acquire(ctx context.Context) error {
	for ; p.held < len(p.queues); p.held++ {
		if queue := p.queues[p.held]; !queue.TryAcquire(1) && queue.Acquire(ctx, 1) != nil {
			return ctx.Err()
		}
	}
	return nil
}

// ReleaseShared is for when only the answer is left to send. A caller that is
// slow to read it then delays its own agent, and no other. p may be nil.
func (p *Permit) ReleaseShared() {
	if p != nil && p.held == len(p.queues) {
		p.held--
		p.queues[p.held].Release(1)
	}
}

// Release gives the permit back. p may be nil.
func (p *Permit) Release() {
	for ; p != nil && p.held > 0; p.held-- {
		p.queues[p.held-1].Release(1)
	}
}

// Yield releases the permit of ctx, if it has one, before a wait on a person or
// on another service. resume waits for the permit again, and fails if ctx has ended.
func Yield(ctx context.Context) (resume func() error) {
	p, ok := ctx.Value(permitKey{}).(*Permit)
	if !ok || p.held < len(p.queues) {
		return ctx.Err
	}
	p.Release()
	return func() error {
		if err := ctx.Err(); err != nil {
			return err
		}
		return p.acquire(ctx)
	}
}

// Do does work under a permit if ctx carries a slot, and otherwise at once.
func Do(ctx context.Context, work func(context.Context) error) error {
	p, ok := ctx.Value(slotKey{}).(*Slot)
	if !ok {
		return work(ctx)
	}
	ctx, permit, err := p.Permit(ctx)
	defer permit.Release()
	if err != nil {
		return err
	}
	return work(ctx)
}

// Workers limits how many of a job's workers one agent may have, so that its backlog
// of slow jobs does not delay another agent's. The zero value is ready for use.
type Workers struct {
	mu     sync.Mutex
	agents map[string]*backlog
}

type backlog struct {
	working int
	// end is the latest time at which a job was told to try again.
	end time.Time
}

// Take is TakeUpTo with a limit of three quarters of all workers.
func (w *Workers) Take(agent string, workers int) (release func(), later time.Duration) {
	return w.TakeUpTo(agent, workers-workers/4)
}

// TakeUpTo gives an agent a worker if it has fewer than limit, and otherwise says when its
// job should try again. Each job gets a later time, so that a backlog does not return all at once.
func (w *Workers) TakeUpTo(agent string, limit int) (release func(), later time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.agents == nil {
		w.agents = map[string]*backlog{}
	}
	b := w.agents[agent]
	if b == nil {
		b = &backlog{}
		w.agents[agent] = b
	}
	if b.working >= limit {
		later = max(time.Until(b.end), 100*time.Millisecond) + 10*time.Millisecond
		b.end = time.Now().Add(later)
		return nil, later
	}
	b.working++
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		b.working--
	}, 0
}
