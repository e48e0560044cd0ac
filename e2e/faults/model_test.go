//go:build linux

package faults

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/anishathalye/porcupine"
)

// The statuses that the suite's requests pass through.
const (
	pending   = "pending"
	approved  = "approved"
	running   = "running"
	unknown   = "unknown"
	succeeded = "succeeded"
	failed    = "failed"
	rejected  = "rejected"
	expired   = "expired"
)

type verb string

const (
	naming    verb = "ask" // the answer to an ask, which names the request
	reading   verb = "read"
	approving verb = "approve"
	editing   verb = "edit"
	rejecting verb = "reject"
	settling  verb = "settle"
	claiming  verb = "claim"
	reporting verb = "result"
	expiring  verb = "timeout passes"
	lapsing   verb = "lease ends"
	closing   verb = "history ends"
)

// command is what someone wanted. who is a person or a claimant.
type command struct {
	verb             verb
	who              string
	revision, amount int
	ok               bool
}

type outcome int

const (
	uncertain outcome = iota // it may take effect at any later time, or never
	accepted
	refused
)

type operation struct {
	command
	// subject is the request's id or, for an ask, its key.
	subject string
	outcome outcome
	// frozen is set for a claim that was refused for a freeze.
	frozen         bool
	seen           view
	sent, answered time.Time
}

func (op operation) String() string {
	return fmt.Sprintf("%s–%s %s %v %s frozen=%v %s %s r%d %v", op.sent.Format(clock), op.answered.Format(clock), op.subject,
		op.command, [...]string{"?", "accepted", "refused"}[op.outcome], op.frozen, op.seen.ID, op.seen.Status, op.seen.Revision, op.seen.Decision.By)
}

// state is a request as the documentation describes it. It shares no code with the service.
type state struct {
	status           string
	revision, amount int
	by               string // those whose votes count, or who rejected, in order
	claimant         string
	settled, closed  bool
}

var ending = map[bool]string{true: succeeded, false: failed}

// apply returns the state after a command, and whether the service should accept it.
func (c *call) apply(s state, do command) (state, bool) {
	allowed := slices.Contains(c.desk.approvers(), do.who) || c.rule.quorum == 0 && do.who == onCall
	deciding := s.status == pending && allowed && do.revision == s.revision
	holder := s.claimant == do.who
	switch {
	case do.verb == approving && deciding && !strings.Contains(s.by, do.who):
		return c.vote(s, do.who), true
	case do.verb == editing && deciding:
		s.revision, s.amount, s.by = s.revision+1, do.amount, ""
		return c.vote(s, do.who), true
	case do.verb == rejecting && deciding:
		s.status, s.by = rejected, do.who
	case do.verb == expiring && s.status == pending && c.rule == hurried:
		s.status, s.by = expired, ""
	case do.verb == claiming && (s.status == approved || s.status == running && holder):
		s.status, s.claimant = running, do.who
	case do.verb == lapsing && s.status == running:
		s.status = unknown
	case do.verb == settling && s.status == unknown && allowed:
		s.status, s.settled = ending[do.ok], true
	case do.verb == reporting && holder && !s.settled && slices.Contains([]string{running, unknown, ending[do.ok]}, s.status):
		s.status = ending[do.ok]
	default:
		return s, false
	}
	return s, true
}

func (c *call) vote(s state, person string) state {
	if s.by = strings.TrimSpace(s.by + " " + person); len(strings.Fields(s.by)) == c.rule.quorum {
		s.status = approved
	}
	return s
}

func (c *call) argsIn(s state) refund {
	return refund{Order: c.args.Order, Amount: s.amount, Account: c.args.Account}
}

func (c *call) matches(s state, seen view) bool {
	if seen.Status != s.status || seen.Args != c.args {
		return false
	}
	if s.status == pending {
		return seen.Revision >= s.revision // this read may show an edit that is not yet acknowledged
	}
	return seen.Revision == s.revision && strings.Join(seen.Decision.By, " ") == s.by &&
		(seen.Decision.Args == nil || *seen.Decision.Args == c.argsIn(s))
}

// step reports whether an operation can happen in a state. An uncertain one
// either changes something or comes after the end, which keeps the search small.
func (c *call) step(s state, op operation) (bool, state) {
	switch {
	case s.closed:
		return true, s
	case op.verb == closing:
		s.closed = true
		return true, s
	case op.verb == naming:
		return op.seen.ID == c.id(), s
	case op.verb == reading:
		return c.matches(s, op.seen), s
	}
	next, acceptable := c.apply(s, op.command)
	switch op.outcome {
	case accepted:
		return acceptable && (op.verb != claiming || op.seen.Args == c.argsIn(s)), next
	case refused:
		return !acceptable, s
	default:
		return next != s, next
	}
}

// linearizable reports whether some order of the operations, each at a moment
// between its sending and its answer, explains every answer.
func (c *call) linearizable(operations []operation) bool {
	const never = math.MaxInt64
	history := []porcupine.Operation{
		{Input: operation{command: command{verb: expiring}}, Call: math.MinInt64, Return: never},
		{Input: operation{command: command{verb: lapsing}}, Call: math.MinInt64, Return: never},
		{Input: operation{command: command{verb: closing}}, Call: never - 2, Return: never - 1},
	}
	slices.SortFunc(operations, func(a, b operation) int { return a.sent.Compare(b.sent) })
	tried := map[command]bool{} // a command takes effect once, so its first uncertain try stands for all
	for _, op := range operations {
		// A replica that was paused in the middle of a claim may find the lease gone, and then rightly refuses what it had granted.
		if op.verb == claiming && op.outcome == refused && !op.frozen && op.answered.Sub(op.sent) > lease {
			op.outcome = uncertain
		}
		entry := porcupine.Operation{Input: op, Call: int64(op.sent.Sub(operations[0].sent)), Return: int64(op.answered.Sub(operations[0].sent))}
		if op.outcome == uncertain {
			if tried[op.command] {
				continue
			}
			tried[op.command], entry.Return = true, never
		}
		history = append(history, entry)
	}
	first := state{status: pending, revision: 1, amount: c.args.Amount}
	if c.rule.quorum == 0 {
		first.status, first.by = approved, "policy"
	}
	return porcupine.CheckOperations(porcupine.Model{
		Init: func() any { return first },
		Step: func(s, op, _ any) (bool, any) { return c.step(s.(state), op.(operation)) },
	}, history)
}
