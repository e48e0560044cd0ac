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
	// Agent is whose card the call posts or updates, if it does.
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
	rooms map[seat]*room
}

// room is a lane's calls in one channel, while any are under way or at its door.
type room struct {
	users   int
	entered time.Time     // when a call last started
	vacated chan struct{} // tells those at the door that a call has ended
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
	// ends splits those by agent.
	ends map[queue]time.Time
}

type queue struct {
	agent  string
	urgent bool
}

// Do makes the call if it is its turn, or nearly so, and otherwise returns a
// LaterError with a turn of its own. do returns Retry-After if Slack refused it.
func (p *Pacer) Do(ctx context.Context, call Call, do func() (retryAfter time.Duration, err error)) error {
	r := p.join(call)
	defer p.part(call, r)
	wait, admitted := p.enter(call, r)
	if !admitted {
		return LaterError{After: wait}
	}
	defer p.leave(call, r)
	if wait > 0 {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	retryAfter, err := do()
	if retryAfter <= 0 {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	now, l := time.Now(), p.lane(call.Lane)
	l.throttled, l.next = true, latest(l.next, now.Add(retryAfter))
	return LaterError{After: l.enqueue(call, now, call.Every)}
}

func (p *Pacer) lane(name string) *lane {
	if p.lanes[name] == nil {
		p.lanes[name] = &lane{ends: map[queue]time.Time{}}
	}
	return p.lanes[name]
}

func (p *Pacer) join(call Call) *room {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lanes == nil {
		p.lanes, p.busy, p.rooms = map[string]*lane{}, map[seat]int{}, map[seat]*room{}
	}
	shared, _ := call.seats()
	if p.rooms[shared] == nil {
		p.rooms[shared] = &room{vacated: make(chan struct{}, cutIn)}
	}
	p.rooms[shared].users++
	return p.rooms[shared]
}

func (p *Pacer) part(call Call, r *room) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if r.users--; r.users == 0 {
		shared, _ := call.seats()
		delete(p.rooms, shared)
	}
}

// enter waits a moment for a seat, which costs less than a job that comes back.
func (p *Pacer) enter(call Call, r *room) (wait time.Duration, admitted bool) {
	giveUp := time.NewTimer(busyWait)
	defer giveUp.Stop()
	for patient := true; ; {
		if wait, admitted = p.admit(call, r, time.Now(), patient); admitted || wait > 0 {
			return wait, admitted
		}
		select {
		case <-r.vacated:
		case <-giveUp.C:
			patient = false
		}
	}
}

// admit gives a call a seat or a later turn. A patient call gets neither while seats are changing hands quickly.
func (p *Pacer) admit(call Call, r *room, now time.Time, patient bool) (wait time.Duration, admitted bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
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
	throttled := l != nil && l.throttled
	if p.busy[shared] >= seats {
		step := min(now.Sub(r.entered), busyWait)
		if throttled {
			step = call.Every
		} else if patient && step < busyWait {
			return 0, false
		}
		return p.lane(call.Lane).enqueue(call, now, step), false
	}
	if throttled {
		if wait = l.next.Sub(now); wait > patience || (!call.Urgent && now.Before(l.urgentEnd)) {
			return l.enqueue(call, now, call.Every), false
		}
		l.next = latest(l.next, now).Add(call.Every)
	}
	r.entered = now
	p.busy[shared]++
	p.busy[own]++
	return wait, true
}

// enqueue gives each waiting call another time, so that a backlog does not come back all at once.
func (l *lane) enqueue(call Call, now time.Time, step time.Duration) time.Duration {
	own := queue{call.Agent, call.Urgent}
	turn, end := latest(now.Add(busyWait), l.next, l.ends[own]), &l.urgentEnd
	if !call.Urgent {
		turn, end = latest(turn, l.urgentEnd), &l.otherEnd
	}
	l.ends[own], *end = turn.Add(step), latest(*end, turn.Add(step))
	return turn.Sub(now)
}

func (p *Pacer) leave(call Call, r *room) {
	p.mu.Lock()
	defer p.mu.Unlock()
	shared, own := call.seats()
	for _, seat := range []seat{shared, own} {
		if p.busy[seat]--; p.busy[seat] == 0 {
			delete(p.busy, seat)
		}
	}
	select {
	case r.vacated <- struct{}{}:
	default:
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
