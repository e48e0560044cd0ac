// Package pace keeps calls to Slack within its rate limits without tying up workers.
//
// Slack allows bursts of no stated size, and replicas share its limits. So calls
// go out freely until Slack refuses one. Those under that limit then stop for
// Retry-After, and keep to the documented rate until none has had to wait for a minute.
// Each agent has its own queue, so that one's backlog is not in front of another's card.
//
// x/time/rate does not serve here: it has one queue, and throttles from the start.
package pace

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/gatepost-bot/gatepost/internal/base/pause"
)

const (
	// maxRunning bounds the calls under way in a channel, so that one whose calls hang cannot take every worker.
	maxRunning = 4
	// maxAhead is the higher bound for an agent that has no call under way there, so that a busy agent cannot shut it out.
	maxAhead = 2 * maxRunning
	// shortWait is how long a call waits in its worker for another to end.
	shortWait = 50 * time.Millisecond
	coolOff   = time.Minute
)

// Call describes a call that is about to be made.
type Call struct {
	// Limit names the rate limit that the call counts against, which allows one call in each Every.
	Limit string
	Every time.Duration
	// Channel is where the call has its effect.
	Channel string
	// Urgent calls go before the others under their limit.
	Urgent bool
	// Agent is whose card the call posts or updates, if it does.
	Agent string
}

// LaterError means that the call should be tried again after a while.
type LaterError struct{ After time.Duration }

func (e LaterError) Error() string { return fmt.Sprintf("Slack's rate limit: wait %v", e.After) }

// Pacer decides when each call may start. The zero value is ready for use.
type Pacer struct {
	mu       sync.Mutex
	backlogs map[string]*backlog         // by limit
	channels map[[2]string]*channelCalls // by limit and channel
}

// channelCalls tracks one channel's calls under one limit. It exists while any is running or waiting to start.
type channelCalls struct {
	users, running int
	runningByAgent map[string]int
	lastStart      time.Time
	ended          chan struct{} // tells the waiting calls that a running one has ended
}

// backlog schedules the calls under one limit. It exists while some have had to wait.
type backlog struct {
	throttled bool      // Slack has refused a call
	next      time.Time // the earliest start of the next call
	// urgentEnd and otherEnd are when the urgent calls that wait, and the others, will all have started.
	urgentEnd, otherEnd time.Time
	// ends is the same for each agent's queues.
	ends map[queue]time.Time
}

type queue struct {
	agent  string
	urgent bool
}

// Do makes the call if it may start now or very soon. Otherwise it returns a
// LaterError that says when to try again. do returns Retry-After if Slack refused it.
func (p *Pacer) Do(ctx context.Context, call Call, do func() (retryAfter time.Duration, err error)) error {
	c, release := p.channel(call)
	defer release()
	// A short wait for a running call to end costs less than running the job again.
	wait, admitted := p.admit(call, c, true)
	for giveUp := time.After(shortWait); !admitted && wait == 0; {
		select {
		case <-c.ended:
			wait, admitted = p.admit(call, c, true)
		case <-giveUp:
			wait, admitted = p.admit(call, c, false)
		}
	}
	if !admitted {
		return LaterError{After: wait}
	}
	defer p.finish(call, c)
	if wait > 0 && !pause.For(ctx, wait) {
		return ctx.Err()
	}
	retryAfter, err := do()
	if retryAfter <= 0 {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	now, b := time.Now(), p.backlog(call.Limit)
	b.throttled, b.next = true, latest(b.next, now.Add(retryAfter))
	return LaterError{After: b.enqueue(call, now, call.Every)}
}

func (p *Pacer) backlog(limit string) *backlog {
	if p.backlogs[limit] == nil {
		p.backlogs[limit] = &backlog{ends: map[queue]time.Time{}}
	}
	return p.backlogs[limit]
}

// channel returns the state of the call's channel, which is kept until every user has released it.
func (p *Pacer) channel(call Call) (c *channelCalls, release func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.channels == nil {
		p.backlogs, p.channels = map[string]*backlog{}, map[[2]string]*channelCalls{}
	}
	key := [2]string{call.Limit, call.Channel}
	if c = p.channels[key]; c == nil {
		c = &channelCalls{runningByAgent: map[string]int{}, ended: make(chan struct{}, maxAhead)}
		p.channels[key] = c
	}
	c.users++
	return c, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if c.users--; c.users == 0 {
			delete(p.channels, key)
		}
	}
}

// admit lets a call start after wait, or else says when to try it again. While the channel
// is full but its calls end quickly, a call that mayWait gets neither: wait is then 0.
func (p *Pacer) admit(call Call, c *channelCalls, mayWait bool) (wait time.Duration, admitted bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now, b := time.Now(), p.backlogs[call.Limit]
	if b != nil && now.Sub(latest(b.next, b.urgentEnd, b.otherEnd)) > coolOff {
		delete(p.backlogs, call.Limit)
		b = nil
	}
	most, longestWait := maxRunning, call.Every
	if call.Agent != "" && c.runningByAgent[call.Agent] == 0 {
		most, longestWait = maxAhead, maxAhead*call.Every
	}
	throttled := b != nil && b.throttled
	if c.running >= most {
		step := min(now.Sub(c.lastStart), shortWait)
		if throttled {
			step = call.Every
		} else if mayWait && step < shortWait {
			return 0, false
		}
		return p.backlog(call.Limit).enqueue(call, now, step), false
	}
	if throttled {
		if wait = b.next.Sub(now); wait > longestWait || (!call.Urgent && now.Before(b.urgentEnd)) {
			return b.enqueue(call, now, call.Every), false
		}
		b.next = latest(b.next, now).Add(call.Every)
	}
	c.lastStart = now
	c.running++
	c.runningByAgent[call.Agent]++
	return wait, true
}

// enqueue gives each waiting call another time, so that a backlog does not come back all at once.
func (b *backlog) enqueue(call Call, now time.Time, step time.Duration) time.Duration {
	own := queue{call.Agent, call.Urgent}
	start, end := latest(now.Add(shortWait), b.next, b.ends[own]), &b.urgentEnd
	if !call.Urgent {
		start, end = latest(start, b.urgentEnd), &b.otherEnd
	}
	b.ends[own], *end = start.Add(step), latest(*end, start.Add(step))
	return start.Sub(now)
}

func (p *Pacer) finish(call Call, c *channelCalls) {
	p.mu.Lock()
	defer p.mu.Unlock()
	c.running--
	c.runningByAgent[call.Agent]--
	select {
	case c.ended <- struct{}{}:
	default:
	}
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }
