// Package pace keeps calls to Slack within its rate limits without tying up workers.
//
// Slack allows bursts of no stated size, and replicas share its limits. So a
// lane runs freely until Slack refuses a call. It then stops for Retry-After,
// and keeps to the documented rate until its backlog has been gone for a minute.
// Agents take turns at a lane, so that one's backlog is not in front of another's card.
package pace

import (
	"context"
	"fmt"
	"sync"
	"time"
)

const (
	// atOnce keeps a channel whose calls hang from taking every worker.
	atOnce = 4
	// cutIn is how many calls may be in front of an agent's only call when it joins them.
	cutIn    = 2 * atOnce
	busyWait = 50 * time.Millisecond
	coolOff  = time.Minute
)

// Call describes a call that is about to be made.
type Call struct {
	// Lane names the limit that the call counts against, and Every is that limit.
	Lane  string
	Every time.Duration
	// Channel is where the call has its effect.
	Channel string
	// Urgent calls go before the others of their lane.
	Urgent bool
	// Agent is whose card an urgent call posts, if it does.
	Agent string
}

// LaterError means that the call should be tried again after a while.
type LaterError struct{ After time.Duration }

func (e LaterError) Error() string { return fmt.Sprintf("Slack's rate limit: wait %v", e.After) }

// Pacer hands out turns. The zero value is ready for use.
type Pacer struct {
	mu    sync.Mutex
	lanes map[string]*lane
	busy  map[seat]int // calls under way
}

// seat is a lane's calls in one channel: those of one agent, or with everyone, all.
type seat struct{ lane, channel, agent string }

// everyone is no agent's name, since those are printable.
const everyone = "\x00"

func (c Call) seats() (shared, own seat) {
	return seat{c.Lane, c.Channel, everyone}, seat{c.Lane, c.Channel, c.Agent}
}

// lane exists while calls have to wait.
type lane struct {
	throttled bool
	next      time.Time // the earliest start of the next call
	// urgentEnd and otherEnd are the last times that were given to calls which had to wait.
	urgentEnd, otherEnd time.Time
	// agentEnds splits urgentEnd by agent.
	agentEnds map[string]time.Time
}

// Do makes the call if it is its turn, or nearly so, and otherwise returns a
// LaterError with a turn of its own. do returns Retry-After if Slack refused it.
func (p *Pacer) Do(ctx context.Context, call Call, do func() (retryAfter time.Duration, err error)) error {
	wait, admitted := p.admit(call, time.Now())
	if !admitted {
		return LaterError{After: wait}
	}
	defer p.leave(call)
	select {
	case <-time.After(wait):
	case <-ctx.Done():
		return ctx.Err()
	}
	retryAfter, err := do()
	if retryAfter <= 0 {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	now, l := time.Now(), p.lane(call.Lane)
	l.throttled, l.next = true, latest(l.next, now.Add(retryAfter))
	return LaterError{After: l.enqueue(call, now)}
}

func (p *Pacer) lane(name string) *lane {
	if p.lanes[name] == nil {
		p.lanes[name] = &lane{agentEnds: map[string]time.Time{}}
	}
	return p.lanes[name]
}

func (p *Pacer) admit(call Call, now time.Time) (wait time.Duration, admitted bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lanes == nil {
		p.lanes, p.busy = map[string]*lane{}, map[seat]int{}
	}
	shared, own := call.seats()
	l := p.lanes[call.Lane]
	if l != nil && now.Sub(latest(l.next, l.urgentEnd, l.otherEnd)) > coolOff {
		delete(p.lanes, call.Lane)
		l = nil
	}
	seats, patience := atOnce, call.Every
	if call.Agent != "" && p.busy[own] == 0 {
		seats, patience = cutIn, cutIn*call.Every
	}
	if p.busy[shared] >= seats {
		return p.lane(call.Lane).enqueue(call, now), false
	}
	if l != nil && l.throttled {
		if wait = l.next.Sub(now); wait > patience || (!call.Urgent && now.Before(l.urgentEnd)) {
			return l.enqueue(call, now), false
		}
		l.next = latest(l.next, now).Add(call.Every)
	}
	p.busy[shared]++
	p.busy[own]++
	return wait, true
}

// enqueue gives each waiting call another time, so that a backlog does not come back all at once.
func (l *lane) enqueue(call Call, now time.Time) time.Duration {
	step, turn := busyWait, latest(now.Add(busyWait), l.next)
	if l.throttled {
		step = call.Every
	}
	if call.Urgent {
		turn = latest(turn, l.agentEnds[call.Agent])
		l.agentEnds[call.Agent], l.urgentEnd = turn.Add(step), latest(l.urgentEnd, turn.Add(step))
	} else {
		turn = latest(turn, l.urgentEnd, l.otherEnd)
		l.otherEnd = turn.Add(step)
	}
	return turn.Sub(now)
}

func (p *Pacer) leave(call Call) {
	p.mu.Lock()
	defer p.mu.Unlock()
	shared, own := call.seats()
	for _, seat := range []seat{shared, own} {
		if p.busy[seat]--; p.busy[seat] == 0 {
			delete(p.busy, seat)
		}
	}
}

func latest(first time.Time, others ...time.Time) time.Time {
	for _, other := range others {
		if other.After(first) {
			first = other
		}
	}
	return first
}
