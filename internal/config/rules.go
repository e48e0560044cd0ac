package config

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gatepost-bot/gatepost/approvals/policy"
)

var (
	matchKeys = []string{"tools", "agents", "servers", "when"}
	ruleKeys  = slices.Concat([]string{"name"}, matchKeys, gateKeys, ownCallKeys)
	// notInPattern is what comes of other pattern languages, of a list without its
	// brackets, and of a word processor or a full-width keyboard. It would match nothing, in silence.
	notInPattern = regexp.MustCompile(`[?\[\]{}()|^\\,;"'%\x60\s\pC\x{FF00}-\x{FF60}]|[^\x00-\x7F\pL\pM\pN]`)
	// After a letter, .* is a dot and a wildcard, as in github.*.
	regexInPattern = regexp.MustCompile(`(^|[_/:-])\.\*|\.\+|\$$|^!|^/.+/$`)
)

func readRules(v value, defaults policy.Gate) []Rule {
	var rules []Rule
	for _, item := range v.list() {
		before := len(v.parser.problems)
		m := item.fields(ruleKeys)
		if m.absent() {
			continue
		}
		rule := Rule{Line: item.line, Rule: policy.Rule{
			Tools:   m.get("tools").patterns(),
			Agents:  m.get("agents").patterns(),
			Servers: m.get("servers").patterns(),
			When:    m.get("when").condition(),
			Gate:    readOwnCalls(m, readGate(m, defaults)),
		}}
		sound := len(v.parser.problems) == before
		if sound && !slices.ContainsFunc(matchKeys, m.has) {
			item.fail(`this rule does not say what it matches; add tools, agents, servers or when`)
		}
		name, named := m.get("name").text()
		if rule.Gate.Rule = oneLine(name); !named {
			rule.Gate.Rule = nameOf(rule.Rule)
		}
		if sound || named {
			checkPlace(m.get("name"), rule, rules)
		}
		rules = append(rules, rule)
	}
	return rules
}

// checkPlace holds a rule against those above it.
func checkPlace(name value, rule Rule, above []Rule) {
	if rule.Gate.Rule == "defaults" {
		name.fail(`"defaults" is the name of the gate for calls that meet no rule; choose another`)
	}
	if i := slices.IndexFunc(above, func(r Rule) bool { return r.Gate.Rule == rule.Gate.Rule }); i >= 0 {
		name.fail("the rule on line %d is also called %q; give each rule a name of its own", above[i].Line, rule.Gate.Rule)
	}

	coveredBy := func(narrow policy.Rule) int {
		return slices.IndexFunc(above, func(r Rule) bool { return r.Covers(narrow) })
	}
	// A rule that moves up takes calls from another, so that is advised only where it tightens.
	advice := func(i int, move string) string {
		if action := rule.Gate.Action; action == policy.Deny || action == policy.Ask && above[i].Gate.Action.RunsAtOnce() {
			return move
		}
		return "the first match wins, so check that this is what you want"
	}
	place := value{parser: name.parser, line: rule.Line}
	if i := coveredBy(rule.Rule); i >= 0 {
		place.warn("rule %q is unreachable: rule %q on line %d takes all its calls first; %s",
			rule.Gate.Rule, above[i].Gate.Rule, above[i].Line, advice(i, "move it above that one"))
		return
	}
	for _, tool := range rule.Tools {
		narrow := rule.Rule
		narrow.Tools = []string{tool}
		if i := coveredBy(narrow); i >= 0 {
			place.warn("rule %q is unreachable for %q: rule %q on line %d takes those calls first; %s",
				rule.Gate.Rule, tool, above[i].Gate.Rule, above[i].Line, advice(i, "move that tool to a rule of its own above that one"))
		}
	}
}

// nameOf names a rule after its match, so that the name survives a reordering.
func nameOf(rule policy.Rule) string {
	const longest = 60
	list := func(patterns []string) string { return strings.Join(slices.Sorted(slices.Values(patterns)), ", ") }
	name := list(rule.Tools)
	if name == "" || name == "defaults" {
		name = strings.TrimSpace(name + " calls")
	}
	for _, clause := range [][2]string{{" by ", list(rule.Agents)}, {" on ", list(rule.Servers)}, {" when ", rule.When.String()}} {
		if clause[1] != "" {
			name += clause[0] + clause[1]
		}
	}
	if characters := []rune(name); len(characters) > longest {
		return fmt.Sprintf("%s… %.4x", string(characters[:longest-10]), sha256.Sum256([]byte(name)))
	}
	return name
}

func (v value) patterns() []string {
	var patterns []string
	for _, item := range v.filled("name something, or remove the rule") {
		pattern, _ := item.text()
		if odd := notInPattern.FindString(pattern); odd != "" {
			item.fail("%s holds %q; the only wildcard is *, and several names make a list, like [refund, get_*]", item.written(), odd)
		} else if regexInPattern.MatchString(pattern) {
			item.fail("%s looks like a regular expression; the only wildcard is * by itself, like delete_*", item.written())
		}
		patterns = append(patterns, pattern)
	}
	return distinct(patterns)
}

func (v value) condition() *policy.Condition {
	text, ok := v.verbatim()
	if !ok {
		return nil
	}
	condition, err := policy.Compile(text)
	if err != nil {
		v.fail(`%s; a condition is CEL over args, tool, agent, server, requester, context and annotations, `+
			`like args.amount > 1000 && args.currency == "EUR"`, err)
	}
	return condition
}
