package admit

import "context"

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
