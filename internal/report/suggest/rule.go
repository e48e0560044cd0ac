package suggest

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/gatepost-bot/gatepost/approvals/policy"
)

// rule is a suggestion as gatepost.yaml spells it.
type rule struct {
	Name    string        `yaml:"name"`
	Tools   []string      `yaml:"tools,flow,omitempty"`
	Agents  []string      `yaml:"agents,flow,omitempty"`
	Servers []string      `yaml:"servers,flow,omitempty"`
	When    string        `yaml:"when,omitempty"`
	Risk    policy.Risk   `yaml:"risk"`
	Action  policy.Action `yaml:"action"`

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
