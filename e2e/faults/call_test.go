//go:build linux

package faults

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"
)

// refund is the arguments of every call. People edit Amount, and no float holds Account.
type refund struct {
	Order   string `json:"order"`
	Amount  int    `json:"amount"`
	Account uint64 `json:"account"`
}

// rule is a rule of the policy, which each desk has.
type rule struct {
	name   string
	quorum int // 0: allowed without a person
	// timeout is short enough to race with the people, or too long to be met.
	timeout time.Duration
}

var (
	lookup  = rule{"lookup", 0, time.Hour}
	note    = rule{"note", 0, time.Hour} // unlike a lookup, it must not run twice
	small   = rule{"small", 1, time.Hour}
	large   = rule{"large", 2, time.Hour}
	hurried = rule{"hurried", 1, time.Second}
)

const (
	agents = 8
	// suspectAgent is frozen while Redis forgets. The three before it make the batches that each replica dies in.
	suspectAgent = agents + 3
	desks        = 40
	lease        = 2 * time.Second
	// onCall settles the calls that needed no approver.
	onCall = "U0ONCALL"
	admin  = "U0ADMIN"
)

func agentName(n int) string       { return fmt.Sprint("agent", n) }
func secretOf(agent string) string { return agent + "-k7qm2xw9fz4hb8vd" }

// desk is a channel with three approvers. It has one errand at a time, since a person has one modal.
type desk int

func (d desk) channel() string { return fmt.Sprintf("C0DESK%02d", d) }

func (d desk) approvers() []string {
	return []string{fmt.Sprintf("U0DESK%02dA", d), fmt.Sprintf("U0DESK%02dB", d), fmt.Sprintf("U0DESK%02dC", d)}
}

// stranger may approve at the next desk, and so not at this one.
func (d desk) stranger() string { return ((d + 1) % desks).approvers()[0] }

func (d desk) tool(r rule) string { return fmt.Sprint(r.name, "_", int(d)) }

func policy() string {
	var text strings.Builder
	fmt.Fprintf(&text, creditBudget, creditLimit)
	fmt.Fprintf(&text, "defaults: {channel: C0DESK00, approvers: [%s], lease: %v}\nadmins: [%s]\nrules:\n", onCall, lease, admin)
	text.WriteString("  - {name: lookup, tools: [\"lookup_*\"], risk: read_only}\n")
	text.WriteString("  - {name: note, tools: [\"note_*\"], risk: soft_write, action: allow}\n")
	text.WriteString(creditRules)
	for d := range desk(desks) {
		for _, r := range []rule{small, large, hurried} {
			fmt.Fprintf(&text, "  - {name: %s, tools: [%[1]s], channel: %s, approvers: [%s], quorum: %d, timeout: %ds, remind: []}\n",
				d.tool(r), d.channel(), strings.Join(d.approvers(), ", "), r.quorum, int(r.timeout.Seconds()))
		}
	}
	return text.String()
}

// call is one tool call, with what the suite knows of it without asking Gatepost.
type call struct {
	agent   string
	desk    desk
	rule    rule
	args    refund // its Order is the idempotency key too
	batched bool
	// contested calls have two approvers and two workers, who race.
	contested bool
	dice      *rand.Rand
	made      time.Time

	mu sync.Mutex
	// ids are those of the requests that the service has acknowledged. A second follows only the loss of the first.
	ids      []string
	consents []consent
	effects  []effect
}

// consent is a person's yes to an amount that they read on a card, or typed.
type consent struct {
	person string
	amount int
	at     time.Time
}

// effect is a line of the ledger: the tool acted, with these arguments.
type effect struct {
	args refund
	at   time.Time
}

// newCalls makes the nth errand of a round: one call, or a batch of three.
func newCalls(seed uint64, n int, agent string, at desk, batched bool) []*call {
	calls := make([]*call, 1, 3)
	if batched {
		calls = calls[:3]
	}
	for i := range calls {
		dice := rand.New(rand.NewPCG(seed, uint64(3*n+i)))
		c := &call{agent: agent, desk: at, rule: small, batched: batched, contested: dice.IntN(3) == 0, dice: dice, made: time.Now()}
		c.args = refund{Order: fmt.Sprintf("order-%d-%d", n, i), Amount: 1 + dice.IntN(1000), Account: 1<<62 + dice.Uint64N(1<<20)}
		switch roll := dice.IntN(100); {
		case roll < 8:
			c.rule = large
		case roll < 18 && !batched:
			c.rule = lookup
		case roll < 21 && !batched:
			c.rule = hurried
		case roll < 28 && !batched:
			c.rule = note
		}
		calls[i] = c
	}
	return calls
}

// id is that of the call's request, or "" if it has none yet.
func (c *call) id() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.ids) == 0 {
		return ""
	}
	return c.ids[len(c.ids)-1]
}

func (c *call) name(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ids = append(slices.DeleteFunc(c.ids, func(known string) bool { return known == id }), id)
}

func (c *call) consent(person string, amount int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.consents = append(c.consents, consent{person, amount, time.Now()})
}

func (c *call) act(args refund) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.effects = append(c.effects, effect{args, time.Now()})
}

func (c *call) ran() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.effects) > 0
}
