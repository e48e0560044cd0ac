// Package slacksim is a strict stand-in for Slack, for tests and the demo.
//
// An app talks to it over the wire, as to the real thing: the Web API with its
// scopes, limits and errors, and deliveries over signed HTTP or Socket Mode. It
// shares no code with the app or its client library. Where Slack's behaviour is
// uncertain it takes the reading that is harder on the app. It refuses a feature
// that it does not simulate.
//
// # Setting up
//
//	sim, err := slacksim.Start(slacksim.Config{})
//	defer sim.Close()
//	sim.SetChannel(slacksim.Channel{ID: "C0APPROVALS", Name: "approvals"})
//	ana := sim.SetUser(slacksim.User{ID: "U0ANA", Name: "ana", Email: "ana@example.com"})
//
// Give the app [Sim.APIURL], [Sim.BotToken] and either [Sim.AppToken], for
// Socket Mode, or [Sim.SigningSecret] and then call [Sim.DeliverTo].
//
// # Using Slack
//
// A [Person] does what a person can. Each action returns once the app has
// acknowledged it; what the app does afterwards is awaited.
//
//	asked, err := ana.Mention("#approvals", "refund order 7")
//	card, err := sim.WaitMessage(ctx, "#approvals", slacksim.HasButton("Edit"))
//	err = ana.Click(card, "Edit")
//	_, err = ana.WaitModal(ctx)
//	err = ana.Fill("amount", "40")
//	problems, err := ana.Submit() // by label; empty when the form was taken
//	_, err = sim.WaitMessage(ctx, "#approvals", slacksim.InThread(asked), slacksim.Says("Refunded"))
//
// A [Message] or [View] is a snapshot, and may be changed freely. Clicking an old
// one is a stale click, and [Person.Press] sends whatever button it is given:
//
//	button, _ := card.Button("Approve")
//	button.Value = "forged"
//	err = ana.Press(card, button)
//
// # Faults
//
// [Sim.Inject] makes Web API calls fail, stall or lose their reply, and
// [Sim.Calls] and [Sim.Deliveries] tell what crossed the wire. Everything is
// safe for concurrent use.
package slacksim

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"
)

// The workspace and the app, which are the same in every Sim.
const (
	TeamID      = "T0HOME"
	OtherTeamID = "T0PARTNER" // where outsiders belong
	AppID       = "A0GATEPOST"
	BotID       = "B0GATEPOST"
	BotUserID   = "U0GATEPOST"

	teamName   = "Acme Teapots"
	teamDomain = "acme-teapots"
	botName    = "gatepost"
)

// Config describes a Sim. The zero value is ready for use.
type Config struct {
	// Events are the app's subscriptions, named as in a manifest. Nil means all.
	Events []string
	// RateLimits enforces Slack's tiers, and about one post a second a channel.
	RateLimits bool
	// AckTimeout is how long an acknowledgement may take, and a trigger is valid.
	// The default is Slack's three seconds.
	AckTimeout time.Duration
	// EventRetries are the waits before each retry of an unacknowledged event.
	// Nil means Slack's: at once, a minute, five minutes.
	EventRetries []time.Duration
	// WorkspaceURL is where permalinks point.
	WorkspaceURL string
	// Now is the clock for timestamps, expiry and rate limits.
	Now func() time.Time
	// OnMessage is called for each message that the app posts or changes, in order.
	// It runs under the Sim's lock, so it must not call the Sim.
	OnMessage func(Message)
}

func (c Config) withDefaults() Config {
	if c.EventRetries == nil {
		c.EventRetries = []time.Duration{0, time.Minute, 5 * time.Minute}
	}
	if c.Now == nil {
		c.Now = time.Now
	}
	if c.OnMessage == nil {
		c.OnMessage = func(Message) {}
	}
	c.AckTimeout = cmp.Or(c.AckTimeout, 3*time.Second)
	c.WorkspaceURL = strings.TrimSuffix(cmp.Or(c.WorkspaceURL, "https://"+teamDomain+".slack.example"), "/") + "/"
	return c
}

// A Sim is one Slack workspace with one app installed.
type Sim struct {
	config        Config
	addr          string
	botToken      string
	appToken      string
	signingSecret string
	server        *http.Server
	client        *http.Client
	ctx           context.Context
	stop          context.CancelFunc
	background    sync.WaitGroup

	mu           sync.Mutex
	changed      chan struct{} // closed and replaced at each change
	serial       int
	lastStamp    int64
	scopes       []string
	revoked      bool
	appURL       string
	users        []User
	groups       []Group
	channels     []*conversation
	files        []File
	modals       map[string]*View // by user
	homes        map[string]*View
	triggers     map[string]*trigger
	responders   map[string]*responder
	tickets      map[string]bool
	sockets      []*socket
	deadSockets  int
	nextSocket   int
	pendingAcks  map[string]chan []byte // by envelope id
	faults       []*Fault
	bucketFullAt map[string]time.Time
	calls        []Call
	deliveries   []Delivery
}

// Start serves a new, empty workspace on a free loopback port. Its credentials
// are random, so that no web page can call it.
func Start(config Config) (*Sim, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("slacksim: %w", err)
	}
	config = config.withDefaults()
	s := &Sim{
		config:        config,
		addr:          listener.Addr().String(),
		botToken:      "xoxb-" + rand.Text(),
		appToken:      "xapp-" + rand.Text(),
		signingSecret: rand.Text(),
		client: &http.Client{
			Transport:     &http.Transport{DisableKeepAlives: true}, // the app may be restarted between deliveries
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		changed:      make(chan struct{}),
		scopes:       defaultScopes,
		users:        []User{{ID: BotUserID, Name: botName, RealName: "Gatepost", Kind: Bot}},
		modals:       map[string]*View{},
		homes:        map[string]*View{},
		triggers:     map[string]*trigger{},
		responders:   map[string]*responder{},
		tickets:      map[string]bool{},
		pendingAcks:  map[string]chan []byte{},
		bucketFullAt: map[string]time.Time{},
	}
	s.ctx, s.stop = context.WithCancel(context.Background())

	routes := http.NewServeMux()
	routes.HandleFunc("/api/{method}", s.serveAPI)
	routes.HandleFunc("POST /respond/{id}", s.serveResponseURL)
	routes.HandleFunc("GET /files-pri/{id}/{name}", s.serveFile(false))
	routes.HandleFunc("GET /files-tmb/{id}/{name}", s.serveFile(true))
	routes.HandleFunc("GET /link", s.serveSocket)
	s.server = &http.Server{Handler: routes, ReadHeaderTimeout: time.Minute}
	s.background.Go(func() { _ = s.server.Serve(listener) })
	return s, nil
}

// Close stops the Sim and abandons the deliveries under way.
func (s *Sim) Close() {
	s.mu.Lock()
	s.stop()
	s.mu.Unlock()
	_ = s.server.Close()
	s.background.Wait()
}

// APIURL is the Web API's base, with its trailing slash.
func (s *Sim) APIURL() string { return "http://" + s.addr + "/api/" }

// BotToken is the token for the Web API.
func (s *Sim) BotToken() string { return s.botToken }

// AppToken is the token that opens Socket Mode connections.
func (s *Sim) AppToken() string { return s.appToken }

// SigningSecret is the key that signs HTTP deliveries.
func (s *Sim) SigningSecret() string { return s.signingSecret }

// Wait blocks until done reports true, asking again after each change.
func (s *Sim) Wait(ctx context.Context, done func() bool) error {
	for {
		s.mu.Lock()
		changed := s.changed
		s.mu.Unlock()
		if done() {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		case <-s.ctx.Done():
			return net.ErrClosed
		}
	}
}

// change runs f under the lock, and wakes those who wait.
func (s *Sim) change(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
	close(s.changed)
	s.changed = make(chan struct{})
}

// spawn runs f in the background unless the Sim is closed. The lock must be held.
func (s *Sim) spawn(f func()) {
	if s.ctx.Err() == nil {
		s.background.Go(f)
	}
}

func (s *Sim) newID(prefix string) string {
	s.serial++
	return fmt.Sprintf("%s%08d", prefix, s.serial)
}

// newTS returns a timestamp later than all before it.
func (s *Sim) newTS() string {
	s.lastStamp = max(s.lastStamp+1, s.config.Now().UnixMicro())
	return fmt.Sprintf("%010d.%06d", s.lastStamp/1e6, s.lastStamp%1e6)
}

// object is a JSON object on its way to the app.
type object = map[string]any

// appendToLog appends to a log and drops its oldest entries, since a demo may run for days.
func appendToLog[T any](log []T, entry T) []T {
	const maxEntries = 20_000
	return append(log[max(0, len(log)+1-maxEntries):], entry)
}
