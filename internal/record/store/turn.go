package store

import (
	"context"
	"time"

	"github.com/gatepost-bot/gatepost/internal/base/pause"
)

// turnLength bounds a turn, and the wait for one.
const turnLength = 2 * time.Second

// KEYS: the turn. ARGV: a token, then the turn's length, or 0 to end it. Returns whether the token has the turn.
var turnScript = newScript(`
local holder = redis.call('GET', KEYS[1])
if holder and holder ~= ARGV[1] then return {now, 0} end
if ARGV[2] == '0' then redis.call('DEL', KEYS[1]) else redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2]) end
return {now, 1}`)

// TakeTurn waits a short while for whoever else works on a name, on any replica. It may
// return without the turn, so it only spares needless work, and no guarantee may rest on it.
func (s *Store) TakeTurn(ctx context.Context, p Partition, name string) (done func()) {
	keys, token := []string{s.key(p, "turn", name)}, newToken()
	waiting, cancel := context.WithTimeout(ctx, turnLength)
	defer cancel()
	for {
		_, reply, err := s.run(waiting, turnScript, keys, token, turnLength.Milliseconds())
		if err == nil && reply[0] == int64(1) {
			return func() { _, _, _ = s.run(ctx, turnScript, keys, token, 0) } // it ends by itself too
		}
		if err != nil || !pause.For(waiting, 10*time.Millisecond) {
			return func() {}
		}
	}
}
