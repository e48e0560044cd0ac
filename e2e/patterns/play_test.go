package patterns

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

// patience only ends a hung test. A play waits for all the others, and then for leases to end.
const patience = 3 * time.Minute

// play is one run of a pattern, in a channel of its own. Cy talks to the agent, and Ana approves.
type play struct {
	pattern
	*stack.Stack
	world          *world
	order, channel string
	root           slacksim.Message

	// killAt is the moment at which the play waits for the kill, or 0.
	killAt  int32
	moments atomic.Int32
	ready   chan struct{}
	arrive  func()

	mu sync.Mutex
	// heard is each transcript that the model was sent, and effects each call that the shop got.
	heard, effects []string
}

func (w *world) newPlay(pattern pattern, killAt int32) *play {
	w.count++
	own := *w.stack
	p := &play{pattern: pattern, Stack: &own, world: w, order: fmt.Sprintf("O%04d", w.count), killAt: killAt, ready: make(chan struct{})}
	p.channel, p.arrive = "C0"+p.order, sync.OnceFunc(func() { close(p.ready) })
	p.Sim.SetChannel(slacksim.Channel{ID: p.channel, Name: strings.ToLower(p.order)})
	w.plays.Store(p.order, p)
	return p
}

func (p *play) run(t *testing.T) {
	p.T = t
	p.world.acting.Lock()
	root, err := p.Cy.Mention(p.channel, p.agent+": See to "+p.order)
	p.world.acting.Unlock()
	p.Check(err)
	p.root = root
	p.people(p)
	p.status(p.ends())

	effects := slices.DeleteFunc(p.noted(&p.effects), func(call string) bool { return strings.HasPrefix(call, "look") })
	if slices.Sort(effects); !slices.Equal(effects, p.ran) {
		t.Errorf("the shop ran %q, want %q", effects, p.ran)
	}
	p.Contains(strings.Join(p.noted(&p.heard), ""), p.told...)
	if p.moments.Load() < p.killAt {
		t.Errorf("the play had only %d moments", p.moments.Load())
	}
}

func (p *play) moment() {
	if p.moments.Add(1) == p.killAt {
		p.arrive()
		<-p.world.killed
	}
}

func (p *play) fill(text string) string { return strings.ReplaceAll(text, "ORDER", p.order) }

func (p *play) note(list *[]string, entry string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	*list = append(*list, entry)
}

func (p *play) noted(list *[]string) []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(*list)
}

// cards are the play's messages in the approvers' channel.
func (p *play) cards(filters ...slacksim.Filter) []slacksim.Message {
	own := func(m slacksim.Message) bool { return bytes.Contains(m.Blocks, []byte(p.order)) }
	return p.Sim.Messages("C0APPROVALS", append([]slacksim.Filter{own}, filters...)...)
}

// until waits, and meanwhile settles any call whose answer the kill has lost.
func (p *play) until(what string, done func() bool) {
	p.T.Helper()
	for limit := time.Now().Add(patience); !done(); time.Sleep(250 * time.Millisecond) {
		if time.Now().After(limit) {
			var shown []string
			for _, m := range append(p.cards(), p.Sim.Messages(p.channel)...) {
				shown = append(shown, m.Text())
			}
			p.T.Fatalf("gave up waiting for %s. Slack shows:\n%s", what, strings.Join(shown, "\n---\n"))
		}
		for _, card := range p.cards(slacksim.HasButton("It ran")) {
			p.world.settle(card)
		}
	}
}

// see waits for one of the play's messages, in either channel, with a text and perhaps a button.
func (p *play) see(text string, buttons ...string) slacksim.Message {
	p.T.Helper()
	filters := []slacksim.Filter{slacksim.FromApp, slacksim.Says(p.fill(text))}
	for _, label := range buttons {
		filters = append(filters, slacksim.HasButton(label))
	}
	var found []slacksim.Message
	p.until(fmt.Sprintf("%q %q", text, buttons), func() bool {
		found = append(p.cards(filters...), p.Sim.Messages(p.channel, filters...)...)
		return len(found) > 0
	})
	return found[len(found)-1]
}

func (p *play) status(label string) { p.T.Helper(); p.see(p.agent + "  ·  " + label) }

// act is a moment, and then something that a person does.
func (p *play) act(do func()) {
	p.moment()
	p.world.acting.Lock()
	defer p.world.acting.Unlock()
	do()
}

// click presses a button of the message with a text. With inputs, which are
// labels and values in turn, it submits the form that this opens.
func (p *play) click(person *slacksim.Person, text, label string, inputs ...string) {
	p.T.Helper()
	message := p.see(text, label)
	p.act(func() {
		if p.Check(person.Click(message, label)); len(inputs) == 0 {
			return
		}
		p.Modal(person)
		for i := range inputs {
			inputs[i] = p.fill(inputs[i])
		}
		if problems := p.Submit(person, inputs...); len(problems) > 0 {
			p.T.Fatalf("%s was refused: %v", label, problems)
		}
	})
}

func (p *play) reply(text string) {
	p.act(func() {
		_, err := p.Cy.Reply(p.root, text)
		p.Check(err)
	})
}

// awaitCall waits until the shop has had a call.
func (p *play) awaitCall(call string) {
	p.T.Helper()
	p.until(call, func() bool { return slices.Contains(p.noted(&p.effects), call) })
}

func (p *play) mustNotHaveRun(call string) {
	p.T.Helper()
	if slices.Contains(p.noted(&p.effects), call) {
		p.T.Errorf("%s ran too soon", call)
	}
}
