// Package seating answers whether stages of approval can all be filled, given
// that a person counts once across them.
package seating

import (
	"slices"

	"github.com/gatepost-bot/gatepost/approvals/policy"
)

// ShortStage returns the first stage whose quorum cannot be met along with those
// before it, or -1. It seats people by bipartite matching. A stage with a Slack
// user group, whose size is not known here, is taken to have enough.
func ShortStage(stages []policy.Stage) int {
	seated := map[policy.Member]int{}
	var seat func(stage int, tried map[policy.Member]bool) bool
	seat = func(stage int, tried map[policy.Member]bool) bool {
		for _, person := range stages[stage].Approvers {
			current, taken := seated[person]
			if tried[person] || taken && current == stage {
				continue
			}
			if tried[person] = true; !taken || seat(current, tried) {
				seated[person] = stage
				return true
			}
		}
		return false
	}
	for i, stage := range stages {
		if slices.ContainsFunc(stage.Approvers, policy.Member.IsUserGroup) {
			continue
		}
		for range stage.Quorum {
			if !seat(i, map[policy.Member]bool{}) {
				return i
			}
		}
	}
	return -1
}
