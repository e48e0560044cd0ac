package store

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gatepost-bot/gatepost/internal/base/pause"
)

// A freeze must bind even while the database is away, and then only Redis has it. So every process
// holds such a guard in memory until the database has it too, and puts it back into a Redis that forgets it.
//
// Beside the guard, a partition has the time at which it was last raised, which stays when it is lowered.
// That tells a guard that was lifted from one that was forgotten.

const (
	// raisedPrefix begins the field that has that time, in milliseconds.
	raisedPrefix = "raised:"
	// heldPrefix begins the announcement "held:TIME:GUARD".
	heldPrefix = "held:"
	// RepeatHeldEvery is how often RepeatHeldGuards is to be called.
	RepeatHeldEvery = 200 * time.Millisecond
)

// heldGuards are a process's. Each has the time at which it was raised.
type heldGuards struct {
	mu          sync.Mutex
	unwitnessed map[string]int64
	// latest outlasts the holding, so that another process's late announcement does not begin it again.
	latest map[string]int64
	// listening is since when this process has heard announcements.
	listening time.Time
}

func (h *heldGuards) add(guard string, raised int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if raised > h.latest[guard] {
		h.latest[guard], h.unwitnessed[guard] = raised, raised
	}
}

func (h *heldGuards) release(guard string, raised int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.unwitnessed[guard] == raised {
		delete(h.unwitnessed, guard)
	}
}

// all is nil, and costs nothing, while there is none.
func (h *heldGuards) all() (guards map[string]int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.unwitnessed) > 0 {
		guards = maps.Clone(h.unwitnessed)
	}
	return guards
}

// listenForHeldGuards has this process hold the guards that others announce.
func (s *Store) listenForHeldGuards() {
	s.held = heldGuards{unwitnessed: map[string]int64{}, latest: map[string]int64{}, listening: time.Now()}
	s.Listen(func(wake Wake) {
		if text, ok := strings.CutPrefix(wake.Subject, heldPrefix); ok && s.db != nil {
			digits, escaped, _ := strings.Cut(text, ":")
			raised, _ := strconv.ParseInt(digits, 10, 64)
			guard, _ := url.QueryUnescape(escaped)
			s.held.add(guard, raised)
		}
	})
}

// HoldGuard is RaiseGuard for a guard that must stay up even if Redis forgets it before the database has heard of it.
func (s *Store) HoldGuard(ctx context.Context, guard string) error {
	raised := s.Now().UnixMilli()
	witnessed, err := s.changeGuard(ctx, guard, strconv.Itoa(Format), false, raised)
	if err != nil || witnessed || s.db == nil {
		return err
	}
	s.held.add(guard, raised)
	return s.RepeatHeldGuards(ctx)
}

// HoldsGuard reports whether this process is waiting for the database to have a guard.
func (s *Store) HoldsGuard(guard string) bool { return s.held.all()[guard] != 0 }

// KEYS: guards. ARGV: a guard, its value, the field for its time, that time, a journal entry, and "1" to append
// that even if nothing was forgotten. Returns whether the guard is up, and the entry or "".
var putBackScript = newJournalScript(`
local forgotten = tonumber(redis.call('HGET', KEYS[1], ARGV[3]) or 0) < tonumber(ARGV[4])
local entry = ''
if forgotten or ARGV[6] == '1' then
  even_if_full()
  if forgotten then redis.call('HSET', KEYS[1], ARGV[1], ARGV[2], ARGV[3], ARGV[4]) end
  entry = append(ARGV[5])
end
local value = redis.call('HGET', KEYS[1], ARGV[1])
return {now, value and value ~= 'older releases' and 1 or 0, entry}`)

// putBack raises a held guard in a partition that has forgotten it. It reports false for one that has been lifted.
func (s *Store) putBack(ctx context.Context, p Partition, guard string, raised int64, witness bool) (up bool, err error) {
	got, err := s.runInLine(ctx, p, putBackScript, []string{s.guardsKey(p)}, guard, Format, raisedPrefix+guard, raised, newEntry(entryGuards, "-"), witness)
	if err != nil {
		return false, err
	}
	if witness {
		err = s.witness(ctx, p, markOf(got.values[1].(string)))
	}
	return got.values[0] == int64(1), err
}

func (s *Store) putBackEverywhere(ctx context.Context, guard string, raised int64, witness bool) error {
	var partitions errgroup.Group
	for p := range Partition(Partitions) {
		partitions.Go(func() error {
			_, err := s.putBack(ctx, p, guard, raised, witness)
			return err
		})
	}
	return partitions.Wait()
}

// RepeatHeldGuards tells the other processes of each held guard, and puts it back wherever Redis has forgotten it.
func (s *Store) RepeatHeldGuards(ctx context.Context) (err error) {
	for guard, raised := range s.held.all() {
		err = errors.Join(err,
			s.Announce(ctx, fmt.Sprint(heldPrefix, raised, ":", url.QueryEscape(guard))),
			s.putBackEverywhere(ctx, guard, raised, false))
	}
	return err
}

// WitnessHeldGuards takes each held guard to the database, and then lets go of it.
func (s *Store) WitnessHeldGuards(ctx context.Context) error {
	for guard, raised := range s.held.all() {
		if err := s.putBackEverywhere(ctx, guard, raised, true); err != nil {
			return err
		}
		s.held.release(guard, raised)
	}
	return nil
}

// checkHeldGuards refuses a commit that a held guard stops. Left to Redis, it could slip in just after a loss.
func (s *Store) checkHeldGuards(ctx context.Context, p Partition, unless []string) error {
	for guard, raised := range s.held.all() {
		if !slices.Contains(unless, guard) {
			continue
		}
		if up, err := s.putBack(ctx, p, guard, raised, false); err != nil {
			return fmt.Errorf("%w, so %w", err, ErrNotWritten)
		} else if up {
			return GuardedError{Guard: guard}
		}
	}
	return nil
}

// restoreHeldGuards keeps a rebuild from opening its partition without them. A process
// that has only just started cannot rule out that another holds one, so it first listens for a moment.
func (r *Rebuild) restoreHeldGuards(ctx context.Context) error {
	s := r.store
	if !r.forced && !pause.For(ctx, time.Until(s.held.listening.Add(3*RepeatHeldEvery))) { // a restore freezes every agent anyway
		return unavailable(ctx.Err())
	}
	for guard, raised := range s.held.all() {
		if _, err := s.putBack(ctx, r.partition, guard, raised, false); err != nil {
			return err
		}
	}
	return nil
}
