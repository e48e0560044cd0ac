package server

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/gatepost-bot/gatepost/internal/base/admit"
	"github.com/gatepost-bot/gatepost/scheduler"
)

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
	return errors.Join(err, s.store.Close())
}
