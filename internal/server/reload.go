package server

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/internal/config"
)

// followEvery is how soon a replica notices a change whose wake-up it missed, unless a commit shows it first.
const followEvery = 5 * time.Second

// Reload reads the keys again, and puts the config that load returns in force
// on every replica. Whichever of the two fails stays as it was.
func (s *Service) Reload(ctx context.Context, load func() (*config.File, error)) {
	if keys, token, err := config.LoadKeys(); err != nil {
		s.log.Error("the new API keys are not valid, so the old keys stay and none is revoked", "error", err)
	} else {
		s.keys.Set(keys)
		s.metricsToken.Store(&token)
		if os.Getenv("GATEPOST_API_KEYS") != "" {
			s.log.Info("the API keys are in the process's environment, so only a restart revokes one; SIGHUP reads GATEPOST_API_KEYS_FILE and .env")
		} else {
			s.log.Info("reloaded the API keys", "keys", len(keys))
		}
	}
	file, err := load()
	if err != nil {
		s.log.Error("the new config is not valid, so the old one stays", "error", errors.Join(err, s.gate.RecordRefusedReload(ctx)))
		return
	}
	if err := s.config.announce(ctx, file, false); err != nil {
		s.log.Error("Redis did not confirm the new config, so it may be that the old one stays; reload again", "error", err)
		return
	}
	if err := s.applyConfig(ctx); err != nil {
		s.log.Warn("cannot schedule what follows from the config yet", "error", err)
	}
	s.log.Info("reloaded the config", "hash", file.Hash)
}

// follow takes up what other replicas load, until ctx ends.
func (s *Service) follow(ctx context.Context) {
	changed, stop := s.store.Watch(configID)
	defer stop()
	for ctx.Err() == nil {
		err := s.config.refresh(ctx)
		if err == nil {
			err = s.applyConfig(ctx)
		}
		if err != nil && ctx.Err() == nil {
			s.log.Warn("cannot follow the config in force", "error", err)
		}
		select {
		case <-changed:
		case <-time.After(followEvery):
		case <-ctx.Done():
		}
	}
}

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
