// Package web draws a [slacksim.Sim] in a browser, much as Slack would, and lets
// the visitor act as any of its people.
//
// Whoever reaches the page can click as anyone, so serve it on loopback only.
// [Guard] keeps other web pages from doing so through the visitor's browser.
//
// # The panel
//
// With [Options.Panel] the page has a side panel for its host. It loads
// /panel/panel.css, imports /panel/panel.js and calls the default export with
// the panel's element and these functions:
//
//	h(tag, attributes, ...children)  builds an element; strings stay text
//	persona()                        the ID of the user being played
//	actAs(userID)                    plays another
//	show(channelID, ts)              opens a channel, or "home", at an optional message
//	toast(text)                      shows a passing notice
//	onChange(listener)               calls listener whenever Slack changes
//
// Inline scripts and styles are forbidden, there as everywhere on the page.
package web

import (
	"embed"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
)

//go:embed static
var embedded embed.FS

// Options adapt the page to its host.
type Options struct {
	// Panel serves everything under /panel/, with that prefix stripped.
	Panel http.Handler
}

type page struct {
	sim *slacksim.Sim
	Options
}

// Handler serves the page at the root, behind [Guard]. It also serves the Sim's
// permalinks, if its WorkspaceURL is the page's. An open page holds one request
// open, so stop the server with Close or by cancelling its BaseContext.
func Handler(sim *slacksim.Sim, options Options) http.Handler {
	p := &page{sim, options}
	static, _ := fs.Sub(embedded, "static")
	index := func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, static, "index.html") }

	routes := http.NewServeMux()
	routes.HandleFunc("GET /{$}", index)
	routes.HandleFunc("GET /archives/{channel}/{message}", index)
	routes.Handle("GET /static/", http.FileServerFS(embedded))
	routes.HandleFunc("GET /ui/state", p.serveState)
	routes.HandleFunc("GET /ui/changes", p.serveChanges)
	routes.HandleFunc("POST /ui/{action}", p.serveAction)
	if options.Panel != nil {
		routes.Handle("/panel/", http.StripPrefix("/panel", options.Panel))
	}
	return Guard(routes)
}

// Guard refuses what another site could make a browser do: requests under a
// host name that is not loopback (DNS rebinding), cross-origin writes, and framing.
func Guard(next http.Handler) http.Handler {
	next = http.NewCrossOriginProtection().Handler(next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'")
		header.Set("X-Frame-Options", "DENY")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		if !isLoopback(r.Host) {
			http.Error(w, "open this page at localhost or 127.0.0.1", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func isLoopback(host string) bool {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	addr, err := netip.ParseAddr(strings.Trim(host, "[]"))
	return strings.EqualFold(host, "localhost") || err == nil && addr.IsLoopback()
}

// shownMessages limits the messages of a channel that are sent at each redraw.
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

// personas are the IDs of the users whom a visitor may play, the first by default.
func (p *page) personas() []string {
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

var errGone = errors.New("that button is no longer there")

// An action is something that the visitor did. Each kind uses some of the fields.
type action struct {
	As       string
	Channel  string
	TS       string // the clicked message, or the thread to reply in
	Text     string
	View     string
	Hash     string
	BlockID  string
	ActionID string
	Value    string
	Values   map[string][]string
}

func (p *page) serveAction(w http.ResponseWriter, r *http.Request) {
	var a action
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 1<<20)).Decode(&a); err != nil {
		http.Error(w, "the body must be a JSON object of at most 1 MiB", http.StatusBadRequest)
		return
	}
	if !slices.Contains(p.personas(), a.As) {
		http.Error(w, `"as" must name one of the personas`, http.StatusBadRequest)
		return
	}
	me := p.sim.Person(a.As)
	var fieldErrors map[string]string
	var err error
	switch r.PathValue("action") {
	case "say":
		err = say(me, a)
	case "click":
		err = click(me, a)
	case "submit":
		fieldErrors, err = submit(me, a)
	case "close":
		err = me.CloseModal()
	case "home":
		me.OpenHome()
	default:
		http.NotFound(w, r)
		return
	}
	// An error from Slack is shown on the page, so this request still succeeds.
	outcome := map[string]any{"fieldErrors": fieldErrors}
	if err != nil {
		outcome["problem"] = err.Error()
	}
	writeJSON(w, outcome)
}

func say(me *slacksim.Person, a action) (err error) {
	switch isCommand := strings.HasPrefix(a.Text, "/"); {
	case strings.TrimSpace(a.Text) == "":
		err = errors.New("there is nothing to send")
	case isCommand && a.TS != "":
		err = errors.New("commands do not work in threads")
	case isCommand:
		err = me.Command(a.Channel, a.Text)
	case a.TS != "":
		_, err = me.Reply(slacksim.Message{Channel: a.Channel, TS: a.TS}, a.Text)
	default:
		_, err = me.Say(a.Channel, a.Text)
	}
	return err
}

// click presses the button that the visitor saw, and never one that has since taken its place.
func click(me *slacksim.Person, a action) error {
	surface := clicked(me, a)
	if surface == nil {
		return errGone
	}
	for _, button := range surface.Buttons() {
		if button.BlockID == a.BlockID && button.ActionID == a.ActionID && button.Value == a.Value {
			return me.Press(surface, button)
		}
	}
	return errGone
}

func clicked(me *slacksim.Person, a action) slacksim.Surface {
	if found := me.Sees(a.Channel, slacksim.Is(slacksim.Message{Channel: a.Channel, TS: a.TS})); len(found) > 0 {
		return found[0]
	}
	if home, ok := me.Home(); ok && home.ID == a.View {
		return home
	}
	if modal, err := filled(me, a); err == nil {
		return modal
	}
	return nil
}

func submit(me *slacksim.Person, a action) (map[string]string, error) {
	modal, err := filled(me, a)
	if err != nil {
		return nil, err
	}
	return me.SubmitChecked(modal)
}

// filled returns the modal that the visitor saw, holding what they typed.
func filled(me *slacksim.Person, a action) (slacksim.View, error) {
	if err := me.SetValues(a.View, a.Values); err != nil {
		return slacksim.View{}, err
	}
	modal, ok := me.Modal()
	if !ok || modal.Hash != a.Hash {
		return slacksim.View{}, errors.New("the form has just changed")
	}
	return modal, nil
}
