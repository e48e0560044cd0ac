package policycheck

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/tools"
)

// Offered asks each server for the names of its tools. It calls none of them.
func Offered(ctx context.Context, servers map[string]config.Server) (map[string][]string, error) {
	pool := tools.NewPool(func() map[string]config.Server { return servers }, slog.New(slog.DiscardHandler))
	defer pool.Close()

	offered := map[string][]string{}
	var failures []error
	for _, server := range slices.Sorted(maps.Keys(servers)) {
		conn, err := pool.Connect(ctx, server)
		if err != nil {
			failures = append(failures, fmt.Errorf("list tools: %w", err))
			continue
		}
		for _, tool := range conn.Tools {
			offered[server] = append(offered[server], tool.Name)
		}
	}
	return offered, errors.Join(failures...)
}
