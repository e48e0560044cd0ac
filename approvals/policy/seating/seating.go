// Package seating forwards to package policy, until its last caller has moved.
package seating

import "github.com/gatepost-bot/gatepost/approvals/policy"

// ShortStage is [policy.ShortStage].
func ShortStage(stages []policy.Stage) int { return policy.ShortStage(stages) }
