// Package upstream has moved into package tools.
package upstream

import "github.com/gatepost-bot/gatepost/internal/tools"

// Failure is [tools.Failure].
type Failure = tools.Failure
