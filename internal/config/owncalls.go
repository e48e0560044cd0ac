package config

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
	"github.com/gatepost-bot/gatepost/internal/config/check"
)

var (
	// ownCallKeys are the keys of a rule that have Gatepost make a call itself.
	ownCallKeys      = []string{"precondition", "preview", "approvers_from", "undo"}
	undoKeys         = []string{"server", "tool", "args"}
	preconditionKeys = []string{"server", "tool", "args", "condition", "title", "read_only"}
	previewKeys      = []string{"server", "tool", "args", "show", "title", "pin", "read_only"}
	reservedTools    = []string{"ask_human", "request_task", "propose_plan", "review_output"}
)

// OwnCall names the tool of a precondition, a preview or the like. Only its server can tell whether that exists.
type OwnCall struct {
	Server, Tool string
	Line         int
}

// Problem says that the call's tool is not among those that its server offers, or is "".
func (c OwnCall) Problem(offered []string) string {
	if slices.Contains(offered, c.Tool) {
		return ""
	}
	// A server chooses its tools' names, and must not steer the terminal with them.
	return fmt.Sprintf("the server %q has no tool %q; %s", c.Server, c.Tool, check.Suggest(c.Tool, lists.Map(offered, mask.Name)))
}

// ownCall is a call that a rule has Gatepost make, and where the file states it.
type ownCall struct {
	policy.Template
	place mapping
	// reader names what makes a call that must only read, like "preview". It is "" for an undo.
	reader       string
	saysReadOnly bool
}

// readOwnCalls adds a rule's preconditions, previews and undo to its gate.
func readOwnCalls(m mapping, gate policy.Gate) policy.Gate {
	for _, item := range m.get("precondition").nonEmptyList("state one, or remove the key") {
		before := len(m.parser.problems)
		fields := item.fields(preconditionKeys)
		check := policy.Precondition{Template: readTemplate(fields, "precondition")}
		check.Condition, _ = fields.need("condition", `say what must be true, like result.status == "paid"`).verbatim()
		title, _ := fields.get("title").text()
		check.Title = oneLine(title)
		if err := check.Check(); err != nil && len(m.parser.problems) == before {
			item.fail("%s", err)
		}
		gate.Preconditions = append(gate.Preconditions, check)
	}
	gate.Previews = readPreviews(m.get("preview"), gate.Action)
	gate.ApproversFrom = readApproversFrom(m.get("approvers_from"), gate.Action)

	switch undo, reviewed := m.get("undo"), gate.Action == policy.Review; {
	case reviewed && undo.absent():
		m.get("action").fail(`review needs the call that takes it back; add undo: {server: NAME, tool: NAME, args: {id: "{{result.id}}"}}`)
	case reviewed:
		before := len(m.parser.problems)
		gate.Undo = new(readTemplate(undo.fields(undoKeys), ""))
		if err := gate.Undo.Check("args", "result"); err != nil && len(m.parser.problems) == before {
			undo.fail("%s", err)
		}
	case !undo.absent():
		undo.fail("is only for action: review, under which a call runs before anyone is asked; remove it")
	}
	if (gate.Undo != nil || gate.Preconditions != nil || gate.Previews != nil) && !m.has("servers") && m.has("tools") {
		for _, tool := range m.get("tools").list() {
			if name, _ := tool.text(); slices.Contains(reservedTools, name) {
				tool.fail("%s only asks a person, so it can have no precondition, preview or undo; give it a rule of its own", name)
			}
		}
	}
	return gate
}

func readPreviews(v value, action policy.Action) (previews []policy.Preview) {
	for _, item := range v.nonEmptyList("state one, or remove the key") {
		before := len(v.parser.problems)
		fields := item.fields(previewKeys)
		preview := policy.Preview{Query: readQuery(fields, "preview", "show"), Unpinned: !fields.get("pin").boolean(true)}
		title, _ := fields.get("title").verbatim()
		if preview.Title = oneLine(title); strings.Contains(title, "{{") {
			fields.get("title").fail("a preview's title is plain text; put what varies in show")
		}
		if err := preview.Check("args"); err != nil && len(v.parser.problems) == before {
			item.fail("%s", err)
		}
		previews = append(previews, preview)
	}
	if previews != nil && action != policy.Ask {
		v.warn("is only made for a call that waits for a person, and this rule's action is %s; remove it, or use a precondition", action)
	}
	return previews
}

// readQuery reads a read-only call, and the CEL under pickKey. reader is as in ownCall.
func readQuery(m mapping, reader, pickKey string) policy.Query {
	query := policy.Query{Template: readTemplate(m, reader)}
	query.Pick, _ = m.get(pickKey).verbatim()
	return query
}

func readTemplate(m mapping, reader string) policy.Template {
	template := policy.Template{Args: json.RawMessage("{}")}
	template.Server, _ = m.need("server", "name the one of `servers` on which Gatepost makes this call").text()
	template.Tool, _ = m.need("tool", "name the tool that Gatepost calls").text()
	if args := m.section("args"); !args.absent() {
		budget := maxTemplateValues
		if template.Args = args.json(&budget); budget < 0 {
			args.fail("holds more than %d values; shorten it, and see that no anchor refers to itself", maxTemplateValues)
		}
	}
	m.parser.ownCalls = append(m.parser.ownCalls, ownCall{template, m, reader, m.get("read_only").boolean(false)})
	return template
}

// maxTemplateValues is needed because YAML anchors can expand a few lines without limit.
const maxTemplateValues = 1000

// checkOwnCalls refuses a rule that Gatepost could not enforce.
func (p *parser) checkOwnCalls(file *File) {
	for _, call := range p.ownCalls {
		own := OwnCall{Server: call.Server, Tool: call.Tool, Line: call.place.line}
		file.OwnCalls = append(file.OwnCalls, own)
		if server, known := file.Servers[call.Server]; !known {
			hint := "add it under `servers`, as Gatepost makes this call itself"
			if len(file.Servers) > 0 {
				hint = check.Suggest(call.Server, slices.Sorted(maps.Keys(file.Servers)))
			}
			call.place.get("server").fail("there is no server %q; %s", call.Server, hint)
		} else if endpoints := lists.Map(server.Endpoints, func(e Endpoint) string { return e.Name }); call.reader == "preview" && endpoints != nil && own.Problem(endpoints) != "" {
			call.place.get("tool").fail("%s", own.Problem(endpoints))
		} else if call.reader != "" {
			p.checkReadOnly(file, call)
		}
	}
}

// checkReadOnly refuses a read-only call whose tool may write. Its message must not suggest
// a rule that classes the tool as read-only, since that would also let agents call it.
func (p *parser) checkReadOnly(file *File, call ownCall) {
	declared := slices.ContainsFunc(p.ownCalls, func(other ownCall) bool {
		return other.saysReadOnly && other.Server == call.Server && other.Tool == call.Tool
	})
	switch risk := file.Policy.RiskOf(call.Server, call.Tool); {
	case risk == policy.ReadOnly:
	case risk != policy.Unclassified:
		call.place.get("tool").fail("a %s runs without approval, but the policy classes %q as %s; use a tool that only reads", call.reader, call.Tool, risk)
	case !declared:
		call.place.get("tool").fail("a %[1]s runs without approval, but the policy does not class %[2]q as read-only; "+
			"if it only reads, add read_only: true to this %[1]s, which changes nothing for agents", call.reader, call.Tool)
	}
}
