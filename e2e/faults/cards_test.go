//go:build linux

package faults

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
)

// card is a message as it was posted, and as it is now.
type card struct{ first, latest slacksim.Message }

// cards knows which of Slack's messages show which request.
type cards struct {
	mu        sync.Mutex
	byTS      map[string]*card
	byRequest map[string][]*card
}

var requestID = regexp.MustCompile(`req_[0-9a-z]{20}`)

func (cs *cards) see(m slacksim.Message) {
	if m.OnlyFor != "" || m.ThreadTS != "" {
		return
	}
	cs.mu.Lock()
	defer cs.mu.Unlock()
	c := cs.byTS[m.TS]
	if c == nil {
		c = &card{first: m}
		cs.byTS[m.TS] = c
	}
	c.latest = m
	for _, id := range requestID.FindAll(m.Blocks, -1) {
		if known := cs.byRequest[string(id)]; !slices.Contains(known, c) {
			cs.byRequest[string(id)] = append(known, c)
		}
	}
}

func (cs *cards) of(id string) (found []card) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for _, c := range cs.byRequest[id] {
		found = append(found, *c)
	}
	return found
}

func (cs *cards) requests() []string {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	return slices.Collect(maps.Keys(cs.byRequest))
}

// shown is what a person reads about one call.
type shown struct {
	status string
	amount int
}

var (
	title      = regexp.MustCompile(`: order (\S+), amount (\d+)`)
	statusWord = regexp.MustCompile(`(?:✅|⚠️|🚫|❓|▶️|⏳) (\w+)`)
)

// read returns what a card says, by order. Each call's status is the first below its title.
func read(m slacksim.Message) map[string]shown {
	text, calls := m.Text(), map[string]shown{}
	below := title.Split(text, -1)[1:]
	for i, arguments := range title.FindAllStringSubmatch(text, -1) {
		var s shown
		if word := statusWord.FindStringSubmatch(below[i]); word != nil {
			s.status = strings.ToLower(word[1])
		}
		s.amount, _ = strconv.Atoi(arguments[2])
		calls[arguments[1]] = s
	}
	return calls
}
