package config

import (
	"slices"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/approvals/policy/seating"
)

var stageKeys = []string{"approvers", "quorum"}

func readStages(m mapping, base []policy.Stage) []policy.Stage {
	before := len(m.parser.problems)
	stages := slices.Clone(base)
	if m.has("approvers") {
		stages[0].Approvers = m.get("approvers").approvers()
	}
	stages[0].Quorum = m.get("quorum").count(stages[0].Quorum)
	if m.has("then") {
		stages = stages[:1]
		for _, item := range m.get("then").list() {
			stage := item.fields(stageKeys)
			stages = append(stages, policy.Stage{
				Approvers: stage.need("approvers", "name who decides in this stage").approvers(),
				Quorum:    stage.get("quorum").count(1),
			})
		}
	}
	if len(m.parser.problems) > before || len(stages[0].Approvers) == 0 {
		return stages
	}

	short := seating.ShortStage(stages)
	blame := []string{"quorum", "approvers", "then"}
	if short > 0 {
		slices.Reverse(blame)
	}
	// With none of these keys, the fault is in the defaults and is reported there.
	if i := slices.IndexFunc(blame, m.has); short >= 0 && i >= 0 {
		m.get(blame[i]).fail("stage %d needs %d different people, and too few are listed (one person counts once across all stages); "+
			"list more people", short+1, stages[short].Quorum)
	}
	return stages
}
