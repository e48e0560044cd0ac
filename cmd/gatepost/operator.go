package main

import (
	"context"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/server"
)

// operator is what the commands that work on the service's Redis start from.
type operator struct {
	config *config.File
	store  *store.Store
	gate   *approvals.Service
}

// openOperator reads the service's environment and config, and connects to its
// Redis. The caller closes the store.
func openOperator(ctx context.Context) (operator, error) {
	env, err := config.LoadStoreEnv()
	if err != nil {
		return operator{}, err
	}
	file, _, err := loadPolicyFile(env.ConfigPath, config.Inspect)
	if err != nil {
		return operator{}, err
	}
	db, err := server.OpenStore(ctx, env)
	if err != nil {
		return operator{}, err
	}
	return operator{config: file, store: db, gate: server.NewGate(db, env, file)}, nil
}

// openStore is openOperator for a command that needs no config.
func openStore(ctx context.Context) (*store.Store, error) {
	env, err := config.LoadStoreEnv()
	if err != nil {
		return nil, err
	}
	return server.OpenStore(ctx, env)
}
