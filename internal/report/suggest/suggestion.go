package suggest

import (
	"fmt"
	"slices"

	"github.com/gatepost-bot/gatepost/internal/base/figures"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
	"github.com/gatepost-bot/gatepost/internal/config"
)

// Suggestion is a rule to paste, and the case for it. Its names are safe to show.
type Suggestion struct {
	Tool   string `json:"tool"`
	Agent  string `json:"agent"`
	Server string `json:"server,omitempty"`
	// Rule asks about these calls today. It starts on Line, which is 0 for the defaults.
	Rule string `json:"rule"`
	Line int    `json:"line,omitempty"`

	Approved int `json:"approved"`
	TooQuick int `json:"too_quick"`
	// Unanswered calls are no evidence, but the rule would have let them run.
	Unanswered int `json:"unanswered"`
	// RefusalBound is what the rate of refusal is under, at 95% confidence.
	RefusalBound float64 `json:"refusal_bound"`
	// FewerCards is what the rule would have saved in the period, against today's policy.
	FewerCards int `json:"fewer_cards"`

	// The same in sentences. Warning is empty unless the evidence is weak.
	Evidence string `json:"evidence"`
	Warning  string `json:"warning,omitempty"`
	Effect   string `json:"effect"`
	Where    string `json:"where"`
	YAML     string `json:"yaml"`
}

func (ev *Evidence) suggest(k kind, name string) (Suggestion, error) {
	var source config.Rule
	source.Gate = ev.today.Policy.Default()
	if i := slices.IndexFunc(ev.today.Rules, func(r config.Rule) bool { return r.Gate.Rule == k.rule }); i >= 0 {
		source = ev.today.Rules[i]
	}
	t := ev.kinds[k]
	s := Suggestion{
		Tool: mask.Name(k.tool), Agent: mask.Name(k.agent), Server: mask.Name(k.server), Rule: mask.Name(k.rule), Line: source.Line,
		Approved: t.approved, TooQuick: t.tooQuick, Unanswered: t.unanswered, RefusalBound: upperBound(t.approved), FewerCards: t.cards,
	}
	s.explain()
	var err error
	s.YAML, err = narrow(name, k, source.Rule, ev.today.Policy.Default()).yaml()
	return s, err
}

func (s *Suggestion) explain() {
	calls := s.Tool + " by " + s.Agent
	if s.Server != "" {
		calls += " on " + s.Server
	}
	s.Evidence = fmt.Sprintf("%s of %[1]s calls of %s were approved unchanged; the rate of refusal is under %s at 95%% confidence.",
		figures.Number(s.Approved), calls, percentAbove(s.RefusalBound))
	if 2*s.TooQuick > s.Approved {
		s.Warning = fmt.Sprintf("But %s of those approvals were too quick to have been read, so they say little. Read some of the calls first.",
			figures.Number(s.TooQuick))
	}
	s.Effect = "This rule would have saved " + figures.Count(s.FewerCards, "card") + "."
	if s.Unanswered > 0 {
		s.Effect += " It would also have run " + figures.Count(s.Unanswered, "call") + " that nobody decided."
	}
	s.Where = "Paste it at the end of `rules`, since the first match wins."
	if s.Line > 0 {
		s.Where = fmt.Sprintf(`Paste it directly above the rule "%s" (line %d), since the first match wins.`, s.Rule, s.Line)
	}
}
