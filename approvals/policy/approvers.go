package policy

import (
	"reflect"
	"slices"
	"strings"
	"time"
)

// Member is one entry of an allowlist: a Slack user id, a lower-case email or
// a Slack user group id.
type Member string

// IsEmail reports whether the member is an email address.
func (m Member) IsEmail() bool { return strings.Contains(string(m), "@") }

// IsUserGroup reports whether the member is a Slack user group id.
func (m Member) IsUserGroup() bool { return !m.IsEmail() && strings.HasPrefix(string(m), "S") }

// Stage is one round of approval.
type Stage struct {
	Approvers []Member `json:"approvers"`
	Quorum    int      `json:"quorum"`
}

// Level is one step of escalation: who is added, and how long they have.
type Level struct {
	Approvers []Member      `json:"approvers"`
	Timeout   time.Duration `json:"timeout"`
}

// Approvers lists who may vote in a stage once the request has escalated level
// times. People added by escalation join every stage.
func (g Gate) Approvers(stage, level int) []Member {
	members := slices.Clone(g.Stages[min(stage, len(g.Stages)-1)].Approvers)
	for _, reached := range g.Escalate[:min(level, len(g.Escalate))] {
		for _, m := range reached.Approvers {
			if !slices.Contains(members, m) {
				members = append(members, m)
			}
		}
	}
	if g.Addressee != "" && !slices.Contains(members, g.Addressee) {
		members = append(members, g.Addressee)
	}
	return members
}

// Everyone lists who may vote at any stage of the gate's own rule, after level escalations.
func (g Gate) Everyone(level int) (members []Member) {
	for stage := range g.Stages {
		members = append(members, g.Approvers(stage, level)...)
	}
	return members
}

// votes counts the approvals that all stages need together.
func (g Gate) votes() int {
	total := 0
	for _, stage := range g.Stages {
		total += stage.Quorum
	}
	return total
}

func (g Gate) samePeople(other Gate) bool {
	return g.Channel == other.Channel && reflect.DeepEqual(g.Stages, other.Stages) && reflect.DeepEqual(g.Escalate, other.Escalate)
}

// ShortStage returns the first stage whose quorum cannot be met along with those
// before it, or -1. A person counts once across stages, so this is bipartite matching.
// A stage with a Slack user group, whose size is not known here, is taken to have enough.
func ShortStage(stages []Stage) int {
	stageOf := map[Member]int{}
	// fill finds one more person for a stage. It may take them from another that can replace them.
	var fill func(stage int, tried map[Member]bool) bool
	fill = func(stage int, tried map[Member]bool) bool {
		for _, person := range stages[stage].Approvers {
			current, taken := stageOf[person]
			if tried[person] || taken && current == stage {
				continue
			}
			if tried[person] = true; !taken || fill(current, tried) {
				stageOf[person] = stage
				return true
			}
		}
		return false
	}
	for i, stage := range stages {
		if slices.ContainsFunc(stage.Approvers, Member.IsUserGroup) {
			continue
		}
		for range stage.Quorum {
			if !fill(i, map[Member]bool{}) {
				return i
			}
		}
	}
	return -1
}
