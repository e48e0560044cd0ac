package policy

import (
	"bytes"
	"fmt"
	"sync"

	"cel.dev/cel-go/cel"
	"github.com/go-json-experiment/json/jsontext"
)

// Precondition is a read-only call, and what must be true of its result just
// before a gated call runs.
type Precondition struct {
	Template
	// Condition is CEL over result and all that a rule's condition can read.
	Condition string `json:"condition"`
}

var resultEnvironment = sync.OnceValues(func() (*cel.Env, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	return env.Extend(cel.Variable("result", cel.DynType))
})

// Check reports what is wrong with the precondition.
func (p Precondition) Check() error {
	if _, err := compile(resultEnvironment, p.Condition); err != nil {
		return err
	}
	return p.Template.Check("args")
}

// Holds evaluates the condition for a call, given the text with which the
// read-only tool answered. An error quotes nothing of either.
func (p Precondition) Holds(call Call, answer string) (bool, error) {
	condition, err := compile(resultEnvironment, p.Condition)
	if err != nil {
		return false, err
	}
	variables := variablesOf(call)
	if variables["result"], err = decode(jsontext.NewDecoder(bytes.NewReader(unwrap(quote(answer))))); err != nil {
		return false, fmt.Errorf("the answer of %s is unreadable", p.Tool)
	}
	return condition.holds(variables)
}

func (p Precondition) equal(other Precondition) bool {
	return p.Server == other.Server && p.Tool == other.Tool && p.Condition == other.Condition &&
		bytes.Equal(p.Args, other.Args)
}

// RiskOf classes a server's tool for any caller and any arguments. It is
// ReadOnly only if the policy says so for all of them.
func (p *Policy) RiskOf(server, tool string) Risk {
	for _, rule := range p.rules {
		switch risk := rule.Gate.Risk; {
		case !anyMatch(rule.Tools, tool) || !anyMatch(rule.Servers, server):
		case rule.When == nil && anyMatch(rule.Agents, "*"), risk != ReadOnly && risk != Unclassified:
			return risk
		}
	}
	return p.defaults.Risk
}
