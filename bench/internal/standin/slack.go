// Package standin has the least of Slack, of a model and of an MCP server that
// Gatepost will work with. They share the cores with what is measured, so unlike
// the tests' stand-ins they validate nothing, keep no history and never pace.
package standin

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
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
	ts, button string
	blocks     []byte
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

type message struct {
	TS     string         `json:"ts"`
	Text   string         `json:"text"`
	Blocks jsontext.Value `json:"blocks"`
}

// readMessage reads a form, or the JSON that a released binary under -binary sends.
func readMessage(r *http.Request) (m message, err error) {
	if !strings.HasPrefix(r.Header.Get("Content-Type"), "application/json") {
		return message{TS: r.FormValue("ts"), Text: r.FormValue("text"), Blocks: jsontext.Value(r.FormValue("blocks"))}, nil
	}
	body := make([]byte, r.ContentLength)
	if _, err = io.ReadFull(r.Body, body); err == nil {
		err = json.Unmarshal(body, &m)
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
		fmt.Fprintf(w, `{"ok":true,"channel":%q,"ts":%q}`, Channel, m.TS)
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
	_, button, isCard := bytes.Cut(m.Blocks, []byte(`"action_id":"`+approveAction+`"`))
	_, button, _ = bytes.Cut(button, []byte(`"value":"`))
	button, _, _ = bytes.Cut(button, []byte(`"`))
	id, _, _ := bytes.Cut(button, []byte("/"))

	s.mu.Lock()
	defer s.mu.Unlock()
	s.last++
	ts = fmt.Sprintf("%d.000100", 1_700_000_000+s.last)
	if isCard {
		s.posts[caller]++
		select {
		case s.slot(string(id)) <- Card{ts: ts, button: string(button), blocks: m.Blocks}:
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
	if w, ok := s.watches[m.TS]; ok && strings.HasPrefix(m.Text, w.label) {
		w.seen <- time.Now()
		delete(s.watches, m.TS)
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

// Watch delivers the time at which a card is updated to a text that starts with label.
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
