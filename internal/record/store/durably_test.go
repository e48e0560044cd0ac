package store

import (
	"errors"
	"net"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

func TestAPassThatOutlivesItsMasterIsNotVouchedFor(t *testing.T) {
	ctx, url := t.Context(), testenv.RealRedis(t)
	s, addr := open(t, url), strings.TrimPrefix(url, "redis://")
	err := s.Durably(ctx, func() error {
		_ = redisOf(s).ShutdownNoSave(ctx) // it ends without an answer
		testenv.Eventually(t, "the port to be free", func() bool {
			listener, err := net.Listen("tcp", addr)
			return err == nil && listener.Close() == nil
		})
		_, port, _ := net.SplitHostPort(addr)
		testenv.RealRedis(t, "--port", port)
		testenv.Eventually(t, "the new Redis", func() bool { return s.Ping(ctx) == nil })
		return nil
	})
	if !errors.Is(err, ErrMoved) {
		t.Errorf("got %v", err)
	}
}
