// Package gateway_test drives both forms of the MCP gateway through the real binary.
package gateway_test

import (
	"os"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

// TestMain lets the test binary also be a server and an agent.
func TestMain(m *testing.M) {
	switch role := append(os.Args, "")[1]; role {
	case "shop":
		runShop(os.Args[2])
	case "till":
		runTill(os.Args[2], os.Args[3])
	case "agent":
		runAgent(os.Args[2:])
	default:
		stack.Main(m)
	}
}

func self() string {
	path, err := os.Executable()
	if err != nil {
		panic(err)
	}
	return path
}
