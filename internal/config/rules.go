package config

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/approvals/policy/shell"
	"github.com/gatepost-bot/gatepost/internal/base/lazy"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
)

var (
	matchKeys = []string{"tools", "agents", "servers", "when"}
	ruleKeys  = slices.Concat([]string{"name", "within", "message"}, matchKeys, gateKeys, ownCallKeys)
	// notInPattern finds characters from another pattern language, a list without brackets,
	// a word processor or a full-width keyboard. A pattern with one would silently match nothing.
	notInPattern = lazy.Regexp(`[?\[\]{}()|^\\,;"'%\x60\s\pC\x{FF00}-\x{FF60}]|[^\x00-\x7F\pL\pM\pN]`)
	// After a letter, .* is a dot and a wildcard, as in github.*.
	regexInPattern = lazy.Regexp(`(^|[_/:-])\.\*|\.\+|\$$|^!|^/.+/$`)
)

func readRules(v value, defaults policy.Gate) []policy.Rule {
	var rules []policy.Rule
	for _, item := range v.list() {
		before := len(v.parser.problems)
		m := item.fields(ruleKeys)
		if m.absent() {
			continue
		}
		rule := policy.Rule{
			Line:    item.line,
			Tools:   m.get("tools").patterns(),
			Agents:  m.get("agents").patterns(),
			Servers: m.get("servers").patterns(),
			When:    m.get("when").condition(),
			Gate:    readOwnCalls(m, readGate(m, defaults)),
		}
		readWithin(m.get("within"), &rule.Gate)
		readMessage(m.get("message"), &rule.Gate)
		checkGroups(m.get("when"), rule.When)
		valid := len(v.parser.problems) == before
		if valid && !slices.ContainsFunc(matchKeys, m.has) {
			item.fail(`this rule does not say what it matches; add tools, agents, servers or when`)
		}
		name, named := m.get("name").text()
		if rule.Gate.Rule = oneLine(name); !named {
			rule.Gate.Rule = nameOf(rule)
		}
		if valid || named {
			checkAgainstEarlier(m.get("name"), rule, rules)
		}
		rules = append(rules, rule)
	}
	return rules
}

// checkAgainstEarlier refuses a name that is taken, and warns of a rule that earlier ones make unreachable.
func checkAgainstEarlier(name value, rule policy.Rule, above []policy.Rule) {
	if rule.Gate.Rule == "defaults" {
		name.fail(`"defaults" is the name of the gate for calls that meet no rule; choose another`)
	}
	if i := slices.IndexFunc(above, func(r policy.Rule) bool { return r.Gate.Rule == rule.Gate.Rule }); i >= 0 {
		name.fail("the rule on line %d is also called %q; give each rule a name of its own", above[i].Line, rule.Gate.Rule)
	}

	coveredBy := func(narrow policy.Rule) int {
		return slices.IndexFunc(above, func(r policy.Rule) bool { return r.Covers(narrow) })
	}
	// A rule that moves up takes calls from another, so a move is advised only where it is stricter.
	advice := func(i int, move string) string {
		if action := rule.Gate.Action; action == policy.Deny || action == policy.Ask && above[i].Gate.Action.RunsAtOnce() {
			return move
		}
		return "the first match wins, so check that this is what you want"
	}
	place := value{parser: name.parser, line: rule.Line}
	if i := coveredBy(rule); i >= 0 {
		place.warn("rule %q is unreachable: rule %q on line %d takes all its calls first; %s",
			rule.Gate.Rule, above[i].Gate.Rule, above[i].Line, advice(i, "move it above that one"))
		return
	}
	for _, tool := range rule.Tools {
		narrow := rule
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
	for _, clause := range [][2]string{{" by ", list(rule.Agents)}, {" on ", list(rule.Servers)}, {" when ", rule.When.String()}, {" within ", list(rule.Gate.Within)}} {
		if clause[1] != "" {
			name += clause[0] + clause[1]
		}
	}
	if characters := []rune(name); len(characters) > longest {
		return fmt.Sprintf("%s… %.4x", string(characters[:longest-10]), sha256.Sum256([]byte(name)))
	}
	return name
}

var programKeys = lists.Map(shell.Effects, func(effect shell.Effect) string { return string(effect) })

// readPrograms sorts each effect's entries, so that their order does not change the policy's hash.
func readPrograms(v value) shell.Programs {
	programs, m := shell.Programs{}, v.fields(programKeys)
	for _, effect := range shell.Effects {
		texts(m.section(string(effect)).list(), func(item value, text string) {
			words, err := shell.Argv(text)
			if err != nil {
				item.fail(`%s is not a command's first words; write them with no wildcard or shell syntax, like "mise run"`, item.written())
			}
			programs[effect] = append(programs[effect], words)
		})
		slices.SortFunc(programs[effect], slices.Compare)
	}
	return programs
}

func (v value) patterns() []string {
	return texts(v.nonEmptyList("name something, or remove the rule"), func(item value, pattern string) {
		if odd := notInPattern.FindString(pattern); odd != "" {
			item.fail("%s holds %q; the only wildcard is *, and several names make a list, like [refund, get_*]", item.written(), odd)
		} else if regexInPattern.MatchString(pattern) {
			item.fail("%s looks like a regular expression; the only wildcard is * by itself, like delete_*", item.written())
		}
	})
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
