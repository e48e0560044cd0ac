package server

import (
	"context"
	"errors"

	"github.com/gatepost-bot/gatepost/internal/config"
)

// Reload takes up the config that load returns. If that fails, the old one stays.
func (s *Service) Reload(ctx context.Context, load func() (*config.File, error)) {
	file, err := load()
	if err != nil {
		s.log.Error("the new config is not valid, so the old one stays", "error", errors.Join(err, s.gate.RecordReload(ctx, "", false)))
		return
	}
	s.config.Store(file)
	if err := errors.Join(s.gate.RecordReload(ctx, file.Hash, true), s.applyConfig(ctx)); err != nil {
		s.log.Error("the new config is in force, but Redis did not record that; reload again", "error", err)
		return
	}
	s.log.Info("reloaded the config", "hash", file.Hash)
}

func (s *Service) warn(warnings []string) {
	for _, warning := range warnings {
		s.log.Warn(warning)
	}
}
