package approvals

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
)

// Servers are the configured tool servers, on which the service makes the calls
// that rules ask for: preconditions and undos.
type Servers interface {
	// Connect runs no tool, so it may be repeated freely. Its error holds no secret.
	Connect(ctx context.Context, server string) (Caller, error)
}

// Caller sends one call, at most once, with key as its idempotency key.
type Caller func(ctx context.Context, tool string, args json.RawMessage, key string) Answer

// Answer is how a call to a server ended.
type Answer struct {
	// Status is Succeeded or Failed if the server answered, Cancelled if the call
	// certainly never reached the tool, and otherwise Unknown.
	Status Status
	// Text is the server's answer. Without one it says why, and holds nothing of the call.
	Text string
}

// UseServers lets the service check preconditions and run undos, whose failures
// go to log. Call it before any other method. Without it, a call that has a
// precondition cannot be claimed.
func (s *Service) UseServers(servers Servers, log *slog.Logger) { s.servers, s.log = servers, log }

type noServers struct{}

func (noServers) Connect(context.Context, string) (Caller, error) {
	return nil, errors.New("this process reaches no tool servers")
}
