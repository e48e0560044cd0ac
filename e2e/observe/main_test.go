// Package observe tests the metrics, traces and logs of the real binary.
package observe

import (
	"testing"

	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

func TestMain(m *testing.M) { stack.Main(m) }

// canary stands for what must never be shown: an argument, a reason or a caller's path.
const canary = "canary-7f3a"

const (
	args  = `{"note": "` + canary + `"}`
	rules = stack.Defaults + `
rules:
  - {name: lookups, tools: ["get_*", "list_*"], risk: read_only, lease: 1s}
  - {name: refunds, tools: [refund]}
`
)
