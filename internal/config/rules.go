package config

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/approvals/policy/shell"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
)

var (
	matchKeys = []string{"tools", "agents", "servers", "when"}
	ruleKeys  = slices.Concat([]string{"name", "within", "message"}, matchKeys, gateKeys, ownCallKeys)
	// notInPattern finds characters from another pattern language, a list without brackets,
	// a word processor or a full-width keyboard. A pattern with one would silently match nothing.
	notInPattern = regexp.MustCompile(`[?\[\]{}()|^\\,;"'%\x60\s\pC\x{FF00}-\x{FF60}]|[^\x00-\x7F\pL\pM\pN]`)
	// After a letter, .* is a dot and a wildcard, as in github.*.
	regexInPattern = regexp.MustCompile(`(^|[_/:-])\.\*|\.\+|\$$|^!|^/.+/$`)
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

var (
	// ownCallKeys are the keys of a rule that have Gatepost make a call itself.
	ownCallKeys      = []string{"precondition", "undo"}
	undoKeys         = []string{"server", "tool", "args"}
	preconditionKeys = []string{"server", "tool", "args", "condition", "read_only"}
	reservedTools    = []string{"ask_human", "request_task", "propose_plan", "review_output"}
)

// ownCall is a call that a rule has Gatepost make, and where the file states it.
type ownCall struct {
	policy.Template
	place                        mapping
	isPrecondition, saysReadOnly bool
}

// readOwnCalls adds a rule's preconditions and undo to its gate.
func readOwnCalls(m mapping, gate policy.Gate) policy.Gate {
	for _, item := range m.get("precondition").nonEmptyList("state one, or remove the key") {
		before := len(m.parser.problems)
		fields := item.fields(preconditionKeys)
		check := policy.Precondition{Template: readTemplate(fields, true)}
		check.Condition, _ = fields.need("condition", `say what must be true, like result.status == "paid"`).verbatim()
		if err := check.Check(); err != nil && len(m.parser.problems) == before {
			item.fail("%s", err)
		}
		gate.Preconditions = append(gate.Preconditions, check)
	}

	switch undo, reviewed := m.get("undo"), gate.Action == policy.Review; {
	case reviewed && undo.absent():
		m.get("action").fail(`review needs the call that takes it back; add undo: {server: NAME, tool: NAME, args: {id: "{{result.id}}"}}`)
	case reviewed:
		before := len(m.parser.problems)
		gate.Undo = new(readTemplate(undo.fields(undoKeys), false))
		if err := gate.Undo.Check("args", "result"); err != nil && len(m.parser.problems) == before {
			undo.fail("%s", err)
		}
	case !undo.absent():
		undo.fail("is only for action: review, under which a call runs before anyone is asked; remove it")
	}
	if (gate.Undo != nil || gate.Preconditions != nil) && !m.has("servers") && m.has("tools") {
		for _, tool := range m.get("tools").list() {
			if name, _ := tool.text(); slices.Contains(reservedTools, name) {
				tool.fail("%s only asks a person, so it can have no precondition or undo; give it a rule of its own", name)
			}
		}
	}
	return gate
}

func readTemplate(m mapping, isPrecondition bool) policy.Template {
	template := policy.Template{Args: json.RawMessage("{}")}
	template.Server, _ = m.need("server", "name the one of `servers` on which Gatepost makes this call").text()
	template.Tool, _ = m.need("tool", "name the tool that Gatepost calls").text()
	if args := m.section("args"); !args.absent() {
		budget := maxTemplateValues
		if template.Args = args.json(&budget); budget < 0 {
			args.fail("holds more than %d values; shorten it, and see that no anchor refers to itself", maxTemplateValues)
		}
	}
	m.parser.ownCalls = append(m.parser.ownCalls, ownCall{template, m, isPrecondition, m.get("read_only").boolean(false)})
	return template
}

// maxTemplateValues is needed because YAML anchors can expand a few lines without limit.
const maxTemplateValues = 1000

// checkOwnCalls refuses a rule that Gatepost could not enforce.
func (p *parser) checkOwnCalls(file *File) {
	for _, call := range p.ownCalls {
		if _, known := file.Servers[call.Server]; !known {
			hint := "add it under `servers`, as Gatepost makes this call itself"
			if len(file.Servers) > 0 {
				hint = suggest(call.Server, slices.Sorted(maps.Keys(file.Servers)))
			}
			call.place.get("server").fail("there is no server %q; %s", call.Server, hint)
		} else if call.isPrecondition {
			p.checkReadOnly(file, call)
		}
	}
}

// checkReadOnly refuses a precondition whose tool may write. Its message must not suggest
// a rule that classes the tool as read-only, since that would also let agents call it.
func (p *parser) checkReadOnly(file *File, call ownCall) {
	declared := slices.ContainsFunc(p.ownCalls, func(other ownCall) bool {
		return other.saysReadOnly && other.Server == call.Server && other.Tool == call.Tool
	})
	switch risk := file.Policy.RiskOf(call.Server, call.Tool); {
	case risk == policy.ReadOnly:
	case risk != policy.Unclassified:
		call.place.get("tool").fail("a precondition runs without approval, but the policy classes %q as %s; use a tool that only reads", call.Tool, risk)
	case !declared:
		call.place.get("tool").fail("a precondition runs without approval, but the policy does not class %q as read-only; "+
			"if it only reads, add read_only: true to this precondition, which changes nothing for agents", call.Tool)
	}
}
