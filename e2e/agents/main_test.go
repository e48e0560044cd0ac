// Package agents tests the hook in the real coding agents, each with a scripted model on loopback.
package agents

import (
	"testing"

	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

func TestMain(m *testing.M) { stack.Main(m) }

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
