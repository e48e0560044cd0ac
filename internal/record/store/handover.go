package store

import (
	"context"
	"time"

	"github.com/gatepost-bot/gatepost/internal/base/pause"
)

const (
	handoverPoll = 25 * time.Millisecond
	// handoverLife removes a message whose sender has died.
	handoverLife = 30 * time.Second
)

// KEYS: the handover. ARGV: what to do, then for "put" the message and its life. Returns 1 or 0 for "put" and "peek", and the message or "" for "take".
var handoverScript = newScript(`
if ARGV[1] == 'put' then
  redis.call('SET', KEYS[1], ARGV[2], 'PX', ARGV[3], 'NX')
  return {now, redis.call('GET', KEYS[1]) == ARGV[2] and 1 or 0}
end
if ARGV[1] == 'peek' then return {now, redis.call('EXISTS', KEYS[1])} end
return {now, redis.call('GETDEL', KEYS[1]) or ''}`)

func (s *Store) handover(ctx context.Context, name string, args ...any) (any, error) {
	_, reply, err := s.run(ctx, handoverScript, []string{s.key(PartitionFor(name), "handover", Name(name))}, args...)
	if err != nil {
		return nil, err
	}
	return reply[0], nil
}

// HandOver gives a message to whoever awaits its name, on any replica, and reports whether it was taken
// before ctx ended. The message is sealed, and stays in Redis only meanwhile. No guarantee may rest on its arrival.
func (s *Store) HandOver(ctx context.Context, name string, message []byte) (taken bool) {
	if put, _ := s.handover(ctx, name, "put", s.sealer.seal(name, "handover", message), handoverLife.Milliseconds()); put != int64(1) {
		return false
	}
	for pause.For(ctx, handoverPoll) {
		if left, _ := s.handover(ctx, name, "peek"); left == int64(0) {
			return true
		}
	}
	left, _ := s.handover(context.WithoutCancel(ctx), name, "take")
	return left == ""
}

// AwaitHandover takes the message that is handed over under a name. It returns nil if ctx ends first.
func (s *Store) AwaitHandover(ctx context.Context, name string) []byte {
	// People take their time over a question, so the pauses grow.
	for delay := handoverPoll; ; delay = min(delay+handoverPoll/4, 20*handoverPoll) {
		taken, _ := s.handover(context.WithoutCancel(ctx), name, "take")
		if sealed, _ := taken.(string); sealed != "" {
			if message, err := s.sealer.open(name, "handover", []byte(sealed)); err == nil {
				return message
			}
		}
		if !pause.For(ctx, delay) {
			return nil
		}
	}
}
