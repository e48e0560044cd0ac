//go:build linux

package faults

import (
	"context"
	"encoding/base64"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
)

// plan says what a round does.
type plan struct {
	seed uint64
	*setup
	engine   engine
	binary   string
	requests int
	faults   []fault
	// patience is how long a request, or the cards at the end, may take.
	patience time.Duration
	// undaunted keeps the round going after a finding.
	undaunted bool
}

// round is one installation, from its start to the checks on its history.
type round struct {
	plan
	t    *testing.T
	life context.Context
	env  []string

	redis    *topology
	database database
	slack    *slacksim.Sim
	replicas []*replica
	balancer *balancer
	workers  []*worker

	history history
	cards   cards
	calls   sync.Map // order → *call
	ended   errandList
	tally
	// freezes and lastRestore are written by whichever fault has theAdmin.
	freezes     []freeze
	lastRestore time.Time

	window              window
	freeDesks           chan desk
	errands, stragglers sync.WaitGroup
	numbered, asked     atomic.Int64
}

func newHTTPClient() *http.Client {
	return &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 200}}
}

func startRound(t *testing.T, p plan) *round {
	r := &round{plan: p, t: t, life: t.Context(), freeDesks: make(chan desk, desks), redis: p.redis(t), database: p.engine.start(t)}
	r.history.operations = map[string][]operation{}
	r.cards.byTS, r.cards.byRequest = map[string]*card{}, map[string][]*card{}
	r.startSlack()
	r.configure()
	for n := range 3 {
		r.replicas = append(r.replicas, newReplica(t, n, r.env, r.redis.url))
	}
	t.Cleanup(r.keepLogs)
	must(t, restartAll(r.replicas, p.binary))
	r.balancer = &balancer{replicas: r.replicas, history: &r.history, client: newHTTPClient()}
	front := httptest.NewServer(r.balancer)
	t.Cleanup(front.Close)
	r.slack.DeliverTo(front.URL)
	for range 3 {
		r.workers = append(r.workers, startWorker(t, front.URL))
	}
	return r
}

func (r *round) startSlack() {
	var err error
	r.slack, err = slacksim.Start(slacksim.Config{Events: []string{}, OnMessage: r.cards.see})
	must(r.t, err)
	r.t.Cleanup(r.slack.Close)
	r.slack.SetUser(slacksim.User{ID: onCall, Name: "oncall"})
	r.slack.SetUser(slacksim.User{ID: admin, Name: "admin"})
	for d := range desk(desks) {
		r.slack.SetChannel(slacksim.Channel{ID: d.channel(), Name: strings.ToLower(d.channel())})
		for _, id := range d.approvers() {
			r.slack.SetUser(slacksim.User{ID: id, Name: strings.ToLower(id)})
		}
		r.freeDesks <- d
	}
}

func (r *round) configure() {
	config := filepath.Join(r.t.TempDir(), "gatepost.yaml")
	must(r.t, os.WriteFile(config, []byte(policy()), 0o600))
	var keys []string
	for n := range suspectAgent + 1 {
		keys = append(keys, agentName(n)+":"+secretOf(agentName(n)))
	}
	r.env = append(slices.Concat(r.redis.env(), thrift),
		"GATEPOST_CONFIG="+config, "GATEPOST_DATABASE_URL="+r.database.url(), "GATEPOST_API_KEYS="+strings.Join(keys, ","),
		"GATEPOST_ENCRYPTION_KEYS="+base64.StdEncoding.EncodeToString(make([]byte, 32))+",9j5bbZL/UNyUoGKX64Gq7Ojad7a8LLu2z1PV/yleMRE=", // storetest opens with the first; serve needs one that is random
		"GATEPOST_SLACK_API_URL="+r.slack.APIURL(), "GATEPOST_SLACK_BOT_TOKEN="+r.slack.BotToken(),
		"GATEPOST_SLACK_SIGNING_SECRET="+r.slack.SigningSecret())
}

// play runs the errands and the faults to their end, and checks what happened.
func (r *round) play() {
	began := time.Now()
	var due atomic.Int64 // how many requests may be made before the next fault
	faultsOver := make(chan struct{})
	go func() {
		defer close(faultsOver)
		r.strike(&due)
		due.Store(int64(r.requests))
	}()
	r.errands.Go(func() { r.spend(faultsOver) })
	dice := rand.New(rand.NewPCG(r.seed, 0))
	for over := false; (!over || r.asked.Load() < int64(r.requests)) && !r.hopeless(); {
		until(r.life, r.window.hasRoom)
		r.launch(r.prepare(agentName(dice.IntN(agents)), dice.IntN(20) == 0))
		if r.asked.Load() >= due.Load() {
			time.Sleep(150 * time.Millisecond) // the faults lag, and must not strike an idle service
		}
		select {
		case <-faultsOver:
			over = true
		default:
		}
	}
	<-faultsOver
	r.errands.Wait()
	returning, answering := errgroup.WithContext(r.life)
	returning.SetLimit(desks)
	for _, calls := range r.ended.all() {
		if r.loses != neither && answering.Err() == nil {
			returning.Go(func() error { return r.comeBack(calls) })
		}
	}
	_ = returning.Wait() // it has been noted as a finding
	r.stragglers.Wait()
	for _, w := range r.workers {
		w.dismiss()
	}
	r.check(began)
}

// prepare waits for a free desk, and makes an errand's calls there.
func (r *round) prepare(agent string, batched bool) []*call {
	calls := newCalls(r.seed, int(r.numbered.Add(1)), agent, <-r.freeDesks, batched)
	for _, c := range calls {
		r.calls.Store(c.args.Order, c)
	}
	r.asked.Add(int64(len(calls)))
	return calls
}

func (r *round) launch(calls []*call) {
	leave := r.window.enter()
	r.errands.Go(func() {
		defer leave()
		r.errand(calls)
		r.ended.add(calls)
		r.freeDesks <- calls[0].desk
	})
}

// launchAgain repeats an errand that has ended. It shares its desk, which at worst costs a person a form.
func (r *round) launchAgain(calls []*call) {
	r.errands.Go(func() {
		r.errand(calls)
		r.ended.add(calls)
	})
}

// errandList holds errands that nobody is working on.
type errandList struct {
	mu      sync.Mutex
	errands [][]*call
}

func (l *errandList) add(calls []*call) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.errands = append(l.errands, calls)
}

func (l *errandList) all() [][]*call {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.errands
}

func (l *errandList) takeLast(n int) [][]*call {
	l.mu.Lock()
	defer l.mu.Unlock()
	at := max(len(l.errands)-n, 0)
	taken := l.errands[at:]
	l.errands = l.errands[:at:at]
	return taken
}

func (r *round) callFor(order string) *call {
	c, _ := r.calls.Load(order)
	return c.(*call)
}
