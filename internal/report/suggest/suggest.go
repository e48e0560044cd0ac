// Package suggest finds the calls that people always approve, and writes the
// rule, the budget or the entry of `programs` that would allow them. It applies nothing.
//
// A suggested rule is for one agent's use of one tool on one server, under one of
// today's rules. It repeats that rule's condition and goes directly above it, so
// it takes calls from no other rule.
package suggest

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/internal/base/figures"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/report/history"
)

const (
	// Needed is the shortest run of approvals that puts the rate of refusal under 5%.
	Needed = 59
	// maxKinds bounds memory, as agents choose the names of their tools.
	maxKinds = 20_000
)

// kind is the calls that one suggestion would allow.
type kind struct{ rule, agent, server, tool string }

func (k kind) compare(other kind) int {
	return slices.Compare([]string{k.tool, k.agent, k.server, k.rule}, []string{other.tool, other.agent, other.server, other.rule})
}

type tally struct {
	approved, tooQuick int
	// unanswered calls expired, were cancelled or still wait.
	unanswered int
	cards      int
	// ruledOut is set by one objection, or one call that was too risky at its time.
	ruledOut bool
}

// Evidence gathers what people decided about each kind of call.
type Evidence struct {
	today *config.File
	// relaxed has, for each rule that may stop asking, today's policy with a copy
	// of that rule above it that allows. It tells which calls a suggestion would let run.
	relaxed map[string]*policy.Policy
	kinds   map[kind]*tally
	// ruledOutTools are kinds without a rule. Someone objected to such a call, and its
	// rule is not known, because that depends on a look-up of the requester in Slack.
	ruledOutTools map[kind]bool

	spending map[kind]*spending
	samples  int // in all of spending
	programs map[string]*program
}

// NewEvidence starts with none.
func NewEvidence(today *config.File) *Evidence {
	ev := &Evidence{today: today, relaxed: map[string]*policy.Policy{}, kinds: map[kind]*tally{}, ruledOutTools: map[kind]bool{}}
	ev.spending, ev.programs = map[kind]*spending{}, map[string]*program{}
	rules, defaults := today.Rules, today.Policy.Default()
	for i, rule := range append(slices.Clip(rules), policy.Rule{Gate: defaults}) {
		if name := rule.Gate.Rule; mayRelax(rule.Gate) || mayBudget(rule.Gate) {
			rule.Gate.Rule, rule.Gate.Action, rule.Gate.Risk = rand.Text(), policy.Allow, policy.SoftWrite
			// An error leaves nil, so the rule gets no suggestion.
			ev.relaxed[name], _ = policy.New(slices.Insert(slices.Clone(rules), i, rule), defaults, today.Policy.Options())
		}
	}
	return ev
}

// Add counts a request.
func (ev *Evidence) Add(e history.Entry) {
	if e.Reserved() != "" {
		return // no rule can allow it
	}
	call := e.Proposed()
	gate, objected := ev.today.Policy.Match(call), e.Objection() != ""
	if objected && gate.Doubt != "" && ev.today.Policy.NeedsAliases(call) {
		ev.ruledOutTools[kind{"", call.Agent, call.Server, call.Tool}] = true
	}
	if !objected && gate.NoRoom != nil && e.MatchWithin(ev.today.Policy, policy.Unspent).Shares != nil {
		return // the policy has a budget for it, which a suggestion must not get around
	}
	ev.addPrograms(e, call, gate)
	relaxed := ev.relaxed[gate.Rule]
	if relaxed == nil || gate.Doubt != "" {
		return
	}
	// A call that would still be asked about, such as one in a script, is no evidence
	// for the suggestion. An objection to it counts, since two suggestions together may allow it.
	if !objected && !relaxed.Match(call).Action.RunsAtOnce() {
		return
	}
	k := kind{gate.Rule, call.Agent, call.Server, call.Tool}
	if mayBudget(gate) {
		ev.addSpending(k, e, gate)
		return
	}
	t := ev.kinds[k]
	if t == nil {
		if len(ev.kinds) == maxKinds {
			return // a kind is followed from its first call or not at all, so no objection is missed
		}
		t = new(tally)
		ev.kinds[k] = t
	}
	t.add(e, gate)
}

func (t *tally) add(e history.Entry, today policy.Gate) {
	t.ruledOut = t.ruledOut || e.Objection() != "" || e.Outcome != history.Review && !lowRisk(e.Gate.Risk)
	t.count(e, today)
}

func (t *tally) count(e history.Entry, today policy.Gate) {
	if e.Outcome == history.Review {
		return
	}
	if e.WouldAsk(today) {
		t.cards++
	}
	switch {
	case e.Outcome == history.Approved && !e.Regated:
		if t.approved++; e.TooQuick() {
			t.tooQuick++
		}
	case e.Outcome.Asked() && e.Outcome != history.Approved:
		t.unanswered++
	}
}

func lowRisk(risk policy.Risk) bool { return risk == policy.ReadOnly || risk == policy.SoftWrite }

// mayRelax reports whether a rule may stop asking. One that needs several
// approvers may not, whatever its risk.
func mayRelax(gate policy.Gate) bool {
	return needsOneVote(gate) && lowRisk(gate.Risk)
}

func needsOneVote(gate policy.Gate) bool {
	return gate.Action == policy.Ask && gate.Within == nil && len(gate.Stages) == 1 && gate.Stages[0].Quorum == 1
}

// Suggestions returns what the evidence supports, by the cards that each would save.
func (ev *Evidence) Suggestions() ([]Suggestion, error) {
	var supported []kind
	for k, t := range ev.kinds {
		if !t.ruledOut && !ev.ruledOutTools[kind{"", k.agent, k.server, k.tool}] && t.approved >= Needed {
			supported = append(supported, k)
		}
	}
	slices.SortFunc(supported, func(a, b kind) int {
		return cmp.Or(ev.kinds[b].cards-ev.kinds[a].cards, a.compare(b))
	})
	taken := ev.takenNames()
	suggestions := make([]Suggestion, len(supported))
	for i, k := range supported {
		var err error
		if suggestions[i], err = ev.suggest(k, unusedName(k, taken)); err != nil {
			return nil, err
		}
	}
	return suggestions, nil
}

// takenNames are those of today's rules and budgets.
func (ev *Evidence) takenNames() map[string]bool {
	taken := map[string]bool{}
	for _, gate := range ev.today.Policy.Gates() {
		taken[gate.Rule] = true
	}
	for _, budget := range ev.today.Policy.Budgets() {
		taken[budget.Name] = true
	}
	return taken
}

// Suggestion is something to paste, and the evidence for it. Its names are safe to show.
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
	Heading  string `json:"heading"`
	Evidence string `json:"evidence"`
	Warning  string `json:"warning,omitempty"`
	Effect   string `json:"effect"`
	Where    string `json:"where"`
	YAML     string `json:"yaml"`
}

func (ev *Evidence) suggest(k kind, name string) (s Suggestion, err error) {
	source := ev.ruleNamed(k.rule)
	s = newSuggestion(k, source, ev.kinds[k])
	s.YAML, err = allowRule(name, k, source, ev.today.Policy.Default()).yaml()
	return s, err
}

func (ev *Evidence) ruleNamed(name string) policy.Rule {
	if i := slices.IndexFunc(ev.today.Rules, func(r policy.Rule) bool { return r.Gate.Rule == name }); i >= 0 {
		return ev.today.Rules[i]
	}
	return policy.Rule{Gate: ev.today.Policy.Default()}
}

func newSuggestion(k kind, source policy.Rule, t *tally) Suggestion {
	s := Suggestion{
		Tool: mask.Name(k.tool), Agent: mask.Name(k.agent), Server: mask.Name(k.server), Rule: mask.Name(k.rule), Line: source.Line,
		Approved: t.approved, TooQuick: t.tooQuick, Unanswered: t.unanswered, RefusalBound: upperBound(t.approved), FewerCards: t.cards,
	}
	s.explain()
	return s
}

func (s *Suggestion) explain() {
	calls := s.Tool + " by " + s.Agent
	if s.Server != "" {
		calls += " on " + s.Server
	}
	s.Heading = "Allow " + s.Tool + " for " + s.Agent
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

const confidence = 0.95

// upperBound is the exact (Clopper-Pearson) one-sided bound on the rate of
// something that did not happen in n trials: the rate p at which (1-p)^n, the
// chance of such a run, falls to 1-confidence.
func upperBound(n int) float64 {
	return -math.Expm1(math.Log(1-confidence) / float64(n))
}

// percentAbove writes a rate as a percentage of two significant digits, rounded
// up so that "under" stays true.
func percentAbove(rate float64) string {
	percent := 100 * rate
	decimals := max(0, 1-int(math.Floor(math.Log10(percent))))
	scale := math.Pow10(decimals)
	return strconv.FormatFloat(math.Ceil(percent*scale)/scale, 'f', -1, 64) + "%"
}

// rule is a suggestion as gatepost.yaml spells it.
type rule struct {
	Name    string        `yaml:"name"`
	Tools   []string      `yaml:"tools,flow,omitempty"`
	Agents  []string      `yaml:"agents,flow,omitempty"`
	Servers []string      `yaml:"servers,flow,omitempty"`
	When    string        `yaml:"when,omitempty"`
	Risk    policy.Risk   `yaml:"risk,omitempty"`
	Action  policy.Action `yaml:"action"`
	Within  []string      `yaml:"within,flow,omitempty"`
	Message string        `yaml:"message,omitempty"`

	// The rest still matters to a call that is allowed: it is masked and checked,
	// and people settle it if its outcome is unknown.
	Approvers     []policy.Member `yaml:"approvers,flow,omitempty"`
	Quorum        int             `yaml:"quorum,omitempty"`
	Then          *[]struct{}     `yaml:"then,flow,omitempty"`
	SelfApproval  *bool           `yaml:"self_approval,omitempty"`
	Channel       string          `yaml:"channel,omitempty"`
	Redact        []redactPath    `yaml:"redact,flow,omitempty"`
	ValidFor      string          `yaml:"valid_for,omitempty"`
	Lease         string          `yaml:"lease,omitempty"`
	Idempotent    bool            `yaml:"idempotent,omitempty"`
	Preconditions []precondition  `yaml:"precondition,omitempty"`
}

type precondition struct {
	Server    string  `yaml:"server"`
	Tool      string  `yaml:"tool"`
	Args      rawJSON `yaml:"args"`
	Condition string  `yaml:"condition"`
}

// rawJSON goes into YAML as it is written, so that its numbers keep their digits.
type rawJSON []byte

func (j rawJSON) MarshalYAML() (any, error) {
	var document yaml.Node
	if err := yaml.Unmarshal(j, &document); err != nil {
		return nil, err
	}
	return document.Content[0], nil
}

// redactPath is quoted if it is unusual. The config refuses a bare [card number], as a missing comma.
type redactPath string

func (p redactPath) MarshalYAML() (any, error) {
	if unusual.MatchString(string(p)) {
		return yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: string(p)}, nil
	}
	return string(p), nil
}

// unusual matches a character that may be special in a pattern or in YAML, or invisible in a name.
var unusual = regexp.MustCompile(`[^A-Za-z0-9_./:@-]`)

// allowRule makes the rule that allows one kind of the calls that source asks about.
func allowRule(name string, k kind, source policy.Rule, defaults policy.Gate) rule {
	var conditions []string
	// A pattern can neither escape a star nor ask for no server. A condition can do both.
	exactly := func(variable, value string) []string {
		if value != "" && !unusual.MatchString(value) {
			return []string{value}
		}
		conditions = append(conditions, variable+" == "+strconv.QuoteToASCII(value))
		return nil
	}
	r := rule{Name: name, Risk: source.Gate.Risk, Action: policy.Allow}
	r.Tools, r.Agents, r.Servers = exactly("tool", k.tool), exactly("agent", k.agent), exactly("server", k.server)
	if when := source.When.String(); when != "" {
		if conditions != nil {
			when = "(" + when + ")"
		}
		conditions = append(conditions, when)
	}
	r.When = strings.Join(conditions, " && ")
	r.copySafeguards(source.Gate, defaults)
	return r
}

// copySafeguards copies the safeguards of a gate that the rule would not inherit from the defaults.
func (r *rule) copySafeguards(gate, defaults policy.Gate) {
	if !slices.Equal(gate.Stages[0].Approvers, defaults.Stages[0].Approvers) {
		r.Approvers = gate.Stages[0].Approvers
	}
	if defaults.Stages[0].Quorum > 1 {
		r.Quorum = 1
	}
	if len(defaults.Stages) > 1 {
		r.Then = &[]struct{}{}
	}
	if gate.SelfApproval != defaults.SelfApproval {
		r.SelfApproval = &gate.SelfApproval
	}
	if gate.Channel != defaults.Channel {
		r.Channel = gate.Channel
	}
	if gate.ValidFor != defaults.ValidFor {
		r.ValidFor = gate.ValidFor.String()
	}
	if gate.Lease != defaults.Lease {
		r.Lease = gate.Lease.String()
	}
	for _, path := range gate.Redact {
		if !slices.Contains(defaults.Redact, path) {
			r.Redact = append(r.Redact, redactPath(path))
		}
	}
	r.Idempotent = gate.Idempotent
	for _, check := range gate.Preconditions {
		r.Message = check.Message
		r.Preconditions = append(r.Preconditions, precondition{check.Server, check.Tool, rawJSON(check.Args), check.Condition})
	}
}

// yaml writes the rule as an item of `rules`.
func (r rule) yaml() (string, error) {
	var out strings.Builder
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := encoder.Encode(map[string][]rule{"rules": {r}}); err != nil {
		return "", fmt.Errorf("write the rule %q: %w", r.Name, err)
	}
	return strings.TrimPrefix(out.String(), "rules:\n"), nil
}

// unusedName names a kind's rule with a name that is not taken, and takes it.
func unusedName(k kind, taken map[string]bool) string {
	base := "allow " + unusual.ReplaceAllString(k.tool, "_") + " by " + unusual.ReplaceAllString(k.agent, "_")
	name := base
	for n := 2; taken[name]; n++ {
		name = base + " " + strconv.Itoa(n)
	}
	taken[name] = true
	return name
}
