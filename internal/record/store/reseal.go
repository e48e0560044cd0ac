package store

import (
	"context"
	"strings"
)

// resealPage bounds the fields that are read, and swapped, at once. A part may be a megabyte.
const resealPage = 32

// KEYS: the record. ARGV, in threes: a field, the header and nonce that it was
// read with, and its new value. A field that has changed or gone since then is
// left alone, and so is the version: no reader or writer can tell that this ran.
var swapScript = newScript(`
for i = 1, #ARGV, 3 do
  local value = redis.call('HGET', KEYS[1], ARGV[i])
  if value and string.sub(value, 1, #ARGV[i + 1]) == ARGV[i + 1] then
    redis.call('HSET', KEYS[1], ARGV[i], ARGV[i + 2])
  end
end
return {now}`)

// Reseal seals with the first key whatever of a record another key sealed, and
// reports whether there was any. It does all that it can, even if it returns
// an ErrUnreadable for the rest. It does not wait for Redis's replicas: see Durably.
func (s *Store) Reseal(ctx context.Context, id string) (stale bool, err error) {
	p, err := PartitionOf(id)
	if err != nil {
		return false, err
	}
	key := s.recordKey(p, id)
	var unreadable error
	for cursor := uint64(0); ; {
		var page []string
		if page, cursor, err = redisOf(s).HScan(ctx, key, cursor, "", resealPage).Result(); err != nil {
			return stale, unavailable(err)
		}
		swaps, err := s.swapsFor(id, page)
		if err != nil {
			unreadable = err
		}
		if len(swaps) > 0 {
			stale = true
			if _, _, err := s.run(ctx, swapScript, []string{key}, swaps...); err != nil {
				return stale, err
			}
		}
		if cursor == 0 {
			return stale, unreadable
		}
	}
}

// swapsFor turns fields and their values into swapScript's arguments.
func (s *Store) swapsFor(id string, page []string) (swaps []any, unreadable error) {
	for i := 0; i < len(page); i += 2 {
		field, sealed := page[i], []byte(page[i+1])
		if field != headField && !strings.HasPrefix(field, partPrefix) || s.sealer.isCurrent(sealed) {
			continue
		}
		if plain, err := s.sealer.open(id, field, sealed); err != nil {
			unreadable = err
		} else {
			swaps = append(swaps, field, sealed[:bodyAt], s.sealer.seal(id, field, plain))
		}
	}
	return swaps, unreadable
}
