package config

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
)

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
	place mapping
	// checks marks a precondition, and declared one that says read_only: true.
	checks, declared bool
}

// readOwnCalls adds a rule's preconditions and undo to its gate.
func readOwnCalls(m mapping, gate policy.Gate) policy.Gate {
	for _, item := range m.get("precondition").filled("state one, or remove the key") {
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

func readTemplate(m mapping, checks bool) policy.Template {
	template := policy.Template{Args: json.RawMessage("{}")}
	template.Server, _ = m.need("server", "name the one of `servers` on which Gatepost makes this call").text()
	template.Tool, _ = m.need("tool", "name the tool that Gatepost calls").text()
	if args := m.section("args"); !args.absent() {
		budget := maxTemplateValues
		if template.Args = args.json(&budget); budget < 0 {
			args.fail("holds more than %d values; shorten it, and see that no anchor refers to itself", maxTemplateValues)
		}
	}
	m.parser.ownCalls = append(m.parser.ownCalls, ownCall{template, m, checks, m.get("read_only").boolean(false)})
	return template
}

// maxTemplateValues bounds what anchors can make of a few lines.
const maxTemplateValues = 1000

// json writes the value as JSON, in which a number keeps its digits. It
// gives null for a value that overdraws the budget.
func (v value) json(budget *int) json.RawMessage {
	if *budget--; *budget >= 0 && !v.null() {
		if written := v.writeJSON(budget); *budget >= 0 {
			return written
		}
	}
	return null
}

var null = json.RawMessage("null")

func (v value) writeJSON(budget *int) json.RawMessage {
	switch node := v.node; {
	case node.Kind == yaml.SequenceNode:
		var items [][]byte
		for _, item := range v.list() {
			items = append(items, item.json(budget))
		}
		return slices.Concat([]byte("["), bytes.Join(items, []byte(",")), []byte("]"))
	case node.Kind == yaml.MappingNode && len(node.Content) > 0 && node.Content[0].Kind == yaml.MappingNode:
		v.fail(`YAML takes {{ for the start of a mapping; put the placeholder in quotes, like "{{args.id}}"`)
		return null
	case node.Kind == yaml.MappingNode:
		var fields []jsonarg.Field
		for _, entry := range v.mapping().entries {
			fields = append(fields, jsonarg.Field{Name: entry.key, Value: entry.json(budget)})
		}
		return jsonarg.Object(fields)
	case !slices.Contains([]string{"!!int", "!!float", "!!bool"}, node.ShortTag()):
		return jsonarg.String(node.Value)
	case !json.Valid([]byte(node.Value)):
		v.fail("%s is not how JSON writes it; use plain digits, true or false, or put it in quotes", v.written())
		return null
	default:
		return json.RawMessage(node.Value)
	}
}

// checkOwnCalls refuses a rule that Gatepost could not enforce.
func (p *parser) checkOwnCalls(file *File) {
	for _, call := range p.ownCalls {
		if _, known := file.Servers[call.Server]; !known {
			hint := "add it under `servers`, as Gatepost makes this call itself"
			if len(file.Servers) > 0 {
				hint = suggest(call.Server, slices.Sorted(maps.Keys(file.Servers)))
			}
			call.place.get("server").fail("there is no server %q; %s", call.Server, hint)
		} else if call.checks {
			p.checkReadOnly(file, call)
		}
	}
}

// checkReadOnly refuses a precondition whose tool may write. It advises no
// rule, since one that classes the tool as read-only also lets agents call it.
func (p *parser) checkReadOnly(file *File, call ownCall) {
	declared := slices.ContainsFunc(p.ownCalls, func(other ownCall) bool {
		return other.declared && other.Server == call.Server && other.Tool == call.Tool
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
