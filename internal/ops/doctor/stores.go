package doctor

import (
	"context"
	"errors"

	"github.com/gatepost-bot/gatepost/internal/config/environ"
	"github.com/gatepost-bot/gatepost/internal/record/database"
	"github.com/gatepost-bot/gatepost/internal/record/database/connect"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/server"
)

// examineStores checks Redis, the database, and that the two belong together. It returns the open store, or nil.
func examineStores(ctx context.Context, env environ.Env, report reporter) *store.Store {
	s, noDatabase, err := server.OpenStoreToExamine(ctx, env)
	if server.IsDatabaseError(err) {
		report.say(Fail, "database", "%v. Redis is checked once that is mended", err)
		return nil
	}
	var warnings []string
	if err == nil {
		warnings, err = s.Inspect(ctx)
	}
	if err == nil {
		report.say(OK, "redis", "it answers, and the encryption keys fit")
		for _, warning := range warnings {
			report.say(Warn, "redis", "%s", warning)
		}
		examineMemory(ctx, s, report)
	} else {
		report.say(Fail, "redis", "%v", err)
	}
	switch {
	case errors.Is(noDatabase, connect.ErrNoDatabase):
		report.say(Warn, "database", "%v. gatepost serve sets it up at its first start; if that has been, run doctor in its folder and with its GATEPOST_DATABASE_URL", noDatabase)
	case noDatabase != nil:
		report.say(Warn, "database", "%v. Without one, a call can run twice if Redis forgets; set GATEPOST_DATABASE_URL", noDatabase)
	case err == nil:
		examineDatabase(ctx, s, report)
		examineUpgrade(ctx, s, report)
	}
	return s
}

// Nearly full is where deploy/alerts.yaml has it.
const (
	nearlyFullShare = 0.8
	nearlyFullRoom  = 0.25 // of the database's size
)

func mebibytes(bytes int64) float64 { return float64(bytes) / (1 << 20) }

func examineMemory(ctx context.Context, s *store.Store, report reporter) {
	memory, _ := s.Memory(ctx) // Inspect has named any master that does not answer
	used, limit := mebibytes(memory.Used), mebibytes(memory.Limit)
	switch full := s.CheckRedisRoom(ctx); {
	case full != nil:
		report.say(Fail, "redis", "%v. It uses %.1f of %.1f MiB, and new work is refused", full, used, limit)
	case memory.Used == 0:
		report.say(Warn, "redis", "it does not report its memory, so its room is unknown: watch that at its provider")
	case memory.Limit == 0:
		report.say(OK, "redis", "it uses %.1f MiB, and has no maxmemory", used)
	case memory.Share() > nearlyFullShare:
		report.say(Warn, "redis", "it uses %.1f of %.1f MiB, and new work is refused once it is full: raise maxmemory, or shorten retention", used, limit)
	default:
		report.say(OK, "redis", "it uses %.1f of %.1f MiB", used, limit)
	}
}

func examineDatabase(ctx context.Context, s *store.Store, report reporter) {
	db, named := s.Database()
	if err := db.TryGrowing(ctx); err != nil {
		report.say(Fail, "database", "%s answers but takes no writes (%v): give it room, and let this user write to it", db, err)
	} else {
		report.say(OK, "database", "%s answers, and takes writes", db)
	}
	if !named {
		report.say(Warn, "database", "GATEPOST_DATABASE_URL is not set, so this file witnesses only this host's decisions and claims, "+
			"all history stays in Redis's memory, and budgets are refused: set it, on a disk that lasts")
	}
	examineRoom(ctx, db, report)
	switch err := s.CheckInLine(ctx); {
	case err == nil:
		report.say(OK, "database", "neither it nor Redis has lost what the other knows of")
	case errors.Is(err, store.ErrRedisBehind):
		report.say(Warn, "database", "Redis is behind it, and has lost writes: start gatepost serve, which puts them back")
	case errors.Is(err, store.ErrDatabaseBehind) && !named:
		report.say(Warn, "database", "it is behind Redis: restart gatepost serve, which builds it again")
	default:
		report.say(Fail, "database", "%v", err)
	}
}

func examineRoom(ctx context.Context, db *database.DB, report reporter) {
	size, err := db.Size(ctx)
	room, known, roomErr := db.Room(ctx)
	switch err = errors.Join(err, roomErr); {
	case err != nil:
		report.say(Warn, "database", "its size is unknown: %v", err)
	case !known:
		report.say(OK, "database", "it holds %.1f MiB; Gatepost cannot see the room on its disk, so watch that there", mebibytes(size))
	case room < database.EnoughRoom:
		report.say(Fail, "database", "it holds %.1f MiB and its disk is full, so new work is refused: add room, or shorten retention", mebibytes(size))
	case float64(room) < nearlyFullRoom*float64(size):
		report.say(Warn, "database", "it holds %.1f MiB, and has room for only %.1f more: add room, or shorten retention", mebibytes(size), mebibytes(room))
	default:
		report.say(OK, "database", "it holds %.1f MiB, and has room for %.1f more", mebibytes(size), mebibytes(room))
	}
}

func examineUpgrade(ctx context.Context, s *store.Store, report reporter) {
	const meanwhile = "Until it is done, nothing is archived and budgets do not start"
	if done, err := s.ReadUpgrade(ctx); done || err != nil { // examineDatabase has reported an error
		return
	}
	if strangers, _ := s.Strangers(ctx); strangers > 0 { // Inspect has said if Redis cannot tell
		report.say(Warn, "upgrade", "it waits for the processes of an older release, or without this database, to stop (%d connected). %s", strangers, meanwhile)
	} else {
		report.say(Warn, "upgrade", "the database has yet to get its copy of Redis's records, which a running gatepost serve makes. %s", meanwhile)
	}
}
