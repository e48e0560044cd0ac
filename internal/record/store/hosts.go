package store

import (
	"context"
	"errors"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/gatepost-bot/gatepost/internal/record/database"
)

// An unnamed file is only its own host's witness. Where other hosts serve too, its
// copies can be out of date without its knowing, so a rebuild must not trust them.

// NoteHost tells other hosts of this one, and notes in the file whether one of them has been here since the last time.
func (s *Store) NoteHost(ctx context.Context) error {
	key := s.key(0, "host", "last")
	other, err := redisOf(s).SetArgs(ctx, key, "file "+s.databaseID, redis.SetArgs{Get: true}).Result()
	if _, refused := errors.AsType[redis.Error](err); err != nil && !refused { // redis.Nil is one too
		return unavailable(err)
	}
	// Until it has been filled, a new file is no older than what another host has done.
	if s.db != nil && other != "" && other != "file "+s.databaseID && s.upgraded.Load() {
		_, err := s.setting(ctx, sharedSetting, "yes")
		return err
	}
	return nil
}

// Shared reports whether other hosts have served the installation without this one's unnamed file.
func (s *Store) Shared(ctx context.Context) (bool, error) {
	shared, err := s.db.Setting(ctx, sharedSetting)
	return shared != "" && !s.named, s.fromDatabase(err)
}

// KEYS: records. ARGV: a token, then each one's id and the version of its copy. Appends an entry for each that has gone or changed.
var refreshScript = newJournalScript(`
if not journal_mark() then return behind() end
even_if_full()
for i, key in ipairs(KEYS) do
  if redis.call('EXISTS', key) == 0 then
    append(ARGV[1] .. ' purge ' .. ARGV[2 * i])
  elseif redis.pcall('HGET', key, 'v') ~= ARGV[2 * i + 1] then
    append(ARGV[1] .. ' copy ' .. ARGV[2 * i])
  end
end
return {now}`)

// RefreshCopies brings a Shared file up to what other hosts have changed, purged or erased.
func (s *Store) RefreshCopies(ctx context.Context, p Partition) error {
	for after, end := (database.Written{}), s.journals[p].known.Load().Number; after.Mark <= end; {
		page, err := s.db.WrittenAfter(ctx, int(p), database.Live, after, stretchEntries)
		if len(page) == 0 {
			return s.fromDatabase(err)
		}
		var ids, keys []string
		for _, after = range page {
			ids = append(ids, after.ID)
		}
		args := []any{newToken()}
		err = s.db.Records(ctx, ids, func(row database.Record) {
			f, _ := fieldsIn(row) // one that is damaged is copied anew
			keys, args = append(keys, s.recordKey(p, row.ID)), append(args, row.ID, strings.Clone(f[versionField]))
		})
		if err != nil {
			return s.fromDatabase(err)
		}
		if _, err := s.runInLine(ctx, p, refreshScript, keys, args...); err != nil {
			return err
		}
		if err := s.DrainJournal(ctx, p); err != nil {
			return err
		}
	}
	return nil
}
