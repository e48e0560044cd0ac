// Package server wires Gatepost's parts into one running replica.
package server

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gatepost-bot/gatepost/agent"
	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/bot"
	"github.com/gatepost-bot/gatepost/internal/base/admit"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/config/environ"
	"github.com/gatepost-bot/gatepost/internal/door/citoken/verifier"
	"github.com/gatepost-bot/gatepost/internal/door/httpapi"
	"github.com/gatepost-bot/gatepost/internal/door/mcpgate"
	"github.com/gatepost-bot/gatepost/internal/door/webhook"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/jobs"
	"github.com/gatepost-bot/gatepost/internal/record/keeper"
	"github.com/gatepost-bot/gatepost/internal/record/retention"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/record/tokens"
	"github.com/gatepost-bot/gatepost/internal/report/summary"
	"github.com/gatepost-bot/gatepost/internal/server/metrics"
	"github.com/gatepost-bot/gatepost/internal/server/tracing"
	"github.com/gatepost-bot/gatepost/internal/tools"
	"github.com/gatepost-bot/gatepost/scheduler"
	"github.com/gatepost-bot/gatepost/scheduler/recurring"
)

// Options are what a replica starts from.
type Options struct {
	Env    environ.Env
	Config *config.File
	// Functions are those of the program, for a config that another replica loads.
	Functions map[string]*config.Function
	Log       *slog.Logger
	// Tracer is nil where tracing is off.
	Tracer *tracing.Tracer
	// Embedded marks the demo's store, which is no real Redis and is not inspected.
	Embedded bool
}

// Service is one replica.
type Service struct {
	log      *slog.Logger
	metrics  *metrics.Metrics
	tracer   *tracing.Tracer
	config   *inForce
	keys     *httpapi.Keyring
	store    *store.Store
	keeper   *keeper.Keeper
	gate     *approvals.Service
	pool     *tools.Pool
	gateway  *mcpgate.Endpoint
	host     *agent.Host
	bot      *bot.Bot
	webhooks *webhook.Sender
	handler  http.Handler
	draining chan struct{}

	metricsToken atomic.Pointer[string]

	applying sync.Mutex
	applied  *config.File // the last config that applyConfig applied in full
}

// New connects to Redis and the database, and builds a replica, which must then be Run.
func New(ctx context.Context, o Options) (*Service, error) {
	db, noWitness, err := openStore(ctx, o.Env, store.Options{})
	if err != nil {
		return nil, err
	}
	if noWitness != nil {
		o.Log.Warn("there is no database, so the guarantees rest on Redis: if it forgets, a call can run twice; set GATEPOST_DATABASE_URL", "cause", noWitness)
	}
	s := &Service{log: o.Log, metrics: metrics.New(), tracer: o.Tracer, store: db, draining: make(chan struct{})}
	s.config, s.keys = newInForce(db, o.Config, o.Functions, o.Log), httpapi.NewKeyring(o.Env.APIKeys)
	s.metricsToken.Store(&o.Env.MetricsToken)
	s.wire(o.Env)
	if !o.Embedded {
		var warnings []string
		warnings, err = db.Inspect(ctx)
		s.warn(warnings)
	}
	if err == nil {
		err = checkBudgets(db, o.Config)
	}
	if err == nil {
		err = s.keeper.Start(ctx)
	}
	if err == nil && o.Config.Policy.Budgets() != nil {
		_ = db.Upgrade(ctx, s.keeper.Owners.Kinds) // so that the first call finds room; the keeper goes on trying
	}
	if err == nil {
		err = s.config.putInForce(ctx, o.Config, true)
	}
	if err == nil {
		err = s.applyConfig(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return s, nil
}

func (s *Service) wire(env environ.Env) {
	slack := bot.NewSlack(env)
	s.gate = approvals.NewService(s.store, slack, s.settings)
	s.config.gate = s.gate
	s.webhooks = &webhook.Sender{
		Request: s.gate.GetReplicated, Now: s.store.Now, Log: s.log,
		Endpoint: func(agent string) *config.Webhook { return s.config.Load().Agents[agent].Webhook },
	}
	s.pool = tools.NewPool(func() map[string]config.Server { return s.config.Load().Servers }, s.log)
	s.pool.Tokens = OAuthLogins(s.store)
	s.gate.UseServers(ruleServers{s.pool}, s.log)
	s.host = agent.NewHost(s.store, s.gate, s.pool, func() map[string]config.Agent { return s.config.Load().Agents }, s.log)
	s.bot = bot.New(bot.Options{
		Slack: slack, Store: s.store, Approvals: s.gate, Host: s.host, Config: s.config.Load, Callers: s.keys.Agents, Log: s.log,
	})
	s.keeper = NewKeeper(s.store, s.gate, s.host, s.log)
	s.watchBacklog()

	mux := http.NewServeMux()
	mux.Handle("GET /metrics", guardMetrics(s.metricsToken.Load, s.metrics.Handler()))
	api := httpapi.Options{
		Approvals: s.gate, Runs: s.host, Keys: s.keys, Ready: s.ready, Faults: s.store.PresentFaults, Draining: s.draining, Log: s.log,
		Tokens: &verifier.Verifier{Config: s.config.Load, Now: s.store.Now},
	}
	mux.Handle("/", httpapi.New(api))
	s.gateway = mcpgate.NewEndpoint(mcpgate.Options{Approvals: s.gate, Config: s.config.Load, Tokens: s.pool.Tokens, Handover: s.store, Log: s.log})
	mux.Handle("/mcp", httpapi.Guard(api, s.serveMCP))
	if env.SlackSigningSecret != "" {
		for _, route := range []string{"interactions", "events", "commands"} {
			mux.Handle("POST /slack/"+route, s.bot.Handler())
		}
	}
	s.handler = s.observed(mux)
}

// serveMCP checks the config itself, since much of MCP reaches a server without a commit.
func (s *Service) serveMCP(w http.ResponseWriter, r *http.Request, caller httpapi.Caller) {
	if s.config.current.Load().outdated {
		http.Error(w, approvals.ErrNoConfig.Message, http.StatusServiceUnavailable)
		return
	}
	s.gateway.Serve(w, r, caller)
}

// Approvals is the replica's gate.
func (s *Service) Approvals() *approvals.Service { return s.gate }

// Handler serves the API and Slack's endpoints.
func (s *Service) Handler() http.Handler { return s.handler }

// ready says why the replica cannot serve now.
func (s *Service) ready(ctx context.Context) error {
	if s.config.current.Load().outdated {
		return approvals.ErrNoConfig
	}
	return s.store.Ping(ctx)
}

func (s *Service) warn(warnings []string) {
	for _, warning := range warnings {
		s.log.Warn(warning)
	}
}

const shutdownWithin = 10 * time.Second

// Run serves handler, which is or includes Handler, and does the replica's
// jobs. When ctx ends it finishes what is under way, and closes everything.
func (s *Service) Run(ctx context.Context, listener net.Listener, handler http.Handler) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 32 << 10,
		ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
	}

	admit.Install(server)

	var running sync.WaitGroup
	running.Go(func() { scheduler.New(s.store, s.log, s.jobs()...).Run(ctx) })
	running.Go(func() { s.bot.Listen(ctx) })
	running.Go(func() { s.follow(ctx) })
	running.Go(func() { s.keeper.Run(ctx) })
	running.Go(func() { s.gate.KeepBudgets(ctx) })
	running.Go(func() {
		<-ctx.Done()
		close(s.draining)
		s.gateway.Drain()
		grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownWithin)
		defer cancel()
		if server.Shutdown(grace) != nil {
			_ = server.Close()
		}
		s.gateway.Close(grace)
	})
	err := server.Serve(listener)
	if errors.Is(err, http.ErrServerClosed) {
		err = nil
	}
	stop()
	running.Wait()
	s.bot.Close()
	s.pool.Close()
	s.keeper.Stop()
	return errors.Join(err, s.store.Close())
}

// NewGate returns a gate for an operator's command. It commits by the config in force, whatever
// file says. The jobs that its commits schedule, such as updating a card, are left to the replicas.
func NewGate(db *store.Store, env environ.Env, file *config.File) *approvals.Service {
	f := newInForce(db, file, nil, slog.New(slog.DiscardHandler))
	f.gate = approvals.NewService(db, bot.NewSlack(env), f.settings)
	return f.gate
}

func gateSettings(file *config.File) approvals.Settings {
	return approvals.Settings{
		Policy: file.Policy, Admins: file.Admins, PendingPerAgent: file.PendingPerAgent,
		HasWebhook: func(agent string) bool { return file.Agents[agent].Webhook != nil },
		HasServer:  func(agent, server string) bool { return slices.Contains(file.Agents[agent].Servers, server) },
	}
}

// ruleServers lets the approvals service call tools through the pool, for preconditions, previews and undos.
type ruleServers struct{ pool *tools.Pool }

func (s ruleServers) Connect(ctx context.Context, server string) (approvals.Caller, error) {
	conn, err := s.pool.Connect(ctx, server)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, tool string, args json.RawMessage, key string) approvals.Answer {
		return agent.AnswerOf(conn.Call(ctx, tool, args, key))
	}, nil
}

var (
	// usesSecrets are the jobs that reach a server, a model or a webhook.
	usesSecrets = []string{jobs.Run, jobs.Call, jobs.Undo, jobs.Preview, jobs.Thread, jobs.Webhook}
	// usesConfig are the jobs that act on the config before any commit checks that it is in force.
	usesConfig = append([]string{jobs.Cron, jobs.Purge}, usesSecrets...)
)

// jobs are the handlers of every kind of job.
func (s *Service) jobs() []jobs.Handler {
	handlers := slices.Concat(
		s.gate.Jobs(), s.host.Jobs(), s.bot.Jobs(),
		[]jobs.Handler{audit.CheckpointJob(s.store), s.keeper.ArchiveJob(), s.webhooks.Job(), s.sweeper().Job(), s.lossJob(), s.gate.KeyJob(), s.serverLoginJob()},
		[]jobs.Handler{{Kind: jobs.Summary, Workers: 1, Do: s.summary().Serve}},
	)
	for i, handler := range handlers {
		handlers[i] = s.underConfig(handler)
	}
	return s.metrics.Measure(handlers)
}

// underConfig makes a handler work by the config in force. While this replica lacks what
// it needs of that, it leases no job, so that it cannot keep one from a replica that has it.
func (s *Service) underConfig(handler jobs.Handler) jobs.Handler {
	do, paused := handler.Do, handler.Paused
	handler.Paused = func() bool {
		used := s.config.current.Load()
		return used.outdated || paused != nil && paused() || used.incomplete && slices.Contains(usesSecrets, handler.Kind)
	}
	handler.Do = func(ctx context.Context, subject string) (time.Time, error) {
		if slices.Contains(usesConfig, handler.Kind) {
			if err := s.gate.CheckConfig(ctx, subject); err != nil && !errors.Is(err, approvals.ErrNoConfig) {
				return time.Time{}, err
			}
		}
		if handler.Paused() { // the config changed after the job was leased
			return s.store.Now(), nil
		}
		return do(ctx, subject)
	}
	return handler
}

// lossJob tells the admins of a loss, and schedules the recurring work again, which may have gone with it.
func (s *Service) lossJob() jobs.Handler {
	return jobs.Handler{Kind: jobs.Loss, Workers: 1, Do: func(ctx context.Context, subject string) (time.Time, error) {
		if subject != bot.LossesID {
			return time.Time{}, s.store.Schedule(ctx, store.Job{Kind: jobs.Loss, Subject: bot.LossesID})
		}
		again, err := s.bot.TellOfLoss(ctx)
		if !again.IsZero() || s.store.Trouble() != nil {
			return again, err
		}
		s.applying.Lock()
		s.applied = nil
		s.applying.Unlock()
		return again, errors.Join(err, s.applyConfig(ctx))
	}}
}

// applyConfig schedules what follows from today's config, unless that has been done.
func (s *Service) applyConfig(ctx context.Context) error {
	s.applying.Lock()
	defer s.applying.Unlock()
	file := s.config.Load()
	if file == s.applied {
		return nil
	}
	s.warn(file.Warnings)
	err := errors.Join(
		s.gate.AnnouncePolicy(ctx), s.bot.ScheduleDigest(ctx), s.host.ApplySchedules(ctx), s.summary().Schedule(ctx), s.sweeper().Schedule(ctx),
		s.gate.ScheduleKeyReview(ctx),
	)
	if err == nil {
		s.applied = file
	}
	return err
}

func (s *Service) summary() recurring.Post {
	return summary.New(s.store, s.config.Load, s.bot.Announce)
}

func (s *Service) sweeper() *retention.Sweeper {
	return &retention.Sweeper{
		Store: s.store, Runs: s.host.Retention, Tokens: tokens.Retention(s.store), Others: s.gate.Retention, Log: s.log,
		Windows: func() config.Retention { return s.config.Load().Retention },
	}
}
