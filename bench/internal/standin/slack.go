// Package standin has the least of Slack, of a model and of an MCP server that
// Gatepost will work with. They share the cores with what is measured, so unlike
// the tests' stand-ins they validate nothing, keep no history and never pace.
package standin

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// The workspace.
const (
	Channel       = "C0APPROVALS"
	Approver      = "U0ANA"
	SigningSecret = "bench-signing-secret"
	team          = "T0BENCH"
	botUser       = "U0GATEPOST"
)

// Card is a posted message that has an Approve button.
type Card struct {
	ts, button, blocks string
}

// Slack serves the Web API under any path, so that each replica can have its own.
type Slack struct {
	mu sync.Mutex
	// cards holds, by request id, those that are awaited or not yet taken.
	cards   map[string]chan Card
	watches map[string]watch
	posts   map[string]int
	last    int
}

type watch struct {
	label string
	seen  chan time.Time
}

// NewSlack returns an empty workspace.
func NewSlack() *Slack {
	return &Slack{cards: map[string]chan Card{}, watches: map[string]watch{}, posts: map[string]int{}}
}

// message keeps its blocks as a form spells them, since they only go back in a click's form.
type message struct{ ts, text, blocks string }

// readMessage reads a form, or the JSON that a released binary under -binary sends.
func readMessage(r *http.Request) (m message, err error) {
	body := make([]byte, r.ContentLength)
	if _, err = io.ReadFull(r.Body, body); err != nil {
		return m, err
	}
	if strings.HasPrefix(r.Header.Get("Content-Type"), "application/json") {
		var sent struct {
			TS     string         `json:"ts"`
			Text   string         `json:"text"`
			Blocks jsontext.Value `json:"blocks"`
		}
		err = json.Unmarshal(body, &sent)
		return message{sent.TS, sent.Text, url.QueryEscape(string(sent.Blocks))}, err
	}
	for field := range strings.SplitSeq(string(body), "&") {
		switch name, value, _ := strings.Cut(field, "="); name {
		case "ts":
			m.ts = value
		case "text":
			m.text, err = url.QueryUnescape(value)
		case "blocks":
			m.blocks = value
		}
	}
	return m, err
}

func (s *Slack) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m, err := readMessage(r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	switch caller, method := path.Split(r.URL.Path); method {
	case "chat.postMessage":
		fmt.Fprintf(w, `{"ok":true,"channel":%q,"ts":%q}`, Channel, s.post(caller, m))
	case "chat.update":
		s.update(m)
		fmt.Fprintf(w, `{"ok":true,"channel":%q,"ts":%q}`, Channel, m.ts)
	case "auth.test":
		fmt.Fprintf(w, `{"ok":true,"url":"https://bench.example.com/","team_id":%q,"user_id":%q}`, team, botUser)
	case "users.info":
		fmt.Fprintf(w, `{"ok":true,"user":{"id":%q,"team_id":%q,"real_name":"Ana Example","profile":{"email":"ana@example.com"}}}`, Approver, team)
	default:
		fmt.Fprint(w, `{"ok":false,"error":"unknown_method"}`)
	}
}

const approveAction = "gp1.approve"

func (s *Slack) post(caller string, m message) (ts string) {
	_, button, isCard := strings.Cut(m.blocks, url.QueryEscape(`"action_id":"`+approveAction+`"`))
	_, button, _ = strings.Cut(button, url.QueryEscape(`"value":"`))
	button, _, _ = strings.Cut(button, url.QueryEscape(`"`))
	button, _ = url.QueryUnescape(button) // a click on a broken one fails the run
	id, _, _ := strings.Cut(button, "/")

	s.mu.Lock()
	defer s.mu.Unlock()
	s.last++
	ts = fmt.Sprintf("%d.000100", 1_700_000_000+s.last)
	if isCard {
		s.posts[caller]++
		select {
		case s.slot(id) <- Card{ts: ts, button: button, blocks: m.blocks}:
		default: // a twin
		}
	}
	return ts
}

func (s *Slack) slot(id string) chan Card {
	if s.cards[id] == nil {
		s.cards[id] = make(chan Card, 1)
	}
	return s.cards[id]
}

func (s *Slack) update(m message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if w, ok := s.watches[m.ts]; ok && strings.Contains(m.text, w.label) {
		w.seen <- time.Now()
		delete(s.watches, m.ts)
	}
}

// Take waits for a request's card, and forgets it.
func (s *Slack) Take(ctx context.Context, id string) (Card, error) {
	s.mu.Lock()
	slot := s.slot(id)
	s.mu.Unlock()
	select {
	case card := <-slot:
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.cards, id)
		return card, nil
	case <-ctx.Done():
		return Card{}, fmt.Errorf("waiting for a card with an Approve button on %s: %w", id, ctx.Err())
	}
}

// Watch delivers the time at which a card is updated to a text that has label.
func (s *Slack) Watch(card Card, label string) <-chan time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watches[card.ts] = watch{label, make(chan time.Time, 1)}
	return s.watches[card.ts].seen
}

// Watching counts the cards whose update has yet to come.
func (s *Slack) Watching() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.watches)
}

// Posted counts the cards that came through one base path, such as "/0/".
func (s *Slack) Posted(caller string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.posts[caller]
}
