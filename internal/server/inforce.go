package server

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"os"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/config/environ"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/database"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

const configKind = "config"

var configID = store.DerivedID(configKind, 0)

// configRecord is the config that a start or a SIGHUP last loaded, on any replica.
type configRecord struct {
	store.Stamp
	Source config.Source `json:"source"`
	// Row is the audit row of that load.
	Row audit.Row `json:"row"`
}

// inForce keeps a process on the installation's one config.
//
// A load has three steps: store the record, audit it, and stamp every partition with
// the config's id. Redis refuses a commit that was judged by a config with another id.
// The last two steps are safe to repeat, and any process that finds them undone does
// them, so a crash leaves nothing half-way.
type inForce struct {
	store     *store.Store
	gate      *approvals.Service
	log       *slog.Logger
	functions map[string]*config.Function

	current atomic.Pointer[usedConfig]
	lock    *semaphore.Weighted // a mutex for which a caller can stop waiting
	latest  configRecord        // the latest that this process has seen; guarded by lock
	// unaudited means that the database could not say whether latest has its audit row. It is guarded by lock.
	unaudited bool
}

// usedConfig is the config by which this process works.
type usedConfig struct {
	*config.File
	id string
	// incomplete means that this process lacks a secret or a function that the file names.
	incomplete bool
	// outdated means that another config is in force, which this process cannot get or cannot read.
	outdated bool
}

func newInForce(db *store.Store, file *config.File, functions map[string]*config.Function, log *slog.Logger) *inForce {
	f := &inForce{store: db, log: log, functions: functions, lock: semaphore.NewWeighted(1)}
	f.current.Store(&usedConfig{File: file, id: file.Source.ID()})
	return f
}

// Load returns today's config.
func (f *inForce) Load() *config.File { return f.current.Load().File }

// putInForce puts a file in force on every replica. A start that changes nothing leaves no trace.
func (f *inForce) putInForce(ctx context.Context, file *config.File, atStart bool) error {
	if err := f.lock.Acquire(ctx, 1); err != nil {
		return err
	}
	defer f.lock.Release(1)
	times, err := f.store.StampTimes(ctx)
	if err != nil {
		return err
	}
	loaded := configRecord{Source: file.Source, Row: audit.Row{Digest: file.Hash, PolicyHash: file.Policy.Hash(), Message: "Loaded on SIGHUP."}}
	loaded.ID = file.Source.ID()
	if atStart {
		loaded.Row.Message = "Loaded at a start."
	}
	var stored configRecord
	err = store.UpdateWitnessed(ctx, f.store, configID, store.Soon, func(record *configRecord) []store.Job {
		if !atStart || record.ID != loaded.ID || record.Since < slices.Max(times) {
			// Later than every earlier load, even if Redis's clock has gone back.
			loaded.Since = 1 + max(f.store.Now().UnixMilli(), record.Since, f.latest.Since, slices.Max(times))
			*record = loaded
		}
		stored = *record
		return nil
	})
	if err != nil {
		return err
	}
	f.latest = stored
	f.current.Store(&usedConfig{File: file, id: stored.ID})
	return f.catchUp(ctx)
}

// refresh takes up the config in force, or says why it cannot.
func (f *inForce) refresh(ctx context.Context) error {
	if err := f.lock.Acquire(ctx, 1); err != nil {
		return err
	}
	defer f.lock.Release(1)
	return f.catchUp(ctx)
}

// catchUp is refresh for a caller that holds the lock. It also finishes a load that was cut short.
func (f *inForce) catchUp(ctx context.Context) error {
	// Stamps are read first, so one that is later than the record shows that Redis has lost a record.
	times, err := f.store.StampTimes(ctx)
	if err != nil {
		return err
	}
	record, err := f.read(ctx)
	if err == nil && record.Since < f.latest.Since && slices.Max(times) <= f.latest.Since {
		record, err = f.putBack(ctx)
	}
	switch {
	case err != nil:
		return err
	case record.Since < slices.Max(times):
		f.setOutdated(true) // until a replica that has seen that record puts it back
		return approvals.ErrNoConfig
	case record.Since == 0: // no replica has ever started, so nothing binds an operator's command
		f.current.Store(&usedConfig{File: f.Load()})
		return nil
	case record.ID == f.current.Load().id:
		f.setOutdated(false)
	case record.ID != f.latest.ID: // otherwise takeUp has already failed on it
		f.takeUp(record)
	}
	if f.latest = record; slices.Min(times) < record.Since || f.unaudited {
		err = f.gate.RecordLoad(ctx, record.Stamp, record.Row)
		f.unaudited = errors.Is(err, database.ErrUnavailable) || errors.Is(err, store.ErrDatabaseBehind)
		if err == nil || f.unaudited { // read_only calls go on without the database, and need the stamp
			err = f.store.SetStamp(ctx, record.Stamp)
		}
	}
	if err == nil && f.current.Load().outdated {
		return approvals.ErrNoConfig
	}
	return err
}

func (f *inForce) setOutdated(outdated bool) {
	used := *f.current.Load()
	used.outdated = outdated
	f.current.Store(&used)
}

// read gives the zero record for one that is missing or unreadable.
func (f *inForce) read(ctx context.Context) (record configRecord, err error) {
	stored, err := f.store.LoadAndCache(ctx, configID)
	if err == nil {
		err = stored.Decode(&record)
	}
	if errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrUnreadable) {
		return configRecord{}, nil
	}
	return record, err
}

// putBack gives a Redis that lost it the latest record, unless a later one gets there first.
func (f *inForce) putBack(ctx context.Context) (stored configRecord, err error) {
	f.log.Warn("Redis has lost the config in force, so this replica puts it back")
	err = store.UpdateWitnessed(ctx, f.store, configID, store.Soon, func(record *configRecord) []store.Job {
		if record.Since < f.latest.Since {
			*record = f.latest
		}
		stored = *record
		return nil
	})
	return stored, err
}

// takeUp reads what another process loaded. If a secret is missing here, the new rules
// still apply, but this process goes without the servers that are new or have changed.
func (f *inForce) takeUp(record configRecord) {
	lookup, _ := environ.Environment() // if .env is broken, the secrets show as missing
	file, missing := record.Source.Parse(lookup)
	var err error
	if missing != nil {
		file, err = record.Source.Inspect(lookup)
	}
	if err != nil {
		f.log.Error("cannot read the config in force, so this replica answers 503; run the release that loaded it", "error", err)
		f.setOutdated(true)
		return
	}
	if missing = cmp.Or(missing, file.Bind(f.functions)); missing != nil {
		f.log.Warn("this replica lacks part of the config in force, and leaves hosted runs, undos, webhooks and changed servers to the others", "error", missing)
		maps.DeleteFunc(file.Servers, func(name string, server config.Server) bool {
			return !reflect.DeepEqual(server, f.Load().Servers[name])
		})
	}
	f.current.Store(&usedConfig{File: file, id: record.ID, incomplete: missing != nil})
	f.log.Info("took up the config in force", "hash", file.Hash)
}

// settings are those parts of today's config that the gate consults.
func (f *inForce) settings() approvals.Settings {
	used := f.current.Load()
	settings := gateSettings(used.File)
	settings.ConfigID, settings.Outdated, settings.Refresh = used.id, used.outdated, f.refresh
	return settings
}

const (
	// followEvery is how soon a replica notices a change whose wake-up it missed, unless a commit shows it first.
	followEvery = 15 * time.Second
	// followAgainAfter takes its place after a failure.
	followAgainAfter = 5 * time.Second
)

// Reload reads the keys again, and puts the config that load returns in force
// on every replica. Whichever of the two fails stays as it was.
func (s *Service) Reload(ctx context.Context, load func() (*config.File, error)) {
	if keys, token, err := environ.LoadKeys(); err != nil {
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
	if err == nil {
		err = checkBudgets(s.store, file)
	}
	if err != nil {
		s.log.Error("the new config is not valid, so the old one stays", "error", errors.Join(err, s.gate.RecordRefusedReload(ctx)))
		return
	}
	if err := s.config.putInForce(ctx, file, false); err != nil {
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
		wait := followEvery
		if err != nil && ctx.Err() == nil {
			s.log.Warn("cannot follow the config in force", "error", err)
			wait = followAgainAfter
		}
		select {
		case <-changed:
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
}
