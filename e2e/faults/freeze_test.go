//go:build linux

package faults

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// freeze stops one agent, or all for "". It may bind from asked until lifted, and must from bound until lifting.
type freeze struct {
	agent                         string
	asked, bound, lifting, lifted time.Time
}

// order has the admin type a command until the answer holds the text want.
func (r *round) order(command, want string) error {
	person, answer := r.slack.Person(admin), ""
	err := await("an answer to "+command, func() bool {
		before := len(person.Ephemerals())
		_ = person.Command(desk(0).channel(), "/gatepost "+command)
		if answers := person.Ephemerals(); len(answers) > before {
			answer = answers[before].Text()
		}
		return strings.Contains(answer, want) || !sleep(r.life, 200*time.Millisecond)
	})
	if err != nil {
		return fmt.Errorf("%w; the last was %q", err, answer)
	}
	return nil
}

// whileFrozen freezes an agent for as long as do takes.
func (r *round) whileFrozen(agent string, do func() error) error {
	f := freeze{agent: agent, asked: time.Now()}
	if err := r.order("freeze "+agent, "Frozen: "+agent); err != nil {
		return err
	}
	f.bound = time.Now()
	if err := do(); err != nil {
		return err
	}
	return r.lift(f)
}

func (r *round) lift(f freeze) error {
	f.lifting = time.Now()
	err := r.order("unfreeze "+f.agent, "No agent is frozen")
	f.lifted = time.Now()
	r.freezes = append(r.freezes, f)
	return err
}

func (f freeze) stops(c *call) bool { return f.agent == "" || f.agent == c.agent }

// explains reports whether an operation is a claim that this freeze may have refused.
func (f freeze) explains(c *call, op operation) bool {
	return op.frozen && f.stops(c) && op.answered.After(f.asked) && op.sent.Before(f.lifted)
}

// brokenBy reports whether a claim was first made, and granted, while the freeze had to bind.
func (f freeze) brokenBy(c *call, operations []operation) bool {
	return f.stops(c) && slices.ContainsFunc(operations, func(op operation) bool {
		mayHaveHeldIt := func(earlier operation) bool {
			return earlier.command == op.command && earlier.outcome != refused && earlier.sent.Before(f.bound)
		}
		return op.verb == claiming && op.outcome == accepted && op.answered.Before(f.lifting) && !slices.ContainsFunc(operations, mayHaveHeldIt)
	})
}
