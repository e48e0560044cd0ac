package web

import (
	"encoding/json"
	"io"
	"net/http"
	"slices"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
)

// shownMessages bounds what a busy channel costs each redraw.
const shownMessages = 300

// state is all that one person sees.
type state struct {
	Me       string                        `json:"me"`
	Bot      string                        `json:"bot"`
	DM       string                        `json:"dm"`
	Personas []string                      `json:"personas"`
	Users    []slacksim.User               `json:"users"`
	Groups   []slacksim.Group              `json:"groups,omitempty"`
	Channels []slacksim.Channel            `json:"channels"`
	Messages map[string][]slacksim.Message `json:"messages"`
	Modal    *slacksim.View                `json:"modal"`
	Home     *slacksim.View                `json:"home"`
	HasPanel bool                          `json:"hasPanel"`
}

func (p *page) personas() []string {
	if p.Personas != nil {
		return p.Personas
	}
	var ids []string
	for _, user := range p.sim.Users() {
		if user.Kind != slacksim.Bot {
			ids = append(ids, user.ID)
		}
	}
	return ids
}

func (p *page) serveState(w http.ResponseWriter, r *http.Request) {
	personas, id := p.personas(), r.URL.Query().Get("as")
	if len(personas) == 0 {
		http.Error(w, "the workspace has no people yet", http.StatusServiceUnavailable)
		return
	}
	if !slices.Contains(personas, id) {
		id = personas[0]
	}
	me := p.sim.Person(id)
	s := state{
		Me: id, Bot: slacksim.BotUserID, DM: me.DMChannel(), Personas: personas, HasPanel: p.Panel != nil,
		Users: p.sim.Users(), Groups: p.sim.Groups(), Channels: []slacksim.Channel{},
		Messages: map[string][]slacksim.Message{me.DMChannel(): recent(me.Sees(me.DMChannel()))},
	}
	for _, channel := range p.sim.Channels() {
		if !channel.Private || channel.Has(id) {
			s.Channels = append(s.Channels, channel)
			s.Messages[channel.ID] = recent(me.Sees(channel.ID))
		}
	}
	if modal, ok := me.Modal(); ok {
		s.Modal = &modal
	}
	if home, ok := me.Home(); ok {
		s.Home = &home
	}
	writeJSON(w, s)
}

func recent(messages []slacksim.Message) []slacksim.Message {
	return messages[max(0, len(messages)-shownMessages):]
}

// serveChanges is an event stream that says when to fetch the state again.
func (p *page) serveChanges(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/event-stream")
	stream := http.NewResponseController(w)
	_ = p.sim.Wait(r.Context(), func() (gone bool) {
		_, err := io.WriteString(w, "retry: 1000\ndata: changed\n\n")
		return err != nil || stream.Flush() != nil
	})
}

func writeJSON(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value)
}
