package admit

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// bytesPerAgent is how much of large bodies one agent has in memory.
	bytesPerAgent = 24 << 20
	// TransferTime is how long a caller gets to send a body, and to take an answer.
	// A large body waits as long again for room.
	TransferTime = 30 * time.Second
	// callsPerFree is how many calls an agent may have open for each that stays
	// free, so the first to flood gets four fifths, and the next four fifths of the rest.
	callsPerFree = 4
)

// ErrBusy means that an agent has used up its own share. Nothing was done.
var ErrBusy = errors.New("the agent has too many calls under way")

// share is one agent's part of a door.
type share struct {
	calls   int           // under the door's lock
	working chan struct{} // holds a token for each turn that it has
	heavy   chan struct{} // and one for each of those that is heavy
	bytes   *semaphore.Weighted
}

// Pass is an agent's open call.
type Pass struct {
	connection *connection
	share      *share
	reserved   int64
	// Heavy marks a call with a large body or answer, of which few are worked on at once.
	Heavy bool
}

type passKey struct{}

// Enter admits a call of an authenticated agent, or returns ErrBusy. ctx is the
// HTTP request's. On a server without Install, each call has a door to itself.
func Enter(ctx context.Context, agent string) (*Pass, error) {
	c, ok := ctx.Value(connectionKey{}).(*connection)
	if !ok {
		c = &connection{door: newDoor(1)}
	}
	d := c.door
	d.mu.Lock()
	defer d.mu.Unlock()
	s := d.agents[agent]
	if s == nil {
		s = &share{
			working: make(chan struct{}, turnsPerAgent), heavy: make(chan struct{}, heavyPerAgent),
			bytes: semaphore.NewWeighted(bytesPerAgent),
		}
		d.agents[agent] = s
	}
	// A tenth of the connections is never an agent's, so that Slack gets through.
	if free := d.capacity - d.capacity/10 - d.calls; s.calls >= callsPerFree*free {
		return nil, ErrBusy
	}
	d.calls, s.calls, c.calls = d.calls+1, s.calls+1, c.calls+1
	return &Pass{connection: c, share: s}, nil
}

// Leave ends the call.
func (p *Pass) Leave() {
	p.keep(0)
	c, d := p.connection, p.connection.door
	d.mu.Lock()
	defer d.mu.Unlock()
	d.calls, p.share.calls, c.calls = d.calls-1, p.share.calls-1, c.calls-1
}

// reserve waits for room in the agent's share of memory, and holds it until Leave.
func (p *Pass) reserve(ctx context.Context, bytes int64) error {
	ctx, cancel := context.WithTimeout(ctx, TransferTime)
	defer cancel()
	if p.share.bytes.Acquire(ctx, bytes) != nil {
		return ErrBusy
	}
	p.reserved, p.Heavy = bytes, true
	return nil
}

// keep gives back what was reserved beyond bytes.
func (p *Pass) keep(bytes int64) {
	if p.reserved > bytes {
		p.share.bytes.Release(p.reserved - bytes)
		p.reserved = bytes
	}
}

// Context returns a context under which Do takes turns as this call.
func (p *Pass) Context(ctx context.Context) context.Context {
	return context.WithValue(ctx, passKey{}, p)
}

const (
	// Turns is how many calls of all agents are worked on at once. A pool of
	// Redis connections that is larger always has some that no call can take.
	Turns         = 64
	turnsPerAgent = Turns / 2
	heavyPerAgent = 4
)

// Turn is a call's right to work. It belongs to one goroutine.
//
// A call queues first behind its own agent's calls and only then with everyone,
// so the common queue holds few calls of any one agent.
type Turn struct {
	pass               *Pass
	heavy, own, common bool // the tokens that it holds
}

type turnKey struct{}

// Turn waits for a turn, which must be ended even after an error. Under the
// context that it returns, StepAside lends the turn out.
func (p *Pass) Turn(ctx context.Context) (context.Context, *Turn, error) {
	t := &Turn{pass: p}
	return context.WithValue(ctx, turnKey{}, t), t, t.take(ctx)
}

func (t *Turn) take(ctx context.Context) error {
	if t.pass.Heavy {
		if t.heavy = acquire(ctx, t.pass.share.heavy); !t.heavy {
			return ctx.Err()
		}
	}
	if t.own = acquire(ctx, t.pass.share.working); t.own {
		t.common = acquire(ctx, t.pass.connection.door.working)
	}
	if !t.common {
		return ctx.Err()
	}
	return nil
}

func acquire(ctx context.Context, tokens chan<- struct{}) bool {
	select {
	case tokens <- struct{}{}:
		return true
	default: // ctx.Done allocates, so it is left to those who must wait
	}
	select {
	case tokens <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

// Answer says that only the answer is left to send. Until End, a caller that
// is slow to take it holds up its own agent, and no other.
func (t *Turn) Answer() {
	if t.common {
		<-t.pass.connection.door.working
		t.common = false
	}
}

// End ends the turn.
func (t *Turn) End() {
	if t.Answer(); t.own {
		<-t.pass.share.working
		t.own = false
	}
	if t.heavy {
		<-t.pass.share.heavy
		t.heavy = false
	}
}

// StepAside lends out the turn of ctx, if it has one, for a wait on a person or
// on another service. resume waits for a turn again, and fails if ctx has ended.
func StepAside(ctx context.Context) (resume func() error) {
	t, ok := ctx.Value(turnKey{}).(*Turn)
	if !ok || !t.common {
		return ctx.Err
	}
	t.End()
	return func() error {
		if err := ctx.Err(); err != nil {
			return err
		}
		return t.take(ctx)
	}
}

// Do does work in a turn if ctx is from Pass.Context, and otherwise at once.
func Do(ctx context.Context, work func(context.Context) error) error {
	p, ok := ctx.Value(passKey{}).(*Pass)
	if !ok {
		return work(ctx)
	}
	ctx, turn, err := p.Turn(ctx)
	defer turn.End()
	if err != nil {
		return err
	}
	return work(ctx)
}
