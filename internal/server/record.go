package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/gatepost-bot/gatepost/agent"
	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/config/environ"
	"github.com/gatepost-bot/gatepost/internal/record/database"
	"github.com/gatepost-bot/gatepost/internal/record/database/connect"
	"github.com/gatepost-bot/gatepost/internal/record/keeper"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// UnnamedDatabase is the witness where GATEPOST_DATABASE_URL is not set.
const UnnamedDatabase = "sqlite:gatepost.db"

// OpenStore connects an operator's command to the environment's Redis and database. It creates nothing.
func OpenStore(ctx context.Context, env environ.Env) (*store.Store, error) {
	s, _, err := openStore(ctx, env, store.Options{Command: true})
	return s, err
}

// OpenStoreToExamine is OpenStore, and also says why the store has no database, if it has none.
func OpenStoreToExamine(ctx context.Context, env environ.Env) (s *store.Store, noDatabase, err error) {
	return openStore(ctx, env, store.Options{Command: true})
}

// IsDatabaseError reports whether it was the database that kept a store from opening.
func IsDatabaseError(err error) bool { return errors.As(err, new(databaseError)) }

// OpenStoreToRestore is OpenStore, but takes the named database even if it is new or another than before.
func OpenStoreToRestore(ctx context.Context, env environ.Env) (*store.Store, error) {
	s, _, err := openStore(ctx, env, store.Options{Command: true, Restoring: true})
	return s, err
}

// openStore goes on without a database if none is named and the file cannot be used. noWitness then says why.
func openStore(ctx context.Context, env environ.Env, options store.Options) (s *store.Store, noWitness, err error) {
	options.URL, options.Mode, options.Prefix, options.Keys = env.RedisURL, env.RedisMode, env.RedisPrefix, env.EncryptionKeys
	options.Named = env.DatabaseURL != ""
	open := func(withDatabase bool) (s *store.Store, err error) {
		if options.Database = nil; withDatabase {
			setUp := !options.Command || options.Restoring && options.Named
			if options.Database, err = connect.Open(ctx, cmp.Or(env.DatabaseURL, UnnamedDatabase), setUp); err != nil {
				return nil, databaseError{err}
			}
		}
		s, err = store.Open(ctx, options)
		switch {
		case errors.Is(err, database.ErrUnavailable), errors.Is(err, store.ErrOtherInstallation):
			return nil, databaseError{err}
		case errors.Is(err, store.ErrUnavailable):
			return nil, fmt.Errorf("%w; start Redis 7 or later, or Valkey, and check GATEPOST_REDIS_URL", err)
		default:
			return s, err
		}
	}
	s, err = open(true)
	if err == nil && !options.Command {
		if db, named := s.Database(); !named && isBehind(ctx, s) { // an old copy of the file is built again
			if err = errors.Join(db.Empty(ctx), s.Close()); err != nil {
				return nil, nil, databaseError{err}
			}
			s, err = open(true)
		}
	}
	failure, ok := errors.AsType[databaseError](err)
	// Before the first start, a command has only Redis to read. The store refuses that if a database is in use.
	if !ok || options.Named && !errors.Is(err, connect.ErrNoDatabase) {
		return s, nil, err
	}
	options.Named = false
	if s, err = open(false); errors.Is(err, store.ErrOtherDatabase) && env.DatabaseURL != "" {
		err = fmt.Errorf("%w\n%w", failure, err) // a relative path in another folder is the likely cause
	}
	return s, failure.error, err
}

type databaseError struct{ error }

func (e databaseError) Unwrap() error { return e.error }
func (e databaseError) Error() string {
	return "cannot use the database: " + e.error.Error() + "; check GATEPOST_DATABASE_URL"
}

func isBehind(ctx context.Context, s *store.Store) bool {
	behind, _ := s.DatabaseIsBehind(ctx) // the keeper's first check reports an error
	return behind
}

func checkBudgets(s *store.Store, file *config.File) error {
	_, named := s.Database()
	return CheckBudgets(file, named)
}

// CheckBudgets refuses budgets that would rest on a file which nobody named, since its disk may not last.
func CheckBudgets(file *config.File, databaseNamed bool) error {
	if !databaseNamed && file.Policy.Budgets() != nil {
		return errors.New("the config has budgets, which need a database that lasts; set GATEPOST_DATABASE_URL to sqlite:PATH or postgres://…")
	}
	return nil
}

// NewKeeper returns what keeps a store's Redis and database in line.
func NewKeeper(s *store.Store, gate *approvals.Service, host *agent.Host, log *slog.Logger) *keeper.Keeper {
	isOf := func(id string, kinds []string) bool {
		return slices.ContainsFunc(kinds, func(kind string) bool { return store.IsKind(id, kind) })
	}
	return &keeper.Keeper{Store: s, Log: log, Owners: keeper.Owners{
		Kinds: slices.Concat(approvals.Kinds, agent.Kinds, []string{configKind, serverLoginKind}),
		Place: func(record store.Record) (store.Placement, error) {
			switch {
			case isOf(record.ID, approvals.Kinds):
				return approvals.Place(record)
			case isOf(record.ID, agent.Kinds):
				return agent.Place(record)
			default:
				return store.Placement{}, nil
			}
		},
		Rebuilt: func(ctx context.Context, loss keeper.Loss) error { return gate.Rebuilt(ctx, loss, host.Rebuilt) },
		DatabaseBehind: func(ctx context.Context) error {
			db, _ := s.Database()
			marks, err := db.Marks(ctx) // which every replica finds the same, so that the admins are told once
			if err != nil {
				return errors.Join(err, gate.FreezeAll(ctx))
			}
			return gate.DatabaseBehind(ctx, fmt.Sprint(marks))
		},
	}}
}
