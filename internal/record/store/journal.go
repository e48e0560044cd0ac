package store

import (
	"context"
	"crypto/rand"
	_ "embed" // the scripts
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/semaphore"

	"github.com/gatepost-bot/gatepost/internal/base/pause"
	"github.com/gatepost-bot/gatepost/internal/record/database"
)

// The database is Redis's witness. A commit that must outlast whatever Redis forgets also
// appends an entry to its partition's journal. The entries are then taken to the database in
// order, each with its record as that stands, and the database notes the last as its mark.
// It takes the next entries only from a journal that holds its mark. So it takes nothing
// from a Redis that has lost writes, until the partition has been rebuilt from it.

//go:embed journal.lua
var journalSource string

// newJournalScript is newScript for one that reads or writes a journal. It is called through runInLine.
func newJournalScript(source string) script { return newScript(journalSource + source) }

// The kinds of entry.
const (
	entryCopy   = "copy"   // the record has changed
	entryClaim  = "claim"  // the same, by a Claim
	entryPurge  = "purge"  // the record is gone
	entryGuards = "guards" // a guard has been raised or lowered
	entryLost   = "lost"   // Redis has evicted the record, so the next rebuild must put it back
	entryMarker = "marker" // it only holds a place
)

const tokenLength = 10

func newToken() string { return rand.Text()[:tokenLength] }

func newEntry(kind, subject string) string { return newToken() + " " + kind + " " + subject }

// entryWords takes an entry apart. Only a purge has a name.
func entryWords(entry string) (kind, subject, name string) {
	words := append(strings.Split(entry, " "), "", "", "")
	return words[1], words[2], words[3]
}

// markOf reads "NUMBER ENTRY", as a script returns it.
func markOf(text string) database.Mark {
	number, entry, _ := strings.Cut(text, " ")
	n, _ := strconv.ParseInt(number, 10, 64)
	return database.Mark{Number: n, Entry: entry}
}

// journal is what this process knows of one partition's.
type journal struct {
	// known is the latest of the database's marks that this process has seen.
	known atomic.Pointer[database.Mark]
	// needsDraining is set while this process has appended entries, or moved the mark, since its last DrainJournal.
	needsDraining atomic.Bool
	// moved is the partition's token that changes whenever a record leaves Redis, as last seen.
	moved atomic.Pointer[string]

	// changed has the ids of records for which this process has appended an entry. It
	// spares the next reading of the journal a first try that only finds out which it needs.
	changed chan string
	// sealed has records whose Parts are all of their sealedFields.
	sealed cache
	own    ownEntries

	writing *semaphore.Weighted // held while entries are taken to the database
	// written are the entries that were taken last. It is guarded by writing.
	written []database.Mark
}

func (j *journal) learn(mark database.Mark) {
	for {
		if was := j.known.Load(); was.Number >= mark.Number || j.known.CompareAndSwap(was, &mark) {
			return
		}
	}
}

// runInLine runs a journal script. A partition is in line if Redis has all that the database has witnessed
// of it. The script checks that against this process's latest mark, and otherwise refuses with ErrRedisBehind.
func (s *Store) runInLine(ctx context.Context, p Partition, call script, keys []string, args ...any) (reply, error) {
	known := *s.journals[p].known.Load()
	number, entry := strconv.FormatInt(known.Number, 10), known.Entry
	rebuild, steps := rebuildOf(ctx, p), int64(0)
	if rebuild != nil {
		steps = rebuild.steps.Load()
		number, entry = fmt.Sprint("step ", steps), rebuild.closed
	} else if s.db == nil {
		number = ""
	}
	now, values, err := s.run(ctx, call, append(keys, s.guardsKey(p), s.journalKey(p)), append(args, number, entry)...)
	if rebuild != nil && err == nil {
		rebuild.steps.CompareAndSwap(steps, steps+1)
	}
	if refusal, ok := errors.AsType[redis.Error](err); ok && redis.HasErrorPrefix(refusal, "BEHIND") {
		s.raiseDoubt()
		err = ErrRedisBehind
	}
	return reply{now: now, values: values, known: known}, err
}

// rebuildWait is how long a read or a commit waits for a rebuild, which usually takes far less.
const rebuildWait = 2 * time.Second

// runOnceInLine is runInLine, but gives a replica's keeper a moment to rebuild a partition that is behind.
func (s *Store) runOnceInLine(ctx context.Context, p Partition, call script, keys []string, args ...any) (reply, error) {
	for began := time.Now(); ; {
		got, err := s.runInLine(ctx, p, call, keys, args...)
		hopeless := !s.hasKeeper.Load() || s.Trouble() != nil || rebuildOf(ctx, p) != nil
		if !errors.Is(err, ErrRedisBehind) || hopeless || time.Since(began) > rebuildWait || !pause.For(ctx, rebuildWait/40) {
			return got, err
		}
	}
}
